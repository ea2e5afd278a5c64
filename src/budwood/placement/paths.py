"""Distances along a tree between points on its edges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.tree import Tree

Floats = NDArray[np.float64]
Nodes = NDArray[np.integer]


class _Ladder(NamedTuple):
    parent: NDArray[np.int32]
    jump: NDArray[np.int32]  # An ancestor, such that any other is a logarithm of steps away.
    depth: Floats


class Paths:
    """A point is an edge and a distance from its child end. Missing or negative lengths are 0."""

    def __init__(self, tree: Tree) -> None:
        length = np.append(np.nan_to_num(tree.length[:-1]).clip(min=0), 0.0)
        self.tree = tree.with_lengths(length)
        self.first = np.arange(len(tree), dtype=np.int32)  # Node i's subtree runs from here to i.
        self._ladder = _Ladder(tree.parent.astype(np.int32), self.first.copy(), length.copy())
        _survey(self._ladder, self.first)

    def depth(self, edge: Nodes, distal: Floats) -> Floats:
        """Return distances from the root."""
        return self._ladder.depth[edge] - distal

    def between(self, edge: Nodes, distal: Floats, to_edge: Nodes, to_distal: Floats) -> Floats:
        ends = np.broadcast_arrays(edge, to_edge, distal, to_distal)
        edges, distals = (np.stack(pair, axis=-1).ravel() for pair in (ends[:2], ends[2:]))
        # Two points of equal weight lie half as far apart on average.
        pairs = np.arange(0, len(edges) + 1, 2)
        return 2 * self.spread(pairs, edges, distals, np.ones(len(edges))).reshape(ends[0].shape)

    def spread(
        self, offsets: NDArray[np.int64], edge: Nodes, distal: Floats, weight: Floats
    ) -> Floats:
        """Return each query's expected distance between two of its placements (EDPL)."""
        arrays = (np.ascontiguousarray(each, np.float64) for each in (distal, weight))
        return _spread(self._ladder, offsets, edge.astype(np.int32), *arrays)


@kernel
def _survey(ladder: _Ladder, first: NDArray[np.int32]) -> None:
    """Turn lengths into depths, and choose the jumps as in a skew-binary list (Myers 1983)."""
    parent, jump, depth = ladder
    level = np.zeros(len(parent), np.int32)
    for node in range(len(parent) - 2, -1, -1):
        up = parent[node]
        level[node], depth[node] = level[up] + 1, depth[up] + depth[node]
        even = level[up] - level[jump[up]] == level[jump[up]] - level[jump[jump[up]]]
        jump[node] = jump[jump[up]] if even else up
    for node in range(len(parent) - 1):
        first[parent[node]] = min(first[parent[node]], first[node])


@subkernel
def _common_ancestor(ladder: _Ladder, one: int, other: int) -> int:
    """In post-order it is the lower node's first ancestor that is not before the higher."""
    node, high = min(one, other), max(one, other)
    while node < high:
        node = ladder.jump[node] if ladder.jump[node] < high else ladder.parent[node]
    return node


@kernel
def _spread(
    ladder: _Ladder,
    offsets: NDArray[np.int64],
    edge: NDArray[np.int32],
    distal: Floats,
    weight: Floats,
) -> Floats:
    spread = np.empty(len(offsets) - 1)
    for query in range(len(spread)):
        total = weights = 0.0
        for row in range(offsets[query], offsets[query + 1]):
            weights += weight[row]
            one = ladder.depth[edge[row]] - distal[row]
            for earlier in range(offsets[query], row):
                other = ladder.depth[edge[earlier]] - distal[earlier]
                fork = ladder.depth[_common_ancestor(ladder, edge[row], edge[earlier])]
                total += weight[row] * weight[earlier] * (one + other - 2 * min(fork, one, other))
        spread[query] = 2 * total / max(weights * weights, 1e-300)
    return spread
