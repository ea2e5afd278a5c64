"""Pseudo-exons and bins against the truth, worked out without budwood's help."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas
from numpy.typing import NDArray

from benchmarks import fasta
from benchmarks.binning.simulate import source_of

K = 30
SHORTEST = 50


class Fidelity(NamedTuple):
    covered: float  # 30-mers in error-free pseudo-exons, as a share of the transcripts' own figure.
    wrong: float  # 31-mers, as a share of the true ones.
    lost: float
    chimeras: int  # Error-free pseudo-exons that lie in no transcript.


def words(sequences: Iterable[str], length: int) -> Iterator[str]:
    """Yield canonical words."""
    for text in sequences:
        turned, size = fasta.reverse_complement(text), len(text)
        for at in range(size - length + 1):
            yield min(text[at : at + length], turned[size - at - length : size - at])


def unbranched(transcripts: list[str], edges: set[str]) -> int:
    """Count the 30-mers in the transcripts' own pseudo-exons of 50 nt or more."""
    both = [*edges, *(fasta.reverse_complement(edge) for edge in edges)]
    ways_on = Counter(edge[:K] for edge in set(both))
    roots: dict[str, str] = {}

    def root(word: str) -> str:
        while (above := roots.setdefault(word, word)) != word:
            roots[word] = word = roots[above]
        return word

    for edge in edges:
        if ways_on[edge[:K]] == ways_on[fasta.reverse_complement(edge[1:])] == 1:
            first, second = words([edge], K)
            roots[root(first)] = root(second)
    sizes = Counter(root(word) for word in set(words(transcripts, K)))
    return sum(size for size in sizes.values() if size + K - 1 >= SHORTEST)


def fidelity(folder: Path, transcripts: list[str]) -> Fidelity:
    """The 31-mers left are those in pseudo-exons, and those of the links between them."""
    pieces = fasta.read(folder / "pseudo_exons.fasta")
    true = set(words(transcripts, K + 1))
    left = set(words([*pieces.values(), *_links(folder / "graph.gfa", pieces)], K + 1))
    sound = [
        p for p in pieces.values() if len(p) >= SHORTEST and true.issuperset(words([p], K + 1))
    ]
    covered = sum(len(piece) - K + 1 for piece in sound) / unbranched(transcripts, true)
    text = " ".join([*transcripts, *map(fasta.reverse_complement, transcripts)])
    chimeras = sum(piece not in text for piece in sound)
    return Fidelity(covered, len(left - true) / len(true), len(true - left) / len(true), chimeras)


def _links(path: Path, pieces: fasta.Sequences) -> Iterator[str]:
    for line in path.read_text().splitlines():
        if line.startswith("L"):
            cells = line.split("\t")
            first, second = (
                pieces[name] if sign == "+" else fasta.reverse_complement(pieces[name])
                for name, sign in (cells[1:3], cells[3:5])
            )
            yield first[-K:] + second[K - 1]


def read_table(folder: Path) -> pandas.DataFrame:
    """Load reads.tsv of a simulation, with each read's `truth`."""
    kinds = {"id": np.int64, "bin": "category", "pseudo_exon": "category"}
    reads = pandas.read_csv(folder / "reads.tsv", sep="\t", usecols=list(kinds), dtype=kinds)
    return reads.assign(truth=source_of(reads["id"].to_numpy()))


def precision_and_recall(
    truth: NDArray[np.integer], bins: NDArray[np.integer]
) -> tuple[float, float]:
    """Reads without a bin are -1.

    Precision is the share of binned reads that come from their bin's main source. Recall is the
    share of all reads that lie in their source's main bin.
    """
    table = pandas.DataFrame({"truth": truth, "bin": bins})[bins >= 0].value_counts()
    best = (table.groupby(level=level).max().sum() for level in ("bin", "truth"))
    return float(next(best) / max(table.sum(), 1)), float(next(best) / len(truth))
