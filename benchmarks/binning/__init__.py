"""Benchmarks of binning."""

BENCHMARKS = {}
