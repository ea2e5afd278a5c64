"""The functions behind `budwood family`."""
