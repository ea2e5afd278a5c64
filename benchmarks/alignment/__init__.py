"""Benchmarks of alignment."""

BENCHMARKS = {}
