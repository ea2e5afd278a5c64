"""Protein families: build and classify."""
