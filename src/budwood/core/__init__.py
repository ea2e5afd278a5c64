"""Sequences, alphabets, trees, taxonomies, errors, workers and kernel tools."""
