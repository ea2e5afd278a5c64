"""Exact counts of words in each sample, by sorting partitions.

A word is scrambled, and its top bits choose a partition. That frees as many bits for the sample,
so one integer stands for an occurrence, and one sort brings equal words and samples together.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import item
from budwood.core.workers import ordered_map
from budwood.kmers.spill import Kept, Room, read_into
from budwood.kmers.words import ALL, SCRAMBLE, UNSCRAMBLE, roll

MOST_SAMPLES = 1 << 12
_FEWEST_BITS = 8
_SORTING_BYTES = 160  # For each occurrence that a thread sorts: itself, and results in flight.

Chunk = Callable[[], tuple[int, Batch]]  # Gives a sample's number, and codes of some of its reads.


class Counts(NamedTuple):
    """Distinct words in scrambled order. Word i has the entries `offsets[i]:offsets[i + 1]`."""

    words: NDArray[np.uint64]
    totals: NDArray[np.int64]
    offsets: NDArray[np.int64]
    samples: NDArray[np.uint16]
    counts: NDArray[np.int64]


def count_words(
    chunks: Sequence[Chunk], length: int, samples: int, stranded: bool, room: Room
) -> Iterator[Counts]:
    """Yield each partition's counts. Unless `stranded`, a word is the lesser of its two strands."""
    bits = max(_FEWEST_BITS, (samples - 1).bit_length())
    at_once = room.memory // (_SORTING_BYTES * room.threads)

    def scatter(chunk: Chunk) -> tuple[Kept, NDArray[np.int64]]:
        sample, reads = chunk()
        words = np.empty(len(reads.data), np.uint64)
        bounds = np.zeros((1 << bits) + 1, np.int64)
        size = _scrambled_words(reads.data, reads.offsets, length, stranded, bits, words, bounds)
        records = np.empty(size, np.uint64)
        _scatter(words, bits, sample, bounds, records)
        return spill.keep(records), bounds

    def count(partition: int) -> Counts:
        starts, stops = table[:, partition], table[:, partition + 1]
        pieces = zip((kept for kept, _ in scattered), starts.tolist(), stops.tolist(), strict=True)
        records, counts = np.empty(0, np.uint64), np.empty(0, np.int64)
        for group in _groups(pieces, at_once):
            more, theirs = _count_records(group)
            records, counts = _merged(records, counts, more, theirs)
        return _by_word(records, counts, bits, partition)

    with closing(room.spill(1 / 4)) as spill:
        scattered = list(ordered_map(scatter, chunks, room.threads))
        table = np.array([bounds for _, bounds in scattered]).reshape(-1, (1 << bits) + 1)
        yield from ordered_map(count, range(1 << bits), room.threads)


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
    return Counts(words[:distinct], np.diff(sums[ends]), offsets[ends], samples, counts)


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
