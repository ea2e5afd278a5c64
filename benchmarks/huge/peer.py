"""BSCAMPP on one thread, with its default subtrees of 2,000 tips."""

from pathlib import Path

from benchmarks.bench import Contestant
from benchmarks.datasets import Dataset
from benchmarks.peers import JPLACE
from benchmarks.process import Cost, run


def bscampp(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """At that size EPA-ng leaves its rate scalers off, which is its better setting."""
    reference = ("-t", dataset / "ref.nwk", "-a", dataset / "ref.fasta")
    options = ("-d", folder, "-o", JPLACE, "--threads", 1, "--cpus-per-job", 1)
    return run(
        folder, "bscampp", "-i", dataset / "ref.bestModel", *reference, "-q", reads, *options
    )


BSCAMPP = Contestant("BSCAMPP", bscampp, aligned=True)
