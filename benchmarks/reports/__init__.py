"""Benchmarks of reports."""

BENCHMARKS = {}
