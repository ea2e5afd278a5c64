"""Benchmarks of families."""
