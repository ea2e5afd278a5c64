"""Benchmarks of binning."""
