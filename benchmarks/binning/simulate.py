"""Paired reads of many samples, from real transcripts and genomes, named for their source."""

from dataclasses import dataclass
from pathlib import Path

import dnaio
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmarks import fasta

SAMPLES = 10
PUBLISHED_DEPTH = 60  # In each sample: 30 million pairs of 50 nt on 49.6 million bases.
SHORTEST = 400  # Below twice the fragment's length, mates miss the middle of a transcript.
_AT_ONCE = 100_000
_CODES = np.zeros(256, np.uint8)
_CODES[list(b"ACGT")] = range(4)
_LETTERS = bytes.maketrans(bytes(range(4)), b"ACGT")


@dataclass(frozen=True)
class Community:
    sequences: list[str]
    groups: NDArray[np.int64]  # The gene or genome of each sequence.
    abundance: NDArray[np.float64]  # By sample and sequence.


def transcriptome(data: Path, genes: int | None, seed: int, *, isoforms: int = 1) -> Community:
    """Take the longest isoforms of random genes. Expression is log-normal, by gene and sample."""
    by_gene: dict[str, list[str]] = {}
    with dnaio.open(data / "binning/human-chr19/transcripts.fasta.gz") as records:
        for record in records:
            if len(record.sequence) >= SHORTEST and "N" not in record.sequence:
                by_gene.setdefault(record.name.split()[1], []).append(record.sequence)
    random = np.random.default_rng(seed)
    names = random.permutation(sorted(by_gene))[:genes]
    chosen = [sorted(set(by_gene[n]), key=lambda s: (-len(s), s))[:isoforms] for n in names]
    groups = np.repeat(np.arange(len(chosen)), [len(own) for own in chosen])
    level = random.normal(0, 1.2, len(chosen))[groups] + random.normal(0, 1, (SAMPLES, len(groups)))
    return Community([sequence for own in chosen for sequence in own], groups, np.exp(level))


def metagenome(data: Path, share: float, seed: int, genomes: int = 20) -> Community:
    """Take the first share of random genomes. The first two are equally abundant overall."""
    random = np.random.default_rng(seed)
    every = sorted((data / "shotgun/genomes").glob("*.fna.xz"))
    paths = [every[at] for at in random.permutation(len(every))[:genomes]]
    longest = [max(fasta.read(path).values(), key=len) for path in paths]
    level = np.exp(random.normal(0, 0.5, genomes) + random.normal(0, 1, (SAMPLES, genomes)))
    sequences = [sequence[: int(share * len(sequence))] for sequence in longest]
    lengths = np.array([len(sequence) for sequence in sequences])
    for _ in range(20):  # Samples have equal depth, so a change to one genome moves the others.
        level /= (level @ lengths)[:, None]
        level[:, 1] *= level[:, 0].sum() / level[:, 1].sum()
    return Community(sequences, np.arange(genomes), level)


def sequence(
    community: Community, folder: Path, pairs: int, length: int, error: float, seed: int
) -> None:
    """Write `pairs` over all samples, from both strands, with substitutions."""
    random = np.random.default_rng(seed)
    text = _CODES[np.frombuffer("".join(community.sequences).encode(), np.uint8)]
    windows = sliding_window_view(np.concatenate([text, 3 - text[::-1]]), length)
    lengths = np.array([len(each) for each in community.sequences])
    starts = np.cumsum(lengths) - lengths
    for sample, abundance in enumerate(community.abundance):
        weights, count = abundance * lengths, pairs // len(community.abundance)
        paths = [folder / f"s{sample}_R{mate}.fastq" for mate in (1, 2)]
        with paths[0].open("wb") as firsts, paths[1].open("wb") as seconds:
            for done in range(0, count, _AT_ONCE):
                size = min(_AT_ONCE, count - done)
                source = random.choice(len(lengths), size, p=weights / weights.sum())
                span = random.normal(length + 150, 25, size).astype(int)
                span = span.clip(length, lengths[source])
                left = starts[source] + random.integers(0, lengths[source] - span + 1)
                ends = np.stack([left, 2 * len(text) - left - span])
                ends = np.where(random.random(size) < 0.5, ends, ends[::-1])
                names = community.groups[source] * 10**8 + done + np.arange(size)
                digits = (names[:, None] // 10 ** np.arange(11, -1, -1) % 10).astype(np.uint8)
                for file, at in zip((firsts, seconds), ends, strict=True):
                    file.write(_records(digits, _misread(windows[at], error, random)).data)


def source_of(ids: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the gene or genome of reads, from their ids read as numbers."""
    return ids // 10**8


def _misread(reads: NDArray[np.uint8], error: float, random: np.random.Generator) -> NDArray:
    flat = reads.reshape(-1)
    wrong = random.choice(len(flat), random.binomial(len(flat), error), replace=False)
    flat[wrong] ^= random.integers(1, 4, len(wrong), np.uint8)
    return np.frombuffer(flat.tobytes().translate(_LETTERS), np.uint8).reshape(reads.shape)


def _records(digits: NDArray[np.uint8], reads: NDArray[np.uint8]) -> NDArray[np.uint8]:
    width, length = digits.shape[1], reads.shape[1]
    blank = b"@%b\n%b\n+\n%b\n" % (b"0" * width, b"N" * length, b"I" * length)
    records = np.tile(np.frombuffer(blank, np.uint8), (len(reads), 1))
    records[:, 1 : 1 + width] += digits
    records[:, width + 2 : width + 2 + length] = reads
    return records
