"""Benchmarks of `budwood outliers`."""
