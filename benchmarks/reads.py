"""Draw reads from aligned sequences, keeping their true alignment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.fasta import Sequences, reverse_complement

DNA = "ACGT"
PROTEIN = "ARNDCQEGHILKMFPSTWYV"


@dataclass(frozen=True)
class Sequencer:
    """Read lengths, and errors per residue."""

    letters: str
    shortest: int
    longest: int
    substitutions: float = 0.01
    indels: float = 0.0
    both_strands: bool = False


class Read(NamedTuple):
    name: str  # SOURCEID_number, as the scorers need.
    raw: str
    aligned: str  # In the reference's columns, on the forward strand, without insertions.


def draw(
    sources: Sequences, columns: Sequence[int], sequencer: Sequencer, random: Random
) -> Iterator[Read]:
    """Yield distinct reads without end, from each source in turn.

    `columns` are the sources' columns that the reference keeps.
    """
    place = {column: index for index, column in enumerate(columns)}
    residues = {
        name: [(letter, place.get(column)) for column, letter in enumerate(row) if letter != "-"]
        for name, row in sources.items()
    }
    letters, seen = set(sequencer.letters), set()
    for name in cycle(random.sample(sorted(sources), len(sources))):
        length = min(random.randint(sequencer.shortest, sequencer.longest), len(residues[name]))
        start = random.randint(0, len(residues[name]) - length)
        window = residues[name][start : start + length]
        if all(letter in letters for letter, _ in window):
            raw, aligned = _sequence(window, len(columns), sequencer, random)
            if raw not in seen:
                seen.add(raw)
                yield Read(f"{name}_{len(seen)}", raw, aligned)


def _sequence(
    window: list[tuple[str, int | None]], width: int, sequencer: Sequencer, random: Random
) -> tuple[str, str]:
    raw, aligned = [], ["-"] * width
    for letter, column in window:
        if sequencer.indels and random.random() < sequencer.indels:
            if random.random() < 0.5:
                continue
            raw.append(random.choice(sequencer.letters))
        if random.random() < sequencer.substitutions:
            letter = random.choice(sequencer.letters.replace(letter, ""))
        raw.append(letter)
        if column is not None:
            aligned[column] = letter
    read = "".join(raw)
    flipped = sequencer.both_strands and random.random() < 0.5
    return reverse_complement(read) if flipped else read, "".join(aligned)


def mutated(sequence: str, rng: Generator, letters: str, redrawn: float, indels: float) -> str:
    """Redraw a share of the letters, and insert and delete another share each."""
    text = np.frombuffer(sequence.encode(), np.uint8)
    copies = rng.choice(3, len(text), p=(indels, 1 - 2 * indels, indels))
    text, inserted = np.repeat(text, copies), np.repeat(copies > 1, copies)
    changed = rng.random(len(text)) < np.where(inserted, 0.5, redrawn)
    text[changed] = rng.choice(np.frombuffer(letters.encode(), np.uint8), changed.sum())
    return text.tobytes().decode()
