"""Benchmarks of shotgun."""

BENCHMARKS = {}
