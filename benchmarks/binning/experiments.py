"""Counts, pseudo-exons and bins against peers, baselines and the truth."""

from pathlib import Path

import numpy as np
import pandas
from numpy.typing import NDArray

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.binning import airway, boundaries, data, peers, product, scores
from benchmarks.report import Check, Report, number, table

_COVERED = {0: 99.8, 0.001: 98.5, 0.005: 95.0, 0.01: 90.0}  # Percent, by error rate.
_TIMED = 0.005
_BIN_HEADER = ("Reads", "Method", "Precision", "Recall", "F1")


def counts(bench: Bench) -> Report:
    """Real reads: each sample's 30-mers and 31-mers against Jellyfish's."""
    files = airway.read_files(bench.shared / "data/binning/airway")
    ours = product.binned(bench, "airway", files, "--until", "counts", "--kmers", "tsv").folder
    differing = compared = 0
    for k in (30, 31):
        found = pandas.read_csv(ours / f"kmers_{k}.tsv", sep="\t", index_col="kmer")
        for sample, own in found.items():
            mates = [path for path in files if path.name.startswith(sample)]
            dump = peers.jellyfish(bench, f"airway/{sample}", mates, k).folder / "counts.txt"
            theirs = pandas.read_csv(dump, sep=" ", header=None, index_col=0)[1].to_dict()
            differing += len(own[own > 0].to_dict().items() ^ theirs.items())
            compared += len(theirs)
    basis = f"{compared:,} counts in 4 samples"
    return Report([Check("counts unlike Jellyfish's", differing, "at most", 0, basis)], [])


def speed(bench: Bench) -> Report:
    """CPU time on one thread. budwood counts by sample; the peers pool the samples."""
    reads = data.transcripts(bench, _TIMED)
    kmc = peers.kmc(bench, reads, 30).cost + peers.kmc(bench, reads, 31).cost
    bcalm = peers.bcalm(bench, reads).cost
    counting, assembling, whole = (
        product.binned(bench, reads.name, reads.files, *options).cost
        for options in (("--until", "counts"), ("--until", "pseudo-exons"), ())
    )
    costs = {
        "KMC, 30-mers and 31-mers": kmc,
        "budwood, 30-mers and 31-mers": counting,
        "BCALM 2": bcalm,
        "budwood to pseudo-exons": assembling,
        "budwood, everything": whole,
    }
    checks = [
        Check("counting, times KMC's speed", kmc.cpu / counting.cpu, "at least", 2, reads.scale),
        Check("pseudo-exons, times BCALM 2's speed", bcalm.cpu / assembling.cpu, "at least", 2),
    ]
    rows = ((name, cost.cpu, cost.megabytes) for name, cost in costs.items())
    return Report(checks, [table(("Program", "CPU s", "Peak MB"), rows)])


def pseudo_exons(bench: Bench) -> Report:
    """The published experiment: one isoform a gene, 10 samples, pairs of 50 nt."""
    checks, rows = [], []
    for error, depth in [*((error, 60) for error in _COVERED), (0, 6), (0.001, 6), (0.01, 6)]:
        reads = data.transcripts(bench, error, depth=depth)
        folder = product.binned(bench, reads.name, reads.files).folder
        found = scores.fidelity(folder, reads.community.sequences)
        covered, wrong, lost = (100 * share for share in found[:3])
        rows.append(
            (depth, f"{error:.1%}", *(f"{x:.2f}" for x in (covered, wrong, lost)), found[3])
        )
        if depth == 60:
            measure = f"covered at {error:.1%} errors, %"
            checks.append(Check(measure, covered, "at least", _COVERED[error], reads.scale))
        if (error, depth) == (0.001, 60):
            checks.append(Check("wrong 31-mers at 0.1%, % of true", wrong, "at most", 1))
            checks.append(Check("true 31-mers lost at 0.1%, %", lost, "under", 1))
        if error != _TIMED:
            reads.delete()
    header = ("Depth a sample", "Errors", "Covered %", "Wrong %", "Lost %", "Chimeras")
    return Report(checks, [table(header, rows)])


