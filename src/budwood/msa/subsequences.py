"""Longest common subsequences, 63 cells to a word and a pair to a lane."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import count_bits, load, splat, store
from budwood.core.workers import run_all

_LANES = 16
_BITS = 63  # The last bit of a word carries.
_FULL = 2**_BITS - 1
_DRIFT = 300  # How far a path may stray from what the two lengths explain.

Rows = NDArray[np.int64]


def common_lengths(
    symbols: Batch, rows: Rows, others: Rows | None = None, threads: int = 1
) -> NDArray[np.float32]:
    """Compare some rows with others, or with each other."""
    order = np.argsort(symbols.lengths[rows], kind="stable")
    by_length = rows[order]
    against = by_length if others is None else others
    found = np.zeros((len(rows), len(against)), np.float32)

    def fill(start: int) -> None:
        stop = start + _LANES
        texts = against[:stop] if others is None else against
        _compare(symbols.data, symbols.offsets, by_length[start:stop], texts, found[start:stop])

    run_all(fill, range(0, len(rows), _LANES), threads)
    back = np.argsort(order)
    if others is not None:
        return found[back]
    found = np.tril(found)
    return np.maximum(found, found.T)[back].take(back, axis=1)


@kernel
def _compare(
    data: NDArray[np.uint8], offsets: Rows, rows: Rows, others: Rows, found: NDArray[np.float32]
) -> None:
    shortest = offsets[rows[0] + 1] - offsets[rows[0]]
    longest = offsets[rows[-1] + 1] - offsets[rows[-1]]
    words = longest // _BITS + 1
    masks, state = np.zeros((65, words, _LANES), np.uint64), np.empty((words, _LANES), np.uint64)
    for lane in range(len(rows)):
        start = offsets[rows[lane]]
        for at in range(offsets[rows[lane] + 1] - start):
            masks[data[start + at], at // _BITS, lane] |= np.uint64(1) << np.uint64(at % _BITS)
    zero, full = splat(np.uint64(0), _LANES), splat(np.uint64(_FULL), _LANES)
    for index in range(len(others)):
        start = offsets[others[index]]
        length = offsets[others[index] + 1] - start
        behind, ahead = max(length - shortest, 0) + _DRIFT, max(longest - length, 0) + _DRIFT
        for word in range(words):
            store(state, word * _LANES, full)
        for at in range(length):
            base, carry = np.int64(data[np.uint64(start + at)]) * words * _LANES, zero
            for word in range(max(at - behind, 0) // _BITS, min((at + ahead) // _BITS + 1, words)):
                unmatched = load(state, word * _LANES, _LANES)
                hits = unmatched & load(masks, base + word * _LANES, _LANES)
                added = unmatched + hits + carry
                carry = added >> _BITS
                store(state, word * _LANES, (added | (unmatched ^ hits)) & full)
        matched = zero
        for word in range(words):
            matched += count_bits(load(state, word * _LANES, _LANES) ^ full)
        for lane in range(len(rows)):
            found[lane, index] = matched[lane]
