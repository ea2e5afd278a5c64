"""budwood, run through its command like any peer."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import fasta
from benchmarks.bench import FEW, Contestant
from benchmarks.datasets import Dataset
from benchmarks.process import Cost, emptied, run

OUTPUT = "out"


def place(
    folder: Path, dataset: Dataset, reads: Path, *, aligned: bool, labels: bool, threads: int
) -> Cost:
    """Start from alignment and tree, with kernels compiled and no index stored."""
    options = ["--alignment", dataset / "ref.fasta", "--tree", dataset / "ref.nwk"]
    options += ["--model", dataset / "ref.bestModel"]
    flags = ["--aligned"] if aligned else []
    flags += ["--taxonomy", str(dataset / "taxonomy.tsv")] if labels else []
    arguments = (*options, *flags, "--quiet")
    _compile_kernels(dataset / ("reads.aln.fasta" if aligned else "reads.fasta"), arguments)
    cost = _place(folder, reads, *arguments, "--threads", threads)
    for path in (folder / OUTPUT).iterdir():
        path.rename(folder / path.name)
    return cost


def _place(folder: Path, reads: Path, *arguments: object) -> Cost:
    with TemporaryDirectory() as empty:
        return run(folder, "budwood", "place", reads, "-o", OUTPUT, *arguments, BUDWOOD_CACHE=empty)


@cache
def _compile_kernels(reads: Path, arguments: tuple[object, ...]) -> None:
    folder = emptied(reads.parent / "warm-up")
    _place(folder, fasta.write(folder / "input.fasta", fasta.read(reads, FEW)), *arguments)


def _contestant(
    name: str, aligned: bool = False, labels: bool = False, threads: int = 1
) -> Contestant:
    program = partial(place, aligned=aligned, labels=labels, threads=threads)
    return Contestant(name, program, aligned, peer=False)


RAW = _contestant("budwood")
ALIGNED = _contestant("budwood --aligned", aligned=True)
LABELLING = _contestant("budwood --taxonomy", labels=True)
TWO_THREADS = _contestant("budwood --threads 2", threads=2)
