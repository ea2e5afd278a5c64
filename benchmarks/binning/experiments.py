"""Counts, pseudo-exons and bins against peers, baselines and the truth."""

from pathlib import Path
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
import pandas
from numpy.typing import NDArray

from benchmarks.bench import Bench
from benchmarks.binning import airway, boundaries, data, peers, product, scores
from benchmarks.binning.boundaries import Boundaries
from benchmarks.report import Check, Report, slashed, table

_COVERED = {0: 99.8, 0.001: 98.5, 0.005: 95.0, 0.01: 90.0}  # Percent, by error rate.
_TIMED = 0.005
_Quality = tuple[float, float]  # Precision and recall.


class _Binned(NamedTuple):
    reads: str
    bins: int
    ours: _Quality
    k_means: _Quality
    pooled: _Quality


def _counts(bench: Bench) -> Check:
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
    return Check("counts unlike Jellyfish's", differing, "at most", 0, f"of {compared:,}, airway")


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
        "KMC": kmc,
        "budwood, counts": counting,
        "BCALM 2": bcalm,
        "budwood, to pseudo-exons": assembling,
        "budwood, to bins and report": whole,
    }
    checks = [
        Check("counting, times KMC's speed", kmc.cpu / counting.cpu, "at least", 2, reads.scale),
        Check("pseudo-exons, times BCALM 2's speed", bcalm.cpu / assembling.cpu, "at least", 2),
        _counts(bench),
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
    rule = (
        f"at depth 60, {slashed(_COVERED.values(), 'g')}% covered as the errors rise; at 0.1% "
        "errors, at most 1% of 31-mers wrong and under 1% lost"
    )
    return Report(checks, [table(header, rows)], rule)


def isoforms(bench: Bench) -> Report:
    """Up to four isoforms a gene, without errors."""
    reads = data.transcripts(bench, 0, genes=data.GENES // 2, isoforms=4)
    folder = product.binned(bench, reads.name, reads.files).folder
    chimeras = scores.fidelity(folder, reads.community.sequences).chimeras
    found = boundaries.compare(folder, reads.community.sequences)
    bins = _binned("up to 4 isoforms, by gene", bench, reads)
    reads.delete()
    return _isoform_report(chimeras, reads.scale, found, bins)


def _isoform_report(chimeras: int, scale: str, found: Boundaries, bins: _Binned) -> Report:
    branches = f"of {found.at_branches:,}"
    others = (
        f"of {found.elsewhere:,}; {found.ending_elsewhere:.0%} with those at a gene's end; "
        f"{found.stray} such cuts are at no change"
    )
    pure = f"{scale}; {found.pure:.1%} of k-mers have their pseudo-exon's isoforms"
    checks = [
        Check("chimeras", chimeras, "at most", 0, pure),
        Check(
            "% of changes cut, at a branch", 100 * found.cut_at_branches, "at least", 100, branches
        ),
        Check("the same, without a branch", 100 * found.cut_elsewhere, "at least", 100, others),
    ]
    return Report(checks, [_bin_table([bins])])


def bins(bench: Bench) -> Report:
    """20 genomes, two of them equally abundant overall; simulated transcripts; real ones."""
    reads = data.genomes(bench)
    genomes = _binned("20 genomes", bench, reads)
    reads.delete()
    genes = _binned(f"{data.GENES} genes", bench, data.transcripts(bench, _TIMED))
    folder = bench.shared / "data/binning/airway"
    truth = airway.genes_of_pairs(folder, airway.gene_words(folder))
    label = f"airway: the {np.mean(truth >= 0):.0%} of pairs that match one gene"
    real = _compare_bins(label, bench, "airway", airway.read_files(folder), truth)
    return _bin_report([genomes, genes, real])


def _bin_report(found: list[_Binned]) -> Report:
    checks = [
        Check(f"{measure}, {found[0].reads}", figure, "at least", 0.95)
        for measure, figure in zip(("precision", "recall"), found[0].ours, strict=True)
    ]
    checks += [
        Check(f"F1, {each.reads}", _f1(each.ours), "at least", _f1(theirs), name)
        for each in found
        for name, theirs in (("k-means", each.k_means), ("pooled", each.pooled))
    ]
    rule = "the highest F1 in each row; for genomes, a precision and a recall of 0.95"
    return Report(checks, [_bin_table(found)], rule)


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


def _binned(label: str, bench: Bench, reads: data.Experiment) -> _Binned:
    folder = product.binned(bench, reads.name, reads.files).folder
    truth = scores.read_table(folder)["truth"].to_numpy()
    return _compare_bins(label, bench, reads.name, reads.files, truth)


def _compare_bins(
    label: str, bench: Bench, name: str, files: list[Path], truth: NDArray[np.int64]
) -> _Binned:
    """Reads whose truth is -1 are not scored."""
    known = truth >= 0

    def quality(found: NDArray[np.integer]) -> _Quality:
        return scores.precision_and_recall(truth[known], found[known])

    def reads_of(folder: Path) -> pandas.DataFrame:
        columns = ["bin", "pseudo_exon"]
        return pandas.read_csv(folder / "reads.tsv", sep="\t", usecols=columns, dtype="category")

    folder = product.binned(bench, name, files).folder
    ours, sources = reads_of(folder), len(np.unique(truth[known]))
    means = product.k_means(folder, ours["pseudo_exon"], sources)
    pooled = reads_of(product.pooled(bench, name, files).folder)
    return _Binned(
        label,
        len(ours["bin"].cat.categories),
        quality(_bins(ours)),
        max(map(quality, means), key=_f1),
        quality(_bins(pooled)),
    )


def _bins(reads: pandas.DataFrame) -> NDArray[np.integer]:
    return reads["bin"].cat.codes.to_numpy()


def _f1(quality: _Quality) -> float:
    return harmonic_mean(quality)


def _bin_table(found: list[_Binned]) -> str:
    rows = ((*each[:2], *(slashed(quality, ".3f") for quality in each[2:])) for each in found)
    return table(("Precision / recall", "Bins", "budwood", "k-means", "Pooled"), rows)
