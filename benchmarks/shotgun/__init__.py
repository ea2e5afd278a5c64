"""Shotgun profiles beside those of TIPP3 and Kraken 2, and the prefilter beside DIAMOND."""

from benchmarks.shotgun import accuracy, speed

BENCHMARKS = {
    "shotgun": accuracy.nucleotide_markers,
    "shotgun-protein": accuracy.protein_markers,
    "shotgun-speed": speed.speed,
    "shotgun-memory": speed.memory,
}
