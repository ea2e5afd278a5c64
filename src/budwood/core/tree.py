"""The one tree type: arrays in post-order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.core.sequences import offsets_of


@dataclass(frozen=True, eq=False)
class Tree:
    """A rooted tree of any degree; an unrooted one hangs from any inner node.

    Nodes are numbered in post-order, so a subtree is a run of numbers that ends at its top, the
    root comes last, and the edge above node i is jplace's edge i. The rows of an alignment that
    goes with a tree follow `tips`.
    """

    parent: NDArray[np.int32]  # -1 for the root.
    length: NDArray[np.float64]  # Of the edge above each node; NaN where none was given.
    labels: Sequence[str]  # Empty where none was given.

    @classmethod
    def from_parents(
        cls, parent: ArrayLike, length: ArrayLike, labels: Sequence[str]
    ) -> tuple["Tree", NDArray[np.int64]]:
        """Number nodes given in any order; also return each new node's old number."""
        parents = np.asarray(parent, np.int64)
        children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
        for node, above in enumerate(parents.tolist()):
            children[above].append(node)
        stack, visited = children[-1], []
        while stack:
            visited.append(stack.pop())
            stack += children[visited[-1]]
        old = np.array(visited[::-1], np.int64)
        new = np.full(len(parents) + 1, -1, np.int32)
        new[old] = np.arange(len(old))
        lengths = np.asarray(length, np.float64)[old]
        return cls(new[parents[old]], lengths, [labels[node] for node in old.tolist()]), old

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def root(self) -> int:
        return len(self.parent) - 1

    @cached_property
    def child_offsets(self) -> NDArray[np.int64]:
        """The children of node i are `children[child_offsets[i]:child_offsets[i + 1]]`."""
        return offsets_of(np.bincount(self.parent[:-1], minlength=len(self)))

    @cached_property
    def children(self) -> NDArray[np.int32]:
        return np.argsort(self.parent[:-1], kind="stable").astype(np.int32)

    @cached_property
    def tips(self) -> NDArray[np.int32]:
        return np.flatnonzero(np.diff(self.child_offsets) == 0).astype(np.int32)

    @cached_property
    def tip_names(self) -> list[str]:
        labels = list(self.labels)  # Packed ones are slow to take one by one.
        return [labels[tip] for tip in self.tips.tolist()]

    @cached_property
    def row(self) -> NDArray[np.int32]:
        """Each node's index in `tips`; -1 for an inner node."""
        rows = np.full(len(self), -1, np.int32)
        rows[self.tips] = np.arange(len(self.tips))
        return rows

    @cached_property
    def tip_span(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return (start, stop): the tips below node i are `tips[start[i]:stop[i]]`."""
        first, inner = np.arange(len(self)), np.flatnonzero(self.row < 0)
        first[inner] = self.children[self.child_offsets[inner]]
        while (self.row[first] < 0).any():  # Each round doubles the steps down.
            first = first[first]
        stop = np.searchsorted(self.tips, np.arange(len(self)), side="right")
        return np.searchsorted(self.tips, first), stop

    def with_lengths(self, length: NDArray[np.float64]) -> "Tree":
        return replace(self, length=length)

    def keep_tips(self, wanted: NDArray[np.bool_]) -> tuple["Tree", NDArray[np.int64]]:
        """Prune to the wanted rows of `tips`; also return each new node's old number.

        Tips keep their order and their distances.
        """
        start, stop = self.tip_span
        before = offsets_of(wanted)
        alive = before[stop] > before[start]
        branches = np.bincount(self.parent[:-1][alive[:-1]], minlength=len(self))
        stays = alive & (branches != 1)
        parent, length = self.parent.tolist(), self.length.tolist()
        for node in np.flatnonzero(alive[:-1] & ~stays[self.parent[:-1]])[::-1].tolist():
            length[node] += length[parent[node]]
            parent[node] = parent[parent[node]]
        old = np.flatnonzero(stays)
        new = np.append(np.cumsum(stays) - 1, -1).astype(np.int32)
        lengths = np.array(length)[old]
        lengths[-1] = np.nan
        labels = [self.labels[node] for node in old.tolist()]
        return Tree(new[np.array(parent)[old]], lengths, labels), old


def row_names(count: int) -> list[str]:
    """Name tips by row number, so that `rows_of` can tell their order in a tree."""
    return [str(row) for row in range(count)]


def rows_of(tree: Tree) -> NDArray[np.int64]:
    return np.array([int(name) for name in tree.tip_names])
