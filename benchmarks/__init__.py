"""Measures budwood and its peers in one run; see README.md."""
