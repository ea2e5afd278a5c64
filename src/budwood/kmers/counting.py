"""Exact counts of words in each sample, by sorting partitions.

A word is scrambled, and its top bits choose a partition. That frees as many bits for the sample,
so one integer stands for an occurrence, and one sort brings equal words and samples together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import item
from budwood.core.spill import Kept, Spill, read_into
from budwood.kmers.room import Room
from budwood.kmers.words import ALL, SCRAMBLE, UNSCRAMBLE, roll

MOST_SAMPLES = 1 << 12
_FEWEST_BITS = 8
_SORTING_BYTES = 400  # Of the room, for each occurrence that a thread sorts; it takes a fifth.

Chunk = Callable[[], tuple[int, Batch]]  # Gives a sample's number, and codes of some of its reads.
Corrector = Callable[[Batch], tuple[Batch, int]]  # Also tells how many reads it changed.
Result = TypeVar("Result")


class Counts(NamedTuple):
    """Distinct words in scrambled order. Word i has the entries `offsets[i]:offsets[i + 1]`."""

    words: NDArray[np.uint64]
    totals: NDArray[np.int64]
    offsets: NDArray[np.int64]
    samples: NDArray[np.uint16]
    counts: NDArray[np.int64]
    partition: int


@dataclass
class WordCounter:
    """Unless `stranded`, a word is the lesser of its two strands."""

    length: int
    samples: int
    stranded: bool
    room: Room
    correct: Corrector | None = None
    corrected: int = 0  # Reads that the last count changed.

    @property
    def partitions(self) -> int:
        return 1 << max(_FEWEST_BITS, (self.samples - 1).bit_length())

    def count(self, chunks: Sequence[Chunk], then: Callable[[Counts], Result]) -> Iterator[Result]:
        """Yield what `then` makes of each partition's counts; the workers run it."""
        bits, room = self.partitions.bit_length() - 1, self.room
        records, bounds = [], np.empty((self.partitions + 1, len(chunks)), np.uint32)
        self.corrected = 0
        with room.workers_spill(1 / 5) as spill:
            dealing = _Dealing(self.length, self.stranded, bits, self.correct, spill)
            for at, (kept, own, changed) in enumerate(room.map(_deal, dealing, chunks)):
                records.append(kept)
                bounds[:, at] = own
                self.corrected += changed
            at_once = room.memory // (_SORTING_BYTES * room.workers.threads)
            sorting = _Sorting(records, bounds, bits, at_once, then)
            yield from room.map(_count_partition, sorting, range(self.partitions))


class _Dealing(NamedTuple):
    length: int
    stranded: bool
    bits: int
    correct: Corrector | None
    spill: Spill


def _deal(dealing: _Dealing, chunk: Chunk) -> tuple[Kept, NDArray[np.int64], int]:
    """Return a chunk's records by partition, where each starts, and the reads corrected."""
    (length, stranded, bits, correct, spill), (sample, reads) = dealing, chunk()
    reads, changed = correct(reads) if correct else (reads, 0)
    words = np.empty(len(reads.data), np.uint64)
    bounds = np.zeros((1 << bits) + 1, np.int64)
    size = _scrambled_words(reads.data, reads.offsets, length, stranded, bits, words, bounds)
    records = np.empty(size, np.uint64)
    _scatter(words, bits, sample, bounds, records)
    return spill.keep(records), bounds, changed


class _Sorting(NamedTuple):
    records: list[Kept]  # By chunk.
    bounds: NDArray[np.uint32]  # By partition and chunk.
    bits: int
    at_once: int
    then: Callable[[Counts], Any]


def _count_partition(sorting: _Sorting, partition: int) -> Any:
    starts, stops = sorting.bounds[partition : partition + 2].tolist()
    pieces = (it for it in zip(sorting.records, starts, stops, strict=True) if it[2] > it[1])
    records, counts = np.empty(0, np.uint64), np.empty(0, np.int64)
    for group in _groups(pieces, sorting.at_once):
        records, counts = _merged(records, counts, *_count_records(group))
    return sorting.then(_by_word(records, counts, sorting.bits, partition))


_Piece = tuple[Kept, int, int]


def _groups(pieces: Iterator[_Piece], most: int) -> Iterator[list[_Piece]]:
    """One very common word can make a partition too large to sort at once."""
    group, size = [], 0
    for piece in pieces:
        group.append(piece)
        size += piece[2] - piece[1]
        if size >= most:
            yield group
            group, size = [], 0
    if size:
        yield group


