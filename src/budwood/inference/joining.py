"""Neighbour joining (Saitou and Nei 1987) and average linkage, in close to quadratic time.

Neighbours have the least d(i, j) - u(i) - u(j), where u is a row's sum over n - 2. A join
moves every u very little, so a row's last minimum, less the most that any u has risen since, is a
lower bound, and only the few rows whose bound could win are read again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import convert, load, minimum, smallest, splat

_WIDTH = 8


@subkernel
def _least(matrix: Any, row: int, count: int, means: Any) -> float:
    """Return the least d(row, j) - u(j). The diagonal is infinite."""
    whole = count - count % _WIDTH
    lanes = splat(np.inf, _WIDTH)
    for at in range(0, whole, _WIDTH):
        distances = convert(load(matrix, row * len(matrix) + at, _WIDTH), np.float64)
        lanes = minimum(lanes, distances - load(means, at, _WIDTH))
    least = smallest(lanes)
    for at in range(whole, count):
        least = min(least, matrix[row, at] - means[at])
    return least


@kernel
def join_neighbours(
    matrix: NDArray[np.floating],
    sums: NDArray[np.float64],
    parent: NDArray[np.int64],
    length: NDArray[np.float64],
) -> None:
    """Fill in a tree of three or more tips, which are its first nodes. The inputs are used up."""
    tips = len(matrix)
    node, means, floors = np.empty(tips, np.int64), np.empty(tips), np.empty(tips)
    for row in range(tips):
        node[row], means[row], floors[row] = row, sums[row] / (tips - 2), -np.inf
        matrix[row, row] = np.inf
    risen = 0.0  # A row's bound is its floor less this.
    for count in range(tips, 3, -1):
        first = 0
        for row in range(1, count):
            if floors[row] - means[row] < floors[first] - means[first]:
                first = row
        best, likeliest = np.inf, first
        for turn in range(-1, count):
            row = likeliest if turn < 0 else turn
            if floors[row] - risen - means[row] < best:
                least = _least(matrix, row, count, means)
                floors[row] = least + risen
                if least - means[row] < best:
                    best, first = least - means[row], row
        second = 0
        for row in range(1, count):
            if matrix[first, row] - means[row] < matrix[first, second] - means[second]:
                second = row
        first, second = min(first, second), max(first, second)

        # A negative length moves to the sister edge (Kuhner and Felsenstein 1994).
        apart = np.float64(matrix[first, second])
        near = max(min((apart + means[first] - means[second]) / 2, apart), 0.0)
        length[node[first]], length[node[second]] = near, max(apart - near, 0.0)
        parent[node[first]] = parent[node[second]] = 2 * tips - count
        node[first], sums[first], floors[first] = 2 * tips - count, 0.0, -np.inf

        rise = -np.inf
        for row in range(count):
            if row != first and row != second:
                both = np.float64(matrix[first, row]) + matrix[second, row]
                matrix[first, row] = matrix[row, first] = (both - apart) / 2
                sums[first] += matrix[first, row]
                sums[row] += matrix[first, row] - both
                rise = max(rise, sums[row] / (count - 3) - means[row])
                means[row] = sums[row] / (count - 3)
        means[first] = sums[first] / (count - 3)
        risen += rise

        last = count - 1  # Takes the place of the second.
        for row in range(last):
            matrix[second, row] = matrix[row, second] = matrix[last, row]
        matrix[second, second] = np.inf
        node[second], sums[second] = node[last], sums[last]
        means[second], floors[second] = means[last], floors[last]
    for row in range(3):
        left, right = (row + 1) % 3, (row + 2) % 3
        twice = np.float64(matrix[row, left]) + matrix[row, right] - matrix[left, right]
        parent[node[row]], length[node[row]] = 2 * tips - 3, max(twice / 2, 0.0)


@kernel
def link_averages(
    matrix: NDArray[np.float64], parent: NDArray[np.int64], height: NDArray[np.float64]
) -> None:
    """Fill in a tree whose first nodes are the tips; the matrix is used up.

    A chain of nearest neighbours ends in a pair that may be joined at once (Murtagh 1983). SciPy
    does the same, but takes longer to import than a small alignment takes to make.
    """
    tips = len(matrix)
    node, size, chain = np.empty(tips, np.int64), np.empty(tips), np.empty(tips, np.int64)
    for row in range(tips):
        node[row], size[row], matrix[row, row] = row, 1.0, np.inf
    links = unjoined = 0
    for new in range(tips, 2 * tips - 1):
        while size[unjoined] == 0:
            unjoined += 1
        if links == 0:
            chain[0], links = unjoined, 1
        while True:
            last = chain[links - 1]
            before = nearest = chain[max(links - 2, 0)]
            least = matrix[last, before]
            for row in range(tips):
                if matrix[last, row] < least and size[row] > 0:
                    nearest, least = row, matrix[last, row]
            if nearest == before:
                break
            chain[links], links = nearest, links + 1
        gone, kept, links = min(last, before), max(last, before), links - 2
        parent[node[gone]] = parent[node[kept]] = new
        node[kept], height[new], both = new, least / 2, size[gone] + size[kept]
        for row in range(tips):
            if size[row] > 0:
                mean = (size[gone] * matrix[gone, row] + size[kept] * matrix[kept, row]) / both
                matrix[kept, row] = matrix[row, kept] = mean
        size[gone], size[kept] = 0.0, both
