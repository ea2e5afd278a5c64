"""Sparse matrices of posterior probabilities. Unlike SciPy's, these kernels free the GIL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel

Indices = NDArray[np.int32]
Floats = NDArray[np.float32]


class Sparse(NamedTuple):
    """Row i has the entries from `offsets[i]` to `offsets[i + 1]`, in any order."""

    offsets: NDArray[np.int64]
    columns: Indices
    values: Floats
    width: int

    @property
    def rows(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    def between(self, start: int, stop: int) -> "Sparse":
        return self._replace(offsets=self.offsets[start : stop + 1])

    def transposed(self) -> "Sparse":
        span = slice(self.offsets[0], self.offsets[-1])
        shape = self.width, len(self.offsets) - 1
        return from_entries(self.columns[span], self.rows, self.values[span], shape)


def from_entries(rows: Indices, columns: Indices, values: Floats, shape: tuple[int, int]) -> Sparse:
    return Sparse(*_by_row(rows, columns, values, shape[0]), shape[1])


def product(left: Sparse, right: Sparse, scale: float, least: float) -> Sparse:
    """Return `scale` times the product, without the entries below `least`."""
    return Sparse(*_multiply(*left[:3], *right, scale, least), right.width)


def blend(
    first: Sparse, second: Sparse, sources: Indices, weights: tuple[float, float], least: float
) -> Sparse:
    """Add up row `sources[0, i]` of the first and `sources[1, i]` of the second; -1 is no row."""
    return Sparse(*_add(*first[:3], *second, sources, *weights, least), first.width)


@kernel
def _by_row(
    rows: Indices, columns: Indices, values: Floats, height: int
) -> tuple[NDArray[np.int64], Indices, Floats]:
    ends = np.zeros(height + 2, np.int64)
    for row in rows:
        ends[row + 2] += 1
    for row in range(height):
        ends[row + 2] += ends[row + 1]
    new_columns, new_values = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)
    for entry in range(len(rows)):
        at = ends[rows[entry] + 1]
        new_columns[at], new_values[at] = columns[entry], values[entry]
        ends[rows[entry] + 1] = at + 1
    return ends[:-1], new_columns, new_values


@kernel
def _gather(
    columns: Indices, values: Floats, start: int, stop: int, weight: float, sums: Floats,
    touched: Indices, count: int,
) -> int:  # fmt: skip
    for entry in range(np.uint64(start), np.uint64(stop)):
        column = np.uint32(columns[entry])
        touched[np.uint64(count)] = column
        count += sums[column] == 0
        sums[column] += np.float32(weight) * values[entry]
    return count


@kernel
def _harvest(
    sums: Floats, touched: Indices, count: int, least: float, columns: Indices, values: Floats,
    size: int,
) -> int:  # fmt: skip
    for index in range(count):
        column = np.uint32(touched[index])
        columns[np.uint64(size)], values[np.uint64(size)] = column, sums[column]
        size += sums[column] > least
        sums[column] = 0
    return size


@kernel
def _multiply(
    offsets: NDArray[np.int64], columns: Indices, values: Floats,
    other_offsets: NDArray[np.int64], other_columns: Indices, other_values: Floats, width: int,
    scale: float, least: float,
) -> tuple[NDArray[np.int64], Indices, Floats]:  # fmt: skip
    room = 1
    for row in range(len(offsets) - 1):
        reached = 0
        for entry in range(offsets[row], offsets[row + 1]):
            reached += other_offsets[columns[entry] + 1] - other_offsets[columns[entry]]
        room += min(reached, width)
    ends = np.zeros(len(offsets), np.int64)
    new_columns, new_values = np.empty(room, np.int32), np.empty(room, np.float32)
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(len(offsets) - 1):
        count = np.int64(0)
        for entry in range(offsets[row], offsets[row + 1]):
            start, stop = other_offsets[columns[entry]], other_offsets[columns[entry] + 1]
            weight = scale * values[entry]
            count = _gather(other_columns, other_values, start, stop, weight, sums, touched, count)
        ends[row + 1] = _harvest(sums, touched, count, least, new_columns, new_values, ends[row])
    return ends, new_columns[: ends[-1]], new_values[: ends[-1]]


@kernel
def _add(
    offsets: NDArray[np.int64], columns: Indices, values: Floats,
    other_offsets: NDArray[np.int64], other_columns: Indices, other_values: Floats, width: int,
    sources: Indices, weight: float, other_weight: float, least: float,
) -> tuple[NDArray[np.int64], Indices, Floats]:  # fmt: skip
    room = 1 + offsets[-1] - offsets[0] + other_offsets[-1] - other_offsets[0]
    ends = np.zeros(sources.shape[1] + 1, np.int64)
    new_columns, new_values = np.empty(room, np.int32), np.empty(room, np.float32)
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(sources.shape[1]):
        count = np.int64(0)
        source = sources[0, row]
        if source >= 0:
            start, stop = offsets[source], offsets[source + 1]
            count = _gather(columns, values, start, stop, weight, sums, touched, count)
        source = sources[1, row]
        if source >= 0:
            start, stop = other_offsets[source], other_offsets[source + 1]
            count = _gather(
                other_columns, other_values, start, stop, other_weight, sums, touched, count
            )
        ends[row + 1] = _harvest(sums, touched, count, least, new_columns, new_values, ends[row])
    return ends, new_columns[: ends[-1]], new_values[: ends[-1]]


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
