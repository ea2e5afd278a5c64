"""Benchmarks of tree inference."""
