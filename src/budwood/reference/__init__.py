"""A reference, and the indexes made from it."""
