"""Benchmarks of outliers."""

BENCHMARKS = {}
