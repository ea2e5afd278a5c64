"""Benchmarks of families."""

from benchmarks.families.classification import accuracy, speed

BENCHMARKS = {"families": accuracy, "family-speed": speed}
