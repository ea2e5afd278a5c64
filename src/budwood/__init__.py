"""What is in this sample, and where does it sit in the tree of life?"""

__version__ = "0.1.0"
