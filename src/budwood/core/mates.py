"""Merge the two reads of a pair where they overlap."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT_LETTERS, DNA
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import load, splat, total, where

_BLOCK = 32
_MISMATCH = 2  # A match scores 1, so an overlap with a third of its bases wrong scores nothing.
_LEAST_SCORE = 12  # Unrelated reads reach it a few times in a million.
_LEAD = 8  # Over any other overlap: in a repeat, the length of the fragment is unknown.
_HOPELESS = -24
_NO_BASE = 4
_BASES = np.minimum(DNA.codes, _NO_BASE)
_NO_OVERLAP = -(2**40)


def merge_mates(
    first: Batch,
    second: Batch,
    first_qualities: NDArray[np.uint8] | None = None,
    second_qualities: NDArray[np.uint8] | None = None,
) -> tuple[Batch, Batch]:
    """Return (reads, mates) as text: a merged pair is one read with an empty mate.

    A fragment runs from the start of one read to the start of the other; what either read has
    past that is adapter. In a conflict the better quality wins, then the earlier cycle.
    """
    if first_qualities is None or second_qualities is None:
        first_qualities, second_qualities = np.zeros_like(first.data), np.zeros_like(second.data)
    reads = np.empty(len(first.data) + len(second.data), np.uint8)
    mates = np.empty_like(second.data)
    read_ends, mate_ends = np.zeros_like(first.offsets), np.zeros_like(first.offsets)
    _merge(
        *(first.data, first_qualities, first.offsets),
        *(second.data, second_qualities, second.offsets),
        *(reads, read_ends, mates, mate_ends),
    )
    return Batch(reads[: read_ends[-1]], read_ends), Batch(mates[: mate_ends[-1]], mate_ends)


@kernel
def _merge(
    first: NDArray[np.uint8],
    first_quality: NDArray[np.uint8],
    first_offsets: NDArray[np.int64],
    second: NDArray[np.uint8],
    second_quality: NDArray[np.uint8],
    second_offsets: NDArray[np.int64],
    reads: NDArray[np.uint8],
    read_ends: NDArray[np.int64],
    mates: NDArray[np.uint8],
    mate_ends: NDArray[np.int64],
) -> None:
    forward = np.empty(len(first) + _BLOCK, np.uint8)
    reverse = np.empty(len(second) + _BLOCK, np.uint8)
    for pair in range(len(first_offsets) - 1):
        start, mate_start = first_offsets[pair], second_offsets[pair]
        mate_last = second_offsets[pair + 1] - 1
        length, mate_length = first_offsets[pair + 1] - start, mate_last + 1 - mate_start
        for i in range(length):
            forward[i] = _BASES[first[np.uint64(start + i)]]
        for i in range(mate_length):
            reverse[i] = _BASES[COMPLEMENT_LETTERS[second[np.uint64(mate_last - i)]]]
        for i in range(_BLOCK):
            forward[length + i] = reverse[mate_length + i] = _NO_BASE
        shift = _best_shift(forward, length, reverse, mate_length)
        merged = shift != _NO_OVERLAP
        size = shift + mate_length if merged else length
        out, mate_out = read_ends[pair], mate_ends[pair]
        read_ends[pair + 1] = out + size
        mate_ends[pair + 1] = mate_out if merged else mate_out + mate_length
        for i in range(min(size, length)):
            reads[np.uint64(out + i)] = first[np.uint64(start + i)]
        if not merged:
            for i in range(mate_length):
                mates[np.uint64(mate_out + i)] = second[np.uint64(mate_start + i)]
            continue
        for i in range(max(shift, 0), size):
            theirs, cycle = reverse[np.uint64(i - shift)], size - 1 - i
            if i < length:
                ours = forward[np.uint64(i)]
                if (theirs == ours) | (theirs == _NO_BASE):
                    continue
                quality, rival = first_quality[start + i], second_quality[mate_start + cycle]
                if ours != _NO_BASE and (quality > rival or (quality == rival and i <= cycle)):
                    continue
            reads[out + i] = COMPLEMENT_LETTERS[second[mate_start + cycle]]


@subkernel
def _best_shift(
    forward: NDArray[np.uint8], length: int, reverse: NDArray[np.uint8], mate_length: int
) -> int:
    """Return where in the first read the turned mate starts, or `_NO_OVERLAP`."""
    best, runner_up, best_shift = 0, 0, 0
    for shift in range(_LEAST_SCORE - mate_length, length - _LEAST_SCORE + 1):
        score = 0
        for i in range(max(shift, 0), min(length, shift + mate_length), _BLOCK):
            ours, theirs = load(forward, i, _BLOCK), load(reverse, i - shift, _BLOCK)
            points = where(ours == theirs, splat(np.int8(1), _BLOCK), -_MISMATCH)
            score += total(where((ours | theirs) < _NO_BASE, points, 0))
            if score < _HOPELESS:
                break
        if score > best:
            best, runner_up, best_shift = score, best, shift
        elif score > runner_up:
            runner_up = score
    return best_shift if best >= max(_LEAST_SCORE, runner_up + _LEAD) else _NO_OVERLAP
