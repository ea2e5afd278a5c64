"""Taxonomic labels from placements."""
