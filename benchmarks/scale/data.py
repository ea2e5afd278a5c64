"""Amplicons of any number, from the genes of the embedded reference."""

import re
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import refseq
from benchmarks.bench import Bench
from benchmarks.process import Cost, made, run

LENGTH = 150
FEW_ERRORS, MANY_ERRORS = 0.0005, 0.02  # By base; with the second, nearly all reads differ.
_SPECIES, _AT_ONCE, _DIGITS = 300, 100_000, 8
_AFTER_515F = re.compile(f"GTG[CT]CAGC[AC]GCCGCGGTAA([ACGT]{{{LENGTH}}})")
_BASES = np.frombuffer(b"ACGT", np.uint8)


@cache
def _amplicons() -> NDArray[np.uint8]:
    found = filter(None, map(_AFTER_515F.search, refseq.genes().values()))
    texts = sorted({match[1] for match in found})
    return np.frombuffer("".join(texts).encode(), np.uint8).reshape(-1, LENGTH)


def write_study(folder: Path, seed: int, samples: int, reads: int, errors: float) -> None:
    """All samples draw on the same species, each with log-normal abundances of its own."""
    rng = np.random.default_rng(seed)
    species = rng.choice(_amplicons(), _SPECIES, replace=False)
    for sample in range(samples):
        shares = rng.lognormal(0, 2, _SPECIES)
        with (folder / f"s{sample}.fasta").open("wb") as file:
            for start in range(0, reads, _AT_ONCE):
                numbers = np.arange(start, min(start + _AT_ONCE, reads))
                letters = rng.choice(species, len(numbers), p=shares / shares.sum())
                wrong = rng.integers(letters.size, size=rng.poisson(4 / 3 * errors * letters.size))
                letters.ravel()[wrong] = rng.choice(_BASES, len(wrong))
                digits = numbers[:, None] // 10 ** np.arange(_DIGITS)[::-1] % 10 + ord("0")
                arrow, end = (np.full((len(numbers), 1), ord(mark), np.uint8) for mark in ">\n")
                file.write(np.hstack([arrow, digits.astype(np.uint8), end, letters, end]).data)


def study(bench: Bench, samples: int, reads: int, errors: float) -> Path:
    folder = bench.work / f"scale/{samples}x{reads}-{errors}"
    sizes = {"samples": samples, "reads": reads, "errors": errors}
    return made(folder, partial(write_study, seed=bench.seed, **sizes))


def budwood(bench: Bench, folder: Path, *words: object) -> Cost:
    """Run on the embedded reference, whose index is kept from run to run."""
    cache = bench.work / "scale-cache"
    return run(folder, "budwood", *words, "-o", "out", "--force", "--quiet", BUDWOOD_CACHE=cache)


def warm_up(bench: Bench, folder: Path) -> None:
    """Build the index and compile the kernels."""
    budwood(bench, folder, "profile", study(bench, 2, 100, FEW_ERRORS))
