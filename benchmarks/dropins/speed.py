"""`run_sepp.py` against SEPP itself, as whole processes."""

from pathlib import Path

from benchmarks import peers, product
from benchmarks.bench import FEW, Bench, Contestant
from benchmarks.datasets import GOLD_READS, Dataset
from benchmarks.dropins.commands import run_sepp
from benchmarks.placement import Comparison
from benchmarks.process import Cost
from benchmarks.report import Check, Report, number, table


def _ours(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    parts = (dataset / name for name in ("ref.fasta", "ref.nwk", "ref.bestModel"))
    return run_sepp(folder, *parts, reads)


OURS = Contestant("budwood as run_sepp.py", _ours, peer=False)


def all_reads(bench: Bench) -> Report:
    """10,000 reads of 16S through both programs named run_sepp.py."""
    return _measure(bench, GOLD_READS)


def a_tenth(bench: Bench) -> Report:
    """The same, but SEPP's time is projected from its runs on 200 and 1,000 reads."""
    return _measure(bench, GOLD_READS // 10)


def _measure(bench: Bench, sepp_reads: int) -> Report:
    dataset, node_distances = (
        bench.dataset("16s-gold"),
        bench.scorer("score_placement").node_distances,
    )
    runs = [(product.RAW, GOLD_READS), (OURS, GOLD_READS), (peers.SEPP, sepp_reads)]
    results = {each: each.run(bench, dataset, count) for each, count in runs}
    ours, theirs = results[OURS].cost.cpu, results[peers.SEPP].cost.cpu
    measure = "whole process, times faster than SEPP"
    if sepp_reads < GOLD_READS:
        theirs += (GOLD_READS - sepp_reads) / peers.SEPP.speed(bench, dataset, sepp_reads)
        measure += " (projected)"
        runs.append((peers.SEPP, FEW))
    distances = {
        each: node_distances(dataset / "full.nwk", result.folder / peers.JPLACE)
        for each, result in results.items()
    }
    comparison = Comparison("16s-gold", GOLD_READS, distances)
    basis = f"{number(ours)} CPU s against {number(theirs)}"
    checks = [
        Check(measure, theirs / ours, "at least", 100, basis),
        comparison.check(OURS, "at most", product.RAW),
        comparison.check(OURS, "at most", peers.SEPP),
    ]
    costs = ((each.name, count, each.run(bench, dataset, count).cost) for each, count in runs)
    rows = ((name, count, cost.cpu, cost.megabytes) for name, count, cost in costs)
    return Report(checks, [table(("Whole process", "Reads", "CPU s", "Peak MB"), rows)])
