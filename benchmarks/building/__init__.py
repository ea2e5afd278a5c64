"""Benchmarks of building."""

BENCHMARKS = {}