def isoforms(bench: Bench) -> Report:
    """Up to four isoforms a gene, without errors."""
    reads = data.transcripts(bench, 0, genes=data.GENES // 2, isoforms=4)
    checks, rows = [], []
    for options in ((), ("--dominance", 1)):
        folder = product.binned(bench, reads.name, reads.files, *options).folder
        chimeras = scores.fidelity(folder, reads.community.sequences).chimeras
        found = boundaries.compare(folder, reads.community.sequences)
        name = " ".join(map(str, options)) or "default"
        checks.append(Check(f"chimeras, {name}", chimeras, "at most", 0, reads.scale))
        rows.append((name, *found))
    header = (
        "Options",
        *("Changes at a branch", "cut"),
        *("Changes without", "cut", "cut or at an end"),
        "Stray cuts",
        "k-mers pure",
    )
    bins = _bin_rows("isoforms, by gene", bench, reads)
    reads.delete()
    return Report(checks, [table(header, rows), table(_BIN_HEADER, bins)])


def genome_bins(bench: Bench) -> Report:
    """20 genomes in 10 samples, two of them equally abundant overall."""
    reads = data.genomes(bench)
    rows = _bin_rows("genomes", bench, reads)
    reads.delete()
    checks = [
        Check("precision", rows[0][2], "at least", 0.95, reads.scale),
        Check("recall", rows[0][3], "at least", 0.95),
    ]
    return Report([*checks, *_against_baselines(rows)], [table(_BIN_HEADER, rows)])


def transcript_bins(bench: Bench) -> Report:
    """Bins against genes, for simulated reads with 0.5% errors and for real ones."""
    reads = data.transcripts(bench, _TIMED)
    rows = _bin_rows("simulated", bench, reads)
    folder = bench.shared / "data/binning/airway"
    genes = airway.gene_words(folder)
    files, truth = airway.read_files(folder), airway.genes_of_pairs(folder, genes)
    real = _compare_bins("airway", bench, "airway", files, truth)
    pieces = fasta.read(product.binned(bench, "airway", files).folder / "pseudo_exons.fasta")
    share = airway.annotated_share([piece for piece in pieces.values() if len(piece) >= 200], genes)
    note = (
        f"Airway: {np.mean(truth >= 0):.1%} of {len(truth):,} pairs have one gene. Of the 31-mers "
        f"in pseudo-exons of 200 nt or more, {share:.1%} lie in an annotated transcript.\n"
    )
    checks = [*_against_baselines(rows), *_against_baselines(real)]
    return Report(checks, [table(_BIN_HEADER, [*rows, *real]), note])


def large(bench: Bench) -> Report:
    """30 million pairs with 1% errors, from all of chromosome 19: `--memory 8G`, two threads."""
    reads = data.transcripts(bench, 0.01, genes=None, pairs=30_000_000)
    try:
        options = ("--memory", "8G", "--threads", 2)
        folder, cost = product.binned(bench, reads.name, reads.files, *options)
    finally:
        reads.delete()
    found = scores.fidelity(folder, reads.community.sequences)
    placed = scores.read_table(folder)
    (folder / "reads.tsv").unlink()
    quality = scores.precision_and_recall(placed["truth"].to_numpy(), _bins(placed))
    header = ("CPU s", "Covered %", "Wrong %", "Lost %", "Precision", "Recall")
    row = (cost.cpu, *(100 * share for share in found[:3]), *quality)
    check = Check("peak memory, MB", cost.megabytes, "under", 8192, reads.scale)
    return Report([check], [table(header, [row])])


_Row = tuple[str, str, float, float, float]


def _bin_rows(label: str, bench: Bench, reads: data.Experiment) -> list[_Row]:
    folder = product.binned(bench, reads.name, reads.files).folder
    truth = scores.read_table(folder)["truth"].to_numpy()
    return _compare_bins(label, bench, reads.name, reads.files, truth)


def _compare_bins(
    label: str, bench: Bench, name: str, files: list[Path], truth: NDArray[np.int64]
) -> list[_Row]:
    """Reads whose truth is -1 are not scored."""
    known = truth >= 0

    def row(method: str, bins: NDArray[np.integer]) -> _Row:
        precision, recall = scores.precision_and_recall(truth[known], bins[known])
        return label, method, precision, recall, 2 * precision * recall / (precision + recall)

    def reads_of(folder: Path) -> pandas.DataFrame:
        columns = ["bin", "pseudo_exon"]
        return pandas.read_csv(folder / "reads.tsv", sep="\t", usecols=columns, dtype="category")

    folder = product.binned(bench, name, files).folder
    ours, sources = reads_of(folder), len(np.unique(truth[known]))
    means = product.k_means(folder, ours["pseudo_exon"], sources)
    return [
        row(f"budwood ({number(len(ours['bin'].cat.categories))} bins)", _bins(ours)),
        max((row(f"k-means (k = {sources})", bins) for bins in means), key=lambda each: each[4]),
        row("budwood, samples pooled", _bins(reads_of(product.pooled(bench, name, files).folder))),
    ]


def _bins(reads: pandas.DataFrame) -> NDArray[np.integer]:
    return reads["bin"].cat.codes.to_numpy()


def _against_baselines(rows: list[_Row]) -> list[Check]:
    (label, *_, ours), *others = rows
    return [Check(f"F1, {label}", ours, "at least", other[4], other[1]) for other in others]
