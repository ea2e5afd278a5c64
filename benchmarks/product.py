"""budwood, run through its command like any peer."""

import shutil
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
    flags = ["--aligned"] if aligned else []
    flags += ["--taxonomy", str(dataset / "taxonomy.tsv")] if labels else []
    arguments = ("--alignment", *_parts(dataset), *flags, "--quiet")
    _compile_kernels(dataset / ("reads.aln.fasta" if aligned else "reads.fasta"), arguments)
    cost = _place(folder, reads, *arguments, "--threads", threads)
    for path in (folder / OUTPUT).iterdir():
        path.rename(folder / path.name)
    return cost


def _place_on_built(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """Start from a reference that `budwood build` made of the same parts, with its index."""
    run(folder, "budwood", "build", *_parts(dataset), "-o", "ref", "--threads", 1)
    _compile_kernels(dataset / "reads.fasta", ("-r", folder / "ref"))
    cost = _place(folder, reads, "-r", "ref", "--quiet", "--threads", 1)
    shutil.rmtree(folder / "ref")
    return cost


def _parts(dataset: Dataset) -> tuple[object, ...]:
    return (
        dataset / "ref.fasta",
        "--tree",
        dataset / "ref.nwk",
        "--model",
        dataset / "ref.bestModel",
    )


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
BUILT = Contestant("budwood, built reference", _place_on_built, peer=False)
ALIGNED = _contestant("budwood --aligned", aligned=True)
LABELLING = _contestant("budwood --taxonomy", labels=True)
TWO_THREADS = _contestant("budwood --threads 2", threads=2)
