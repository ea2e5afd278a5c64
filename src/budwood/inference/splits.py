"""Splits: the two sets of tips that an edge separates.

A split is known by a 64-bit hash, the sum of random keys of the tips on one side, so time and
memory are linear in the tips. Among ten million distinct splits, two share a hash with a chance
of 1 in 200,000.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree

Hashes = NDArray[np.uint64]


class Splits:
    """Hashes the splits of any trees that have these tips."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = sorted(names)
        self._rank = {name: rank for rank, name in enumerate(self.names)}
        self.keys = np.random.PCG64(0).random_raw(len(names))

    def ranks(self, tree: Tree) -> NDArray[np.int64]:
        """Return each tip's index in `names`."""
        return np.array([self._rank[name] for name in tree.tip_names], np.int64)

    def hashes(self, tree: Tree) -> Hashes:
        """For the edge above each node, hash the side that lacks the first name."""
        ranks = self.ranks(tree)
        sums = np.zeros(len(ranks) + 1, np.uint64)
        np.cumsum(self.keys[ranks], out=sums[1:])
        start, stop = tree.tip_span
        below = sums[stop] - sums[start]
        return np.where(_holds(tree, int(ranks.argmin())), sums[-1:] - below, below)

    def inner(self, tree: Tree) -> Hashes:
        """Return the distinct splits with two or more tips on each side, sorted."""
        return np.unique(self.hashes(tree)[smaller_side(tree) > 1])


def _holds(tree: Tree, row: int) -> NDArray[np.bool_]:
    start, stop = tree.tip_span
    return (start <= row) & (row < stop)


def smaller_side(tree: Tree) -> NDArray[np.int64]:
    """Count the tips on the smaller side of the edge above each node."""
    start, stop = tree.tip_span
    return np.minimum(stop - start, len(tree.tips) - (stop - start))


class Difference(NamedTuple):
    """How a tree's inner splits differ from a reference's, both taken as unrooted."""

    shared: int
    missed: int  # Only in the reference.
    false: int  # Only in the other tree.


def difference(reference: Tree, other: Tree) -> Difference:
    """Compare two trees that have the same tips."""
    splits = Splits(reference.tip_names)
    first, second = splits.inner(reference), splits.inner(other)
    shared = len(np.intersect1d(first, second, assume_unique=True))
    return Difference(shared, len(first) - shared, len(second) - shared)


def consensus(trees: Sequence[Tree]) -> tuple[Tree, NDArray[np.float64]]:
    """Return the unrooted tree of the splits in more than half of the trees, and their shares.

    An edge has its mean length in the trees that have it. Any two such splits meet in some tree,
    so a split's parent is the smallest that is ever seen above it (Amenta et al. 2003).
    """
    splits = Splits(trees[0].tip_names)
    count = len(splits.names)
    if count < 3:
        mean = np.mean([tree.length[:-1].sum() for tree in trees]) / count
        only = trees[0].keep_tips(np.ones(count, np.bool_))[0]
        lengths = np.append(np.full(len(only) - 1, mean), np.nan)
        return only.with_lengths(lengths), np.full(len(only), np.nan)
    hashes = [splits.hashes(tree) for tree in trees]
    seen, times = np.unique(np.concatenate([np.unique(h) for h in hashes]), return_counts=True)
    wanted = (2 * times > len(trees)) & (seen != 0)
    kept, times = seen[wanted], times[wanted]
    parent, parent_size = np.full(len(kept), -1), np.full(len(kept), count)
    total = np.zeros(len(kept))
    for tree, by_node in zip(trees, hashes, strict=True):
        index = np.searchsorted(kept, by_node).clip(max=len(kept) - 1)
        stays = kept[index] == by_node
        total += np.bincount(index[stays], tree.length[stays], len(kept))
        above, size = _seen_from(tree, int(splits.ranks(tree).argmin()), stays)
        nodes = np.flatnonzero(stays & (size[above] > size) & (size[above] < parent_size[index]))
        parent[index[nodes]], parent_size[index[nodes]] = index[above[nodes]], size[above[nodes]]
    # The top split is the first tip's edge: it becomes the root, with that tip as a child.
    top = int(parent.argmin())
    labels = [""] * len(kept) + splits.names[:1]
    for at, name in zip(np.searchsorted(kept, splits.keys[1:]), splits.names[1:], strict=True):
        labels[at] = name
    lengths = np.append(total / times, total[top] / times[top])
    lengths[top] = np.nan
    tree, old = Tree.from_parents(np.append(parent, top), lengths, labels)
    return tree, np.where(smaller_side(tree) > 1, np.append(times, 0)[old] / len(trees), np.nan)


def _seen_from(
    tree: Tree, row: int, stays: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Hang a tree from a tip; return each edge's nearest staying edge above, and its tips below."""
    start, stop = tree.tip_span
    turned = _holds(tree, row)
    path = np.flatnonzero(turned)
    toward = np.arange(len(tree))  # From a node, the edge that leads to the tip.
    toward[path[1:]] = path[:-1]
    above = np.where(turned, toward, toward[tree.parent])
    while not stays[above].all():
        above = np.where(stays[above], above, above[above])
    return above, np.where(turned, len(tree.tips) - (stop - start), stop - start)
