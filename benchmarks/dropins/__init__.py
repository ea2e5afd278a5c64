"""Budwood under SEPP's and TIPP3's names, beside the originals."""

from benchmarks.dropins import examples, speed

BENCHMARKS = {
    "run-sepp": speed.all_reads,
    "run-sepp-1000": speed.a_tenth,
    "examples": examples.agreement,
}