def _count_records(pieces: list[_Piece]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    records, at = np.empty(sum(stop - start for _, start, stop in pieces), np.uint64), 0
    for kept, start, stop in pieces:
        read_into(kept, start, records[at : at + stop - start])
        at += stop - start
    records.sort()
    ends = np.empty(len(records) + 1, np.int64)
    distinct = _collapse(records, ends)
    return records[:distinct], np.diff(ends[: distinct + 1])


def _merged(
    records: NDArray[np.uint64],
    counts: NDArray[np.int64],
    more: NDArray[np.uint64],
    theirs: NDArray[np.int64],
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    if not len(records):
        return more, theirs
    both, places = np.unique(np.concatenate([records, more]), return_inverse=True)
    sums = np.zeros(len(both), np.int64)
    np.add.at(sums, places, np.concatenate([counts, theirs]))
    return both, sums


def _by_word(
    records: NDArray[np.uint64], counts: NDArray[np.int64], bits: int, partition: int
) -> Counts:
    size = len(records)
    words, samples = np.empty(size, np.uint64), np.empty(size, np.uint16)
    offsets, sums = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    distinct = _split_records(records, counts, bits, partition, words, sums, offsets, samples)
    ends = slice(distinct + 1)
    return Counts(words[:distinct], np.diff(sums[ends]), offsets[ends], samples, counts, partition)


@kernel
def _scrambled_words(
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    length: int,
    stranded: bool,
    bits: int,
    words: NDArray[np.uint64],
    sizes: NDArray[np.int64],
) -> int:
    """Also count the words of each partition, in `sizes[1:]`."""
    size, one = np.uint64(0), np.uint64(1)
    barred = ALL if stranded else np.uint64(0)
    forward = reverse = np.uint64(0)
    for read in range(len(offsets) - 1):
        whole = offsets[read] + length - 1
        for at in range(offsets[read], offsets[read + 1]):
            code = item(codes, at)
            forward, reverse = roll(forward, reverse, code, length)
            if code > 3:
                whole = at + length
            elif at >= whole:
                words[size] = word = min(forward, reverse | barred) * SCRAMBLE
                sizes[(word >> np.uint64(64 - bits)) + one] += 1
                size += one
    return size  # type: ignore[return-value]


@kernel
def _scatter(
    words: NDArray[np.uint64],
    bits: int,
    sample: int,
    bounds: NDArray[np.int64],
    records: NDArray[np.uint64],
) -> None:
    """Turn the sizes in `bounds` into the partitions' offsets in `records`."""
    cursors = np.empty(len(bounds) - 1, np.uint64)
    for partition in range(len(cursors)):
        cursors[partition] = bounds[partition]
        bounds[partition + 1] += bounds[partition]
    for at in range(len(records)):
        top = words[at] >> np.uint64(64 - bits)
        records[cursors[top]] = words[at] << np.uint64(bits) | np.uint64(sample)
        cursors[top] += np.uint64(1)


@kernel
def _collapse(records: NDArray[np.uint64], ends: NDArray[np.int64]) -> int:
    """Move the distinct records to the front; run i ends at `ends[i + 1]`."""
    ends[0] = 0
    last, previous = np.uint64(0), records[0]
    for at in range(len(records)):
        record = records[at]
        last += np.uint64(record != previous)  # A branch here could not be predicted.
        records[last] = previous = record
        ends[last + np.uint64(1)] = at + 1
    return np.int64(last) + 1  # type: ignore[return-value]


@kernel
def _split_records(
    records: NDArray[np.uint64],
    counts: NDArray[np.int64],
    bits: int,
    partition: int,
    words: NDArray[np.uint64],
    sums: NDArray[np.int64],
    offsets: NDArray[np.int64],
    samples: NDArray[np.uint16],
) -> int:
    top, shift = np.uint64(partition) << np.uint64(64 - bits), np.uint64(bits)
    distinct, previous, total = np.uint64(0), ALL, 0
    for at in range(len(records)):
        rest = records[at] >> shift
        distinct += np.uint64(rest != previous)
        previous = rest
        total += counts[at]
        words[distinct - np.uint64(1)] = (top | rest) * UNSCRAMBLE
        samples[at] = records[at] ^ rest << shift
        sums[distinct], offsets[distinct] = total, at + 1
    return distinct  # type: ignore[return-value]
