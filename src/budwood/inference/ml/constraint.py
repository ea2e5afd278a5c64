"""Constraint trees: splits among some of the tips that the result must have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.inference.ml.topology import Indices
from budwood.inference.rooting import Spot, reroot, unroot
from budwood.inference.splits import Splits


class Marks(NamedTuple):
    """Splits as sums of keys, as in `splits`."""

    keys: Indices  # By row; 0 for a free tip.
    fixed: Indices  # Sorted: both sides of each split.


def mark(names: Sequence[str], constraint: Tree | None) -> Marks:
    if constraint is None:
        return Marks(np.zeros(len(names), np.int64), np.empty(0, np.int64))
    splits = Splits(constraint.tip_names)
    known = dict(zip(splits.names, splits.keys.view(np.int64).tolist(), strict=True))
    keys = np.array([known.get(name, 0) for name in names], np.int64)
    sides = splits.inner(constraint).view(np.int64)
    return Marks(keys, np.unique(np.append(sides, keys.sum() - sides)))


def resolve(constraint: Tree, guide: Tree) -> Tree:
    """Return a binary tree on the guide's tips that refines the constraint, without lengths.

    Each polytomy is resolved as the guide arranges one tip from each of its branches, so a guide
    that obeys the constraint is returned as it is.
    """
    outgroup = constraint.tip_names[0]
    constraint, guide = _hang(constraint, outgroup), _hang(guide, outgroup)
    position = {name: row for row, name in enumerate(guide.tip_names)}
    positions = np.array([position[name] for name in constraint.tip_names])
    start, stop = constraint.tip_span
    branches: list[list[tuple[int, int]]] = [[] for _ in range(len(constraint))]
    parent, labels = guide.parent.tolist(), list(guide.labels)
    for clade, home in _free_clades(constraint, guide, positions):
        branches[home].append((int(guide.tip_span[0][clade]), clade))
    joints = _joints(guide)
    for node, above in enumerate(constraint.parent.tolist()):
        held = positions[start[node] : stop[node]]
        typical = int(np.partition(held, len(held) // 2)[len(held) // 2])
        if constraint.row[node] >= 0:
            branches[node].append((typical, int(guide.tips[typical])))
        top = _join(sorted(branches[node]), joints, parent)
        if above >= 0:
            branches[above].append((typical, top))
    # The guide's other inner nodes are left without tips, and are dropped.
    parent[guide.root], parent[top] = top, -1
    labels += [""] * (len(parent) - len(labels))
    tree, old = Tree.from_parents(parent, np.full(len(parent), np.nan), labels)
    return unroot(tree.keep_tips(np.isin(old[tree.tips], guide.tips))[0]).tree


def _hang(tree: Tree, name: str) -> Tree:
    tree = unroot(tree).tree
    return reroot(tree, Spot(int(tree.tips[tree.tip_names.index(name)]), np.nan)).tree


def _joints(tree: Tree) -> Indices:
    """Return the node at which each tip meets the next; a higher number is nearer the root."""
    joints = np.full(len(tree.tips), tree.root, np.int64)
    later = tree.tips[1:]
    joints[:-1] = tree.parent[later - 1]  # The node before a tip is the top of a finished clade.
    return joints


def _join(branches: list[tuple[int, int]], joints: Indices, parent: list[int]) -> int:
    """Join (tip's position, node) pairs in the order in which the guide does; return the top."""
    places = [place for place, _ in branches]
    heights = np.maximum.reduceat(joints[: places[-1] + 1], places)[:-1].tolist()
    waiting: list[tuple[int, float]] = []
    for (_, node), height in zip(branches, [*heights, np.inf], strict=True):
        while waiting and waiting[-1][1] <= height:
            parent[waiting.pop()[0]] = parent[node] = len(parent)
            node = len(parent)
            parent.append(-1)
        waiting.append((node, height))
    return node


def _free_clades(constraint: Tree, guide: Tree, positions: Indices) -> list[tuple[int, int]]:
    """Pair each of the guide's clades of free tips with the constraint's node for its sister."""
    rows = np.full(len(guide.tips), -1)
    rows[positions] = np.arange(len(positions))
    start, stop = guide.tip_span
    before = offsets_of(rows >= 0)
    is_free = before[stop] == before[start]
    joints, found = _joints(constraint), []
    for clade in np.flatnonzero(is_free & ~is_free[guide.parent]).tolist():
        above = guide.parent[clade]
        sisters = rows[start[above] : stop[above]]
        first, last = sisters[sisters >= 0].min(), sisters.max()
        found.append((clade, joints[first:last].max() if first < last else constraint.tips[first]))
    return found
