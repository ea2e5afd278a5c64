"""From posteriors to the alignment of two sides, as the sources of its columns.

`sources[k, i]` is the column of side k that lies in column i, or -1.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.msa.sparse import Floats, Indices, Sparse


def best_chain(scores: Sparse) -> Indices:
    """Return the column of each row, or -1, on the rising chain whose entries sum highest."""
    return _chain(*scores)


@kernel
def _chain(offsets: NDArray[np.int64], columns: Indices, values: Floats, width: int) -> Indices:
    # A Fenwick tree holds the best chain that ends before each column.
    best, last = np.zeros(width + 1), np.empty(width + 1, np.int64)
    total, before = np.empty(offsets[-1]), np.empty(offsets[-1], np.int64)
    top, end = 0.0, -1
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            found, link, at = 0.0, -1, np.int64(columns[entry])
            while at > 0:
                if best[at] > found:
                    found, link = best[at], last[at]
                at &= at - 1
            total[entry], before[entry] = found + values[entry], link
        for entry in range(offsets[row], offsets[row + 1]):
            at = columns[entry] + 1
            while at <= width and total[entry] > best[at]:
                best[at], last[at] = total[entry], entry
                at += at & -at
            if total[entry] > top:
                top, end = total[entry], entry
    partner = np.empty(len(offsets) - 1, np.int32)
    for row in range(len(partner) - 1, -1, -1):
        partner[row] = -1
        if end >= offsets[row]:
            partner[row], end = columns[end], before[end]
    return partner


@kernel
def interleave(partner: Indices, width: int, compact: bool) -> Indices:
    """Return the column of each side, or -1, in each column of their alignment.

    With `compact`, what both sides have left between two matches shares columns. Otherwise
    unrelated stretches would pile up side by side, merge after merge.
    """
    sources = np.empty((2, len(partner) + width), np.int32)
    size = first = second = 0
    for row in range(len(partner) + 1):
        column = width if row == len(partner) else partner[row]
        if column < 0:
            continue
        down, across = row - first, column - second
        span = max(down, across) if compact else down + across
        leading = compact and size == 0 and row < len(partner)  # Then close up to the right.
        for step in range(span):
            one = step - leading * (span - down)
            other = step - (leading or not compact) * (span - across)
            sources[0, size] = first + one if 0 <= one < down else -1
            sources[1, size] = second + other if 0 <= other < across else -1
            size += 1
        if row < len(partner):
            sources[0, size], sources[1, size] = row, column
            size, first, second = size + 1, row + 1, column + 1
    trimmed = np.empty((2, size), np.int32)
    for column in range(size):
        trimmed[0, column], trimmed[1, column] = sources[0, column], sources[1, column]
    return trimmed


def overlay(first: NDArray[np.integer], second: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """Take where two sides' columns lie in a larger alignment; return their union, and sources."""
    used = np.zeros(max(first[-1], second[-1]) + 1, np.bool_)
    used[first] = used[second] = True
    place = np.cumsum(used) - 1
    sources = np.full((2, place[-1] + 1), -1, np.int32)
    sources[0, place[first]], sources[1, place[second]] = (
        np.arange(len(first)),
        np.arange(len(second)),
    )
    return np.flatnonzero(used).astype(np.int32), sources
