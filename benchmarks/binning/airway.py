"""The genes of real reads, by the annotated transcripts that they match."""

from pathlib import Path

import dnaio
import numpy as np
from numpy.typing import NDArray

from benchmarks import fasta
from benchmarks.binning.scores import K

_SEVERAL = -1


def read_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.fastq.gz"))


def gene_words(folder: Path) -> dict[str, int]:
    """Map each 31-mer of either strand to its gene's number."""
    numbers: dict[str, int] = {}
    genes: dict[str, int] = {}
    for name, transcript in fasta.read(folder / "transcripts.fasta.gz").items():
        gene = numbers.setdefault(name.split("|")[1], len(numbers))
        for text in (transcript, fasta.reverse_complement(transcript)):
            for at in range(len(text) - K):
                if genes.setdefault(text[at : at + K + 1], gene) != gene:
                    genes[text[at : at + K + 1]] = _SEVERAL
    return genes


def genes_of_pairs(folder: Path, genes: dict[str, int]) -> NDArray[np.int64]:
    """In input order; -1 unless a pair's 31-mers that belong to one gene all name the same."""
    found = []
    files = read_files(folder)
    for first, second in zip(files[::2], files[1::2], strict=True):
        with dnaio.open(first, second) as pairs:
            for pair in pairs:
                texts = (read.sequence for read in pair)
                own = {
                    genes.get(t[at : at + K + 1]) for t in texts for at in range(0, len(t) - K, 8)
                }
                own -= {None, _SEVERAL}
                found.append(own.pop() if len(own) == 1 else -1)
    return np.array(found)
