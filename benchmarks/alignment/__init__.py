"""Benchmarks of alignment."""

from benchmarks.alignment import accuracy, scale

BENCHMARKS = {
    "align-simulated": accuracy.simulated,
    "align-rrna": accuracy.ribosomal,
    "align-balibase": accuracy.balibase,
    "align-families": accuracy.families,
    "align-fragments": accuracy.fragments,
    "align-scale": scale.scale,
}
