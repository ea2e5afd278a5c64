"""The reference tips closest to a placement, along the tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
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
    tip, distance = np.zeros((len(tree), 2), np.int32), np.full((len(tree), 2), np.inf)
    tip[tree.tips, 0], distance[tree.tips, 0] = np.arange(len(tree.tips)), 0
    _pass_up_and_down(tree.parent, tree.length, tip, distance)
    return NearestTips(tip, distance.astype(np.float32))


@kernel
def _pass_up_and_down(
    parent: NDArray[np.int32],
    length: NDArray[np.float64],
    tip: NDArray[np.int32],
    distance: NDArray[np.float64],
) -> None:
    """Of equally near tips, the first counts."""
    root = len(parent) - 1
    second_tip, second = np.zeros(root + 1, np.int32), np.empty(root + 1)  # By another child.
    for node in range(root + 1):
        second[node] = np.inf
    for node in range(root):
        up, offer = parent[node], distance[node, 0] + length[node]
        if offer < distance[up, 0]:
            second[up], second_tip[up] = distance[up, 0], tip[up, 0]
            distance[up, 0], tip[up, 0] = offer, tip[node, 0]
        elif offer < second[up]:
            second[up], second_tip[up] = offer, tip[node, 0]
    for node in range(root - 1, -1, -1):
        up = parent[node]
        far, other = distance[up, 0], tip[up, 0]
        if other == tip[node, 0]:
            far, other = second[up], second_tip[up]
        if distance[up, 1] < far or (distance[up, 1] == far and tip[up, 1] < other):
            far, other = distance[up, 1], tip[up, 1]
        distance[node, 1], tip[node, 1] = far + length[node], other
