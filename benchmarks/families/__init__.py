"""Benchmarks of families."""

BENCHMARKS = {}
