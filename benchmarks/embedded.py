"""`budwood profile` on the embedded reference: starts, speed and memory."""

from pathlib import Path

from benchmarks import fasta, product
from benchmarks.bench import FEW, Bench, Contestant, Result
from benchmarks.datasets import Dataset
from benchmarks.process import Cost, run
from benchmarks.report import Check, Report, table

READS = 100_000


def first_run(bench: Bench) -> Result:
    """Run as after installing, and leave the index and compiled kernels for later runs."""

    def action(folder: Path) -> Cost:
        reads = fasta.read(bench.shared / "data/placement/16s-gold/reads.fasta.gz", FEW)
        return _profile(folder, folder, fasta.write(folder / "input.fasta", reads))

    return bench.once("embedded/first", action, peer=False)


def profile(bench: Bench, folder: Path, *inputs: object) -> Cost:
    return _profile(folder, first_run(bench).folder, *inputs)


def _profile(folder: Path, caches: Path, *inputs: object) -> Cost:
    options = ("-o", product.OUTPUT, "--threads", 1, "--quiet")
    index, kernels = caches / "index", caches / "kernels"
    return run(
        folder,
        "budwood",
        "profile",
        *inputs,
        *options,
        BUDWOOD_CACHE=index,
        NUMBA_CACHE_DIR=kernels,
    )


def embedded(bench: Bench) -> Report:
    """`budwood profile` of 150 nt reads on the embedded reference."""

    def program(folder: Path, _: Dataset, reads: Path) -> Cost:
        return profile(bench, folder, reads)

    ours, dataset = Contestant("budwood profile", program, peer=False), bench.dataset("16s-gold")
    first = first_run(bench).cost
    later, many = (ours.run(bench, dataset, count, "many").cost for count in (FEW, READS))
    costs = {
        f"first, {FEW} reads": first,
        f"later, {FEW} reads": later,
        f"later, {READS:,} reads": many,
    }
    peak = max(cost.megabytes for cost in costs.values())
    checks = [
        Check("first run, wall s", first.wall, "at most", 90, "no index, no compiled kernels"),
        Check("later start, wall s", later.wall, "at most", 2, f"whole process, {FEW} reads"),
        Check(
            "distinct reads a CPU second",
            ours.speed(bench, dataset, READS, "many"),
            "at least",
            5_000,
        ),
        Check("peak MB", peak, "under", 1_500, "the most of the three runs"),
    ]
    rows = ((name, cost.cpu, cost.wall, cost.megabytes) for name, cost in costs.items())
    return Report(checks, [], details=[table(("Run", "CPU s", "Wall s", "Peak MB"), rows)])
