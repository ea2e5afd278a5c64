"""Benchmarks of `budwood build`."""
