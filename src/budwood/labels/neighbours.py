"""The nearest tip of a given group, seen from any point of the tree.

Only subtrees that hold a member are entered, so a far member costs little more than a near one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.placement.nearest import NearestTips

NOBODY = -1


class Spots(NamedTuple):
    """For each tip, the point from which it looks at the others."""

    node: NDArray[np.int64]
    height: NDArray[np.float64]  # Above that node, and perhaps above its parent too.
    pendant: NDArray[np.float64]

    @classmethod
    def of_tips(cls, tree: Tree) -> "Spots":
        return cls(tree.tips.astype(np.int64), np.zeros(len(tree.tips)), np.zeros(len(tree.tips)))


class Groups(NamedTuple):
    of_tip: NDArray[np.int64]  # NOBODY for a tip in no group.
    members: NDArray[np.int64]  # Those of group i are `members[offsets[i]:offsets[i + 1]]`, rising.
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, of_tip: NDArray[np.integer]) -> "Groups":
        tips = np.flatnonzero(of_tip != NOBODY)
        members = tips[np.argsort(of_tip[tips], kind="stable")]
        return cls(of_tip.astype(np.int64), members, offsets_of(np.bincount(of_tip[tips])))


class Neighbours(NamedTuple):
    """A tree, with working memory for one search at a time."""

    spots: Spots
    silent: NDArray[np.bool_]  # Tips that are never found; the caller may add to them.
    parent: NDArray[np.int32]
    length: NDArray[np.float64]
    child_offsets: NDArray[np.int64]
    children: NDArray[np.int32]
    first_tip: NDArray[np.int64]
    stop_tip: NDArray[np.int64]
    to_any_tip: NDArray[np.float32]  # Below each node: no member can be nearer.
    waiting: NDArray[np.int64]
    reached_at: NDArray[np.float64]

    @classmethod
    def on(
        cls, tree: Tree, nearest: NearestTips, spots: Spots, silent: NDArray[np.bool_]
    ) -> "Neighbours":
        shape = tree.parent, tree.length, tree.child_offsets, tree.children, *tree.tip_span
        work = np.empty(len(tree), np.int64), np.empty(len(tree))
        return cls(spots, silent, *shape, nearest.distance[:, 0].copy(), *work)

    def of_all(self, groups: Groups) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return each tip's distance to the nearest other of its group, and that tip, or NOBODY."""
        return _find(self, groups, np.arange(len(self.silent)), NOBODY)

    def of(self, tip: int, groups: Groups, but: int = NOBODY) -> tuple[float, int]:
        distance, other = _find(self, groups, np.array([tip]), but)
        return float(distance[0]), int(other[0])


@kernel
def _find(
    tree: Neighbours, groups: Groups, tips: NDArray[np.int64], but: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    distances, found = np.empty(len(tips)), np.empty(len(tips), np.int64)
    for at in range(len(tips)):
        distances[at], found[at] = _search(tree, groups, tips[at], but)
    return distances, found


@subkernel
def _search(tree: Neighbours, groups: Groups, tip: int, but: int) -> tuple[float, int]:
    """Search below the tip's spot, then beside each ancestor that is not already too far."""
    best, found, group = np.inf, NOBODY, groups.of_tip[tip]
    if group == NOBODY or groups.offsets[group + 1] - groups.offsets[group] < 2:
        return best, found
    parent, length = tree.parent, tree.length
    top, height = tree.spots.node[tip], tree.spots.height[tip]
    while height > length[top] and parent[parent[top]] >= 0:
        top, height = np.int64(parent[top]), height - length[top]
    tree.waiting[0], tree.reached_at[0] = top, tree.spots.pendant[tip] + height
    count, upward = 1, tree.spots.pendant[tip] + max(length[top] - height, 0.0)
    while count or (parent[top] >= 0 and upward < best):
        if count:
            count -= 1
            node, distance, came_from = tree.waiting[count], tree.reached_at[count], np.int64(-1)
            first, stop = tree.first_tip[node], tree.stop_tip[node]
            if distance + tree.to_any_tip[node] >= best or not _holds(groups, group, first, stop):
                continue
            is_tip = tree.child_offsets[node] == tree.child_offsets[node + 1]
            if is_tip and first != tip and first != but and not tree.silent[first]:
                best, found = distance, first
        else:
            node, distance, came_from = np.int64(parent[top]), upward, top
            top, upward = node, upward + length[node]
        count = _add_children(tree, node, distance, came_from, count)
    return best, found


@subkernel
def _holds(groups: Groups, group: int, first: int, stop: int) -> bool:
    low, high = groups.offsets[group], groups.offsets[group + 1]
    while low < high:
        middle = (low + high) // 2
        if groups.members[middle] < first:
            low = middle + 1
        else:
            high = middle
    return low < groups.offsets[group + 1] and groups.members[low] < stop


@subkernel
def _add_children(tree: Neighbours, node: int, distance: float, came_from: int, count: int) -> int:
    """Stack them with the most promising on top; return the stack's new size."""
    waiting, reached_at, least = tree.waiting, tree.reached_at, np.inf
    for at in range(tree.child_offsets[node], tree.child_offsets[node + 1]):
        child = tree.children[at]
        if child != came_from:
            seat, promise = count, tree.length[child] + tree.to_any_tip[child]
            if promise >= least:
                seat = count - 1
                waiting[count], reached_at[count] = waiting[seat], reached_at[seat]
            waiting[seat], reached_at[seat] = child, distance + tree.length[child]
            least, count = min(least, promise), count + 1
    return count
