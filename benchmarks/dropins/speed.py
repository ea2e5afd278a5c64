"""`run_sepp.py` against SEPP itself, as whole processes."""

from pathlib import Path

from benchmarks import peers, product
from benchmarks.bench import Bench, Contestant
from benchmarks.datasets import GOLD_READS, Dataset
from benchmarks.dropins.commands import run_sepp
from benchmarks.placement import compare
from benchmarks.process import Cost
from benchmarks.report import Check, Report, table


def _ours(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    alignment, tree, model = (dataset / f"ref.{kind}" for kind in ("fasta", "nwk", "bestModel"))
    return run_sepp(folder, alignment, tree, model, reads)


OURS = Contestant("budwood as run_sepp.py", _ours, peer=False)


def beside_sepp(bench: Bench) -> Report:
    """10,000 reads of 16S through both programs named run_sepp.py."""
    everyone, dataset = (product.RAW, OURS, peers.SEPP), bench.dataset("16s-gold")
    comparison = compare(bench, "16s-gold", GOLD_READS, *everyone)
    costs = {each: each.run(bench, dataset, GOLD_READS).cost for each in everyone[1:]}
    checks = [
        Check("times SEPP's speed", costs[peers.SEPP].cpu / costs[OURS].cpu, "at least", 100),
        comparison.check(OURS, "at most", product.RAW),
        comparison.check(OURS, "at most", peers.SEPP),
    ]
    rows = ((it.name, cost.cpu, cost.megabytes, comparison.mean(it)) for it, cost in costs.items())
    rule = "100 times SEPP's speed; no greater node distance than SEPP or `budwood place`"
    return Report(checks, [table(("Program", "CPU s", "Peak MB", "Node distance"), rows)], rule)
