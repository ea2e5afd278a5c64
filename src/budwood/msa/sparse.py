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

    def transposed(self) -> "Sparse":
        shape = self.width, len(self.offsets) - 1
        return from_entries(self.columns, self.rows, self.values, shape)


def from_entries(rows: Indices, columns: Indices, values: Floats, shape: tuple[int, int]) -> Sparse:
    return Sparse._make((*_by_row(rows, columns, values, shape[0]), shape[1]))


def product(left: Sparse, right: Sparse, scale: float, least: float) -> Sparse:
    """Return `scale` times the product, without the entries below `least`."""
    return Sparse._make((*_multiply(*left[:3], *right, scale, least), right.width))


def blend(
    first: Sparse, second: Sparse, sources: Indices, weights: tuple[float, float], least: float
) -> Sparse:
    """Add up row `sources[0, i]` of the first and `sources[1, i]` of the second; -1 is no row."""
    return Sparse._make((*_add(*first[:3], *second, sources, *weights, least), first.width))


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
