"""Benchmarks of binning."""

from benchmarks.binning import experiments

BENCHMARKS = {
    "bin-counts": experiments.counts,
    "bin-speed": experiments.speed,
    "bin-pseudo-exons": experiments.pseudo_exons,
    "bin-isoforms": experiments.isoforms,
    "bin-genomes": experiments.genome_bins,
    "bin-transcripts": experiments.transcript_bins,
    "bin-large": experiments.large,
}
