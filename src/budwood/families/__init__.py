"""Protein families and outliers."""
