"""Do distances fit a tree, or a tree with a clock?

They fit a tree if, in every quartet, the two largest of the three sums of opposite pairs are equal
(Buneman 1974). They are ultrametric if, in every triple, the two largest distances are equal.
Taking each row's distance to a fourth from its other distances makes the first test the second.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.simd import largest, load, maximum, minimum, splat, where

MAX_EXACT = {3: 3000, 4: 500}  # Rows up to which every triple, or quartet, is tried.
TOLERANCE = 1e-4  # Of the largest distance; allows for a matrix printed with few digits.
_STARTS = 200
_WIDTH = 8

Matrix = NDArray[np.floating]
Doubles = NDArray[np.float64]
Rows = tuple[int, ...]


class Violation(NamedTuple):
    rows: Rows  # The worst triple or quartet; empty if there are too few rows.
    values: tuple[float, ...]  # Its three distances or sums, ascending.
    excess: float  # Of the largest over the next.
    holds: bool
    exact: bool  # If not, there may be a worse one.


def four_point(matrix: Matrix, seed: int = 0) -> Violation:
    return _worst(matrix, 4, seed)


def ultrametric(matrix: Matrix, seed: int = 0) -> Violation:
    return _worst(matrix, 3, seed)


def _worst(matrix: Matrix, size: int, seed: int) -> Violation:
    """In a large matrix, climb from the worst witnesses and from random rows."""
    count = len(matrix)
    if count < size:
        return Violation((), (), 0.0, True, True)
    if exact := count <= MAX_EXACT[size]:
        rows = _exhaustive(matrix, size)[1]
    else:
        rng = np.random.default_rng(seed)
        starts = [rows for _, rows in sorted(_witnesses(matrix, size))[-_STARTS:]]
        starts += [tuple(rng.choice(count, size, replace=False).tolist()) for _ in range(_STARTS)]
        rows = max(_climb(matrix, start) for start in starts)[1]
    values = np.sort(_values(matrix, rows[:-1])[:, rows[-1]]).tolist()
    excess = values[2] - values[1]
    holds = bool(excess <= TOLERANCE * matrix.max())
    return Violation(tuple(sorted(rows)), tuple(values), excess, holds, exact)


def _values(matrix: Matrix, fixed: Rows) -> Doubles:
    """Return the three distances or sums with each row as the last: (3, rows)."""
    near = matrix[list(fixed)].astype(np.float64)
    if len(fixed) == 2:
        return np.vstack([near, np.full(len(matrix), near[0, fixed[1]])])
    _, b, c = fixed
    return near + np.array([[near[1, c]], [near[0, c]], [near[0, b]]])


def _complete(matrix: Matrix, fixed: Rows) -> tuple[float, Rows]:
    """Add the row that makes the largest excess."""
    a, b, c = _values(matrix, fixed)
    high, low = np.maximum(a, b), np.minimum(a, b)
    excess = np.abs(high - np.maximum(low, c))
    excess[list(fixed)] = -1
    return float(excess.max()), (*fixed, int(excess.argmax()))


def _climb(matrix: Matrix, rows: Rows) -> tuple[float, Rows]:
    """Replace one row at a time with the worst there is."""
    best, idle = -1.0, 0
    while idle < len(rows):
        excess, rows = _complete(matrix, rows[1:])
        best, idle = (excess, 1) if excess > best else (best, idle + 1)
    return best, rows


def _witnesses(matrix: Matrix, size: int) -> Iterator[tuple[float, Rows]]:
    """Yield each row with its nearest earlier one and their worst third, seen from the last row.

    If none of these is a violation then, by induction on the rows, there is none at all.
    """
    base = (len(matrix) - 1,) * (size - 3)
    offsets = matrix[list(base)].sum(axis=0, dtype=np.float64)
    for row in range(1, len(matrix) - len(base)):
        nearest = int((matrix[row, :row] - offsets[:row]).argmin())
        yield _complete(matrix, (*base, row, nearest))


def _exhaustive(matrix: Matrix, size: int) -> tuple[float, Rows]:
    count = len(matrix)
    padded = np.zeros((count + 1, count + _WIDTH))  # The last row serves as no offsets.
    padded[:count, :count] = matrix
    lanes = np.arange(_WIDTH)
    if size == 3:
        return _complete(matrix, _worst_pair(padded, count, lanes))
    return max(
        _complete(matrix, (base, *_worst_pair(padded, base, lanes))) for base in range(3, count)
    )


@kernel
def _worst_pair(matrix: Doubles, base: int, lanes: NDArray[np.int64]) -> tuple[int, int]:
    """Return two rows of the worst triple among those before `base`, whose row is the offsets."""
    width = matrix.shape[1]
    worst, pair = -1.0, (1, 0)
    for first in range(2, base):
        for second in range(1, first):
            across = matrix[first, second]
            excess = splat(0.0, _WIDTH)
            for at in range(0, second, _WIDTH):
                a = load(matrix, first * width + at, _WIDTH) + matrix[base, second]
                b = load(matrix, second * width + at, _WIDTH) + matrix[base, first]
                c = load(matrix, base * width + at, _WIDTH) + across
                high, rival = maximum(a, b), maximum(minimum(a, b), c)
                gap = maximum(high - rival, rival - high)
                excess = maximum(excess, where(load(lanes, 0, _WIDTH) < second - at, gap, 0.0))
            if largest(excess) > worst:
                worst, pair = largest(excess), (first, second)
    return pair
