"""The reference tips closest to a placement, along the tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree


class NearestTips(NamedTuple):
    """For each edge, the nearest tip through its child end (0) and through its parent end (1)."""

    tip: NDArray[np.int32]  # (edge, 2) rows of `tree.tips`.
    distance: NDArray[np.float32]  # (edge, 2); both are measured from the child end.

    def of(
        self, edge: NDArray[np.int32], distal: NDArray[np.float32], pendant: NDArray[np.float32]
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Return each placement's nearest tip, and the distance from the query to it."""
        below, above = self.distance[edge, 0] + distal, self.distance[edge, 1] - distal
        return self.tip[edge, (above < below).astype(np.intp)], np.minimum(below, above) + pendant


def find_nearest_tips(tree: Tree) -> NearestTips:
    parent, length = tree.parent.tolist(), tree.length.tolist()
    nowhere = (np.inf, 0)
    below = [(0.0, row) if row >= 0 else nowhere for row in tree.row.tolist()]
    second = [nowhere] * len(tree)  # The best through any other child.
    for node in range(tree.root):
        offer, up = (below[node][0] + length[node], below[node][1]), parent[node]
        below[up], second[up] = min(below[up], offer), min(second[up], max(below[up], offer))
    above = [nowhere] * len(tree)
    for node in range(tree.root - 1, -1, -1):
        up = parent[node]
        distance, tip = min(above[up], second[up] if below[up][1] == below[node][1] else below[up])
        above[node] = (distance + length[node], tip)
    both = np.array([below, above]).T
    return NearestTips(both[1].astype(np.int32, order="C"), both[0].astype(np.float32, order="C"))
