"""Cut a reference tree into short segments, and those into blocks of neighbours.

Long edges are cut, so that the posterior anywhere is close to a linear blend of those at the two
nearest points. Segment i runs from point i to its parent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of, owners
from budwood.core.tree import Tree

BLOCK = 64  # The most points in a block.
_SMALLEST_BLOCK = 40
_FEWEST_POINTS = 200  # A small tree can afford short segments.


class Segments(NamedTuple):
    """The tree of points, and where each segment lies on the reference tree."""

    parent: NDArray[np.int32]
    first: NDArray[np.int64]  # The segments of edge i are `first[i]:first[i + 1]`.
    edge: NDArray[np.int32]
    start: NDArray[np.float64]  # From the child end of the edge.
    length: NDArray[np.float64]
    block: NDArray[np.int32]
    block_starts: NDArray[np.int64]  # The points of block i are `block_starts[i]:...[i + 1]`.


def cut_tree(tree: Tree, usual_pendant: float, cells: int) -> tuple[Tree, Segments]:
    """Blending errs by the square of a segment's length, which matters less for distant queries."""
    length = np.append(tree.length[:-1], 0.0)
    spare_points = max(len(tree) // 2, 40_000_000 // cells)
    longest = min(1.5 * usual_pendant, 0.1, max(length.sum() / _FEWEST_POINTS, 0.02))
    longest = max(longest, length.sum() / spare_points)
    pieces = np.ceil(length / longest).clip(1, 32).astype(np.int64)
    first = offsets_of(pieces)
    edge = owners(first).astype(np.int32)
    parent = np.arange(1, len(edge) + 1, dtype=np.int32)
    parent[first[1:] - 1] = np.append(first[tree.parent[:-1]], -1)
    step = (length / pieces)[edge]
    start = step * (np.arange(len(edge)) - first[edge])
    blocks = _cut_blocks(parent, step)
    segments = Segments(parent, first, edge, start, step, owners(blocks).astype(np.int32), blocks)
    return Tree(parent, step, [""] * len(edge)), segments


@kernel
def _cut_blocks(parent: NDArray[np.int32], length: NDArray[np.float64]) -> NDArray[np.int64]:
    """End each block where the next point is farthest away, so that few straddle two clades."""
    points = len(parent)
    depth = np.zeros(points)
    for point in range(points - 2, -1, -1):
        depth[point] = depth[parent[point]] + length[point]
    starts = np.zeros(points // _SMALLEST_BLOCK + 2, np.int64)
    blocks = 0
    while starts[blocks] + BLOCK < points:
        widest = -1.0
        for point in range(starts[blocks] + _SMALLEST_BLOCK, starts[blocks] + BLOCK + 1):
            jump = length[point - 1] + depth[point] - depth[parent[point - 1]]
            if jump >= widest:
                starts[blocks + 1], widest = point, jump
        blocks += 1
    starts[blocks + 1] = points
    return starts[: blocks + 2]
