"""Many sequences in one buffer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, Alphabet


class Spans(NamedTuple):
    """Text i is `text[start[i]:stop[i]]`; unlike a batch, this can point into a file's bytes."""

    text: NDArray[np.uint8]
    start: NDArray[np.int64]
    stop: NDArray[np.int64]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.stop - self.start

    def take(self, rows: NDArray[np.integer] | slice) -> "Spans":
        return Spans(self.text, self.start[rows].copy(), self.stop[rows].copy())

    def only(self, kept: NDArray[np.bool_]) -> "Spans":
        """Make the other texts empty."""
        return Spans(self.text, self.start, np.where(kept, self.stop, self.start))

    def replaced(self, rows: NDArray[np.int64], others: "Spans") -> "Spans":
        start, stop = self.start.copy(), self.stop.copy()
        start[rows], stop[rows] = others.start + len(self.text), others.stop + len(self.text)
        return Spans(np.concatenate([self.text, others.text]), start, stop)

    def texts(self) -> list[bytes]:
        view, ends = self.text.data, zip(self.start.tolist(), self.stop.tolist(), strict=True)
        return [bytes(view[start:stop]) for start, stop in ends]


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Sequence i is `data[offsets[i]:offsets[i + 1]]`, as ASCII text or as an alphabet's codes."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def join(cls, sequences: Sequence[bytes]) -> "Batch":
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        return cls(np.frombuffer(bytearray().join(sequences), np.uint8), offsets_of(lengths))

    @classmethod
    def from_rows(cls, rows: NDArray[np.uint8]) -> "Batch":
        return cls(rows.ravel(), np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1])

    @classmethod
    def concatenate(cls, batches: Sequence["Batch"]) -> "Batch":
        lengths = np.concatenate([batch.lengths for batch in batches])
        return cls(np.concatenate([batch.data for batch in batches]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        return self.data[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def spans(self) -> Spans:
        return Spans(self.data, self.offsets[:-1], self.offsets[1:])

    def texts(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def take(self, indices: NDArray[np.integer]) -> "Batch":
        positions, offsets = gather(self.offsets, indices)
        return Batch(self.data[positions], offsets)

    def keep(self, wanted: NDArray[np.bool_]) -> "Batch":
        """Keep the positions of `data` that are wanted."""
        if wanted.all():
            return self
        positions = np.flatnonzero(wanted)
        return Batch(self.data[positions], np.searchsorted(positions, self.offsets))

    def count(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Count, for each sequence, its positions of `data` that are marked."""
        return np.diff(np.searchsorted(np.flatnonzero(marked), self.offsets))

    def encode(self, alphabet: Alphabet) -> "Batch":
        codes = bytearray(self.data).translate(alphabet.codes.data)  # Thrice as fast as indexing.
        return Batch(np.frombuffer(codes, np.uint8), self.offsets)

    def without_gaps(self) -> "Batch":
        """Drop the gaps of a batch of codes."""
        return self.keep(self.data != GAP)


def offsets_of(lengths: NDArray[np.integer | np.bool_]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each position of a ragged array, the index of the row that holds it."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def gather(
    offsets: NDArray[np.int64], rows: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the positions of some rows of a ragged array, and their offsets once joined."""
    lengths = offsets[rows + 1] - offsets[rows]
    joined = offsets_of(lengths)
    return np.arange(joined[-1]) + np.repeat(offsets[rows] - joined[:-1], lengths), joined


def scatter(values: NDArray[Any], where: NDArray[np.bool_], blank: float) -> NDArray[Any]:
    """Undo `values = whole[where]`, with `blank` in the other places."""
    if len(values) == len(where):
        return values
    whole = np.full(len(where), blank, values.dtype)
    whole[where] = values
    return whole
