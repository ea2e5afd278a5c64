"""Distances along a tree between points on its edges."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import owners
from budwood.core.tree import Tree

Floats = NDArray[np.float64]
Nodes = NDArray[np.integer]


class Paths:
    """A point is an edge and a distance from its child end. Missing or negative lengths are 0."""

    def __init__(self, tree: Tree) -> None:
        length = np.append(np.nan_to_num(tree.length[:-1]).clip(min=0), 0.0)
        self.tree = tree.with_lengths(length)
        # Each round doubles the number of ancestors that a node has summed.
        self._depth, above = length.copy(), np.append(tree.parent[:-1], tree.root)
        while (above != tree.root).any():
            self._depth, above = self._depth + self._depth[above], above[above]

    @cached_property
    def first(self) -> NDArray[np.int32]:
        """The subtree of node i is the nodes from `first[i]` to i."""
        first = np.arange(len(self.tree), dtype=np.int32)
        np.minimum.at(first, self.tree.parent[:-1], first[:-1].copy())
        while (first != first[first]).any():
            first = first[first]
        return first

    @cached_property
    def _highest_parent(self) -> NDArray[np.int32]:
        """(k, i): the highest parent among the 2**k nodes from i on."""
        rows, nodes = [self.tree.parent], np.arange(len(self.tree))
        while (span := 1 << len(rows) - 1) < len(nodes):
            rows.append(np.maximum(rows[-1], rows[-1][np.minimum(nodes + span, nodes[-1])]))
        return np.array(rows)

    def common_ancestor(self, one: Nodes, other: Nodes) -> Nodes:
        """In post-order it is the highest parent of the nodes from the lower up to the higher."""
        low, high = np.minimum(one, other), np.maximum(one, other)
        level = np.log2(np.maximum(high - low, 1)).astype(np.int64)
        table = self._highest_parent
        found = np.maximum(table[level, low], table[level, high - (1 << level)])
        return np.where(low == high, low, found)

    def between(self, edge: Nodes, distal: Floats, to_edge: Nodes, to_distal: Floats) -> Floats:
        one, other = self._depth[edge] - distal, self._depth[to_edge] - to_distal
        fork = np.minimum(self._depth[self.common_ancestor(edge, to_edge)], np.minimum(one, other))
        return one + other - 2 * fork

    def spread(
        self, offsets: NDArray[np.int64], edge: Nodes, distal: Floats, weight: Floats
    ) -> Floats:
        """Return each query's expected distance between two of its placements (EDPL)."""
        query, count = owners(offsets), len(offsets) - 1
        share = weight / np.maximum(np.bincount(query, weight, count), 1e-300)[query]
        total, rows, stop = np.zeros(count), np.arange(len(edge)), offsets[1:][query]
        for step in range(1, int(np.diff(offsets).max(initial=0))):
            rows = rows[rows + step < stop[rows]]
            later = rows + step
            apart = self.between(edge[rows], distal[rows], edge[later], distal[later])
            total += np.bincount(query[rows], 2 * share[rows] * share[later] * apart, count)
        return total
