"""Move a tree's root, and resolve its polytomies. Everything here takes linear time."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree


class Spot(NamedTuple):
    """A point on the edge above a node."""

    node: int
    height: float  # Above the node; NaN in a tree without lengths.


class Moved(NamedTuple):
    """A tree with another root. Labels have stayed with their nodes."""

    tree: Tree
    edges: NDArray[np.int64]  # The old number of the edge above each node; the root has the root's.


def unroot(tree: Tree) -> Moved:
    """Dissolve nodes with one child, and a root with two."""
    plain, edges = tree.keep_tips(np.ones(len(tree.tips), np.bool_))
    halves = np.flatnonzero(plain.parent == plain.root)
    if len(halves) != 2 or len(plain.tips) < 3:
        return Moved(plain, edges)
    kept, top = halves if plain.row[halves[1]] < 0 else halves[::-1]
    parent, length = plain.parent[:-1].copy(), plain.length[:-1].copy()
    labels = list(plain.labels[:-1])
    parent[kept], parent[top] = top, -1
    length[kept], length[top] = length[kept] + length[top], np.nan
    edges[top] = edges[-1]
    unrooted, old = Tree.from_parents(parent, length, labels)
    return Moved(unrooted, edges[old])


def reroot(tree: Tree, spot: Spot) -> Moved:
    """Put a root on an edge of an unrooted tree; both its edges come from that one."""
    if len(tree.tips) == 2:
        lengths = tree.length.copy()
        lengths[[spot.node, 1 - spot.node]] = spot.height, tree.length[:2].sum() - spot.height
        return Moved(tree.with_lengths(lengths), np.arange(3))
    path = [spot.node]
    while path[-1] != tree.root:
        path.append(int(tree.parent[path[-1]]))
    parent, length = np.append(tree.parent, -1), np.append(tree.length, np.nan)
    edges = np.append(np.arange(len(tree)), tree.root)
    parent[path[1:]], length[path[1:]], edges[path[1:]] = path[:-1], length[path[:-1]], path[:-1]
    parent[path[:2]] = len(tree)
    length[path[:2]] = spot.height, tree.length[spot.node] - spot.height
    rooted, old = Tree.from_parents(parent, length, [*tree.labels, ""])
    return Moved(rooted, edges[old])


def outgroup_spot(tree: Tree, outgroup: NDArray[np.bool_]) -> tuple[Spot, NDArray[np.bool_]]:
    """Halve the edge that cuts off the fewest tips with the outgroup; also return those tips.

    Tips are given as masks over `tree.tips`. The outgroup is a proper, non-empty subset.
    """
    start, stop = (ends[:-1] for ends in tree.tip_span)
    before = offsets_of(outgroup)
    inside, size, count = before[stop] - before[start], stop - start, len(outgroup)
    cut_off = np.where(inside == before[-1], size, np.where(inside == 0, count - size, count))
    node = int(cut_off.argmin())
    below = np.zeros(count, np.bool_)
    below[start[node] : stop[node]] = True
    return Spot(node, tree.length[node] / 2), below if inside[node] else ~below


def gather(tree: Tree, group: NDArray[np.bool_]) -> Moved:
    """Give a group of tips an edge of length 0, if all that keeps it from one is a polytomy."""
    start, stop = tree.tip_span
    before = offsets_of(group)
    inside = before[stop] - before[start]
    edges = np.arange(len(tree))
    for held in (inside, stop - start - inside):
        pure = held == stop - start
        tops = np.flatnonzero(pure & ~pure[tree.parent])
        above = tree.parent[tops[0]]
        rest = np.count_nonzero(tree.parent == above) - len(tops) + (above != tree.root)
        if len(tops) > 1 and rest > 1 and (tree.parent[tops] == above).all():
            parent = np.append(tree.parent, above)
            parent[tops] = len(tree)
            length = np.append(tree.length, 0 * tree.length[tops[0]])
            resolved, old = Tree.from_parents(parent, length, [*tree.labels, ""])
            return Moved(resolved, np.append(edges, tree.root)[old])
    return Moved(tree, edges)


def resolve_polytomies(tree: Tree, *, rooted: bool = False) -> Tree:
    """Pair children off on edges of length 0 until nodes have two, or an unrooted top three."""
    parent, offsets = tree.parent.tolist(), tree.child_offsets
    for node in np.flatnonzero(np.diff(offsets) > 2).tolist():
        children = deque(tree.children[offsets[node] : offsets[node + 1]].tolist())
        while len(children) > 2 + (node == tree.root and not rooted):
            parent[children.popleft()] = parent[children.popleft()] = len(parent)
            children.append(len(parent))
            parent.append(node)
    added = len(parent) - len(tree)
    labels = [*tree.labels, *[""] * added]
    return Tree.from_parents(parent, np.pad(tree.length, (0, added)), labels)[0]


def add_twins(tree: Tree, name: str, twins: Sequence[str]) -> Tree:
    """Add tips at a distance of 0 from the one of this name."""
    host, added = int(tree.tips[tree.tip_names.index(name)]), 1 + len(twins)
    labels = [*tree.labels, name, *twins]
    labels[host] = ""
    parent = np.append(tree.parent, [host] * added)
    return Tree.from_parents(parent, np.pad(tree.length, (0, added)), labels)[0]


def depths(tree: Tree) -> NDArray[np.float64]:
    """Return each node's distance from the root."""
    return _accumulate(tree, tree.length, 0.0)


def _accumulate(tree: Tree, steps: NDArray[np.float64], first: float) -> NDArray[np.float64]:
    sums, parent = steps.tolist(), tree.parent.tolist()
    sums[-1] = first
    for node in range(len(tree) - 2, -1, -1):
        sums[node] += sums[parent[node]]
    return np.array(sums)


def midpoint_spot(tree: Tree) -> Spot:
    """Find the middle of the longest path between two tips."""
    depth = depths(tree)
    row = int(depth[tree.tips].argmax())  # The deepest tip ends a longest path.
    start, stop = tree.tip_span
    on_path = (start <= row) & (row < stop)
    from_tip = _accumulate(tree, np.where(on_path, -tree.length, tree.length), depth.max())
    middle = depth.max() - from_tip[tree.tips].max() / 2  # As a depth.
    path = np.flatnonzero(on_path[:-1])
    node = int(path[max(int((depth[path] >= middle).sum()), 1) - 1])
    return Spot(node, float(np.clip(depth[node] - middle, 0, tree.length[node])))


def minimum_variance_spot(tree: Tree) -> Spot:
    """Find the point whose distances to the tips vary least (Mai, Sayyari and Mirarab 2017)."""
    count, depth = len(tree.tips), depths(tree)
    start, stop = tree.tip_span
    centred = depth[tree.tips] - depth[tree.tips].mean()
    sums = np.append(0, np.cumsum(centred))
    share, length = (stop - start) / count, np.append(tree.length[:-1], 0)
    # A step x down an edge brings the tips below it 2x nearer than the others, which changes the
    # variance by 4x(x * spread - lead). `lead` is those tips' share times their excess distance.
    spread = share * (1 - share)
    nearer = _accumulate(tree, length * (1 - share), 0.0)[tree.parent]
    lead = (sums[stop] - sums[start]) / count - 2 * share * nearer
    at_top = _accumulate(tree, 4 * length * (length * spread - lead), 0.0)[tree.parent]
    step = np.clip(lead[:-1] / (2 * spread[:-1]), 0, length[:-1])
    node = int((at_top[:-1] + 4 * step * (step * spread[:-1] - lead[:-1])).argmin())
    return Spot(node, float(length[node] - step[node]))
