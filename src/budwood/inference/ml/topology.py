"""An unrooted binary tree that can be rearranged in place.

Node k has the slots 3k, 3k + 1 and 3k + 2, and an edge joins two slots. The first nodes are the
tips, in the order of the alignment's rows; a tip uses only its first slot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.tree import Tree
from budwood.likelihood.messages import MAX_LENGTH, MIN_LENGTH

Indices = NDArray[np.int64]


@subkernel
def following(slot: int) -> int:
    """Return the next slot of the same node."""
    return slot - 2 if slot % 3 == 2 else slot + 1


@subkernel
def preceding(slot: int) -> int:
    return slot + 2 if slot % 3 == 0 else slot - 1


@kernel
def _descend(back: Indices, tips: int, start: int) -> Indices:
    order, stack = np.empty(2 * tips - 3, np.int64), np.empty(tips, np.int64)
    stack[0], height = back[3 * start], 1
    for at in range(len(order)):
        height -= 1
        slot = order[at] = stack[height]
        if slot >= 3 * tips:
            stack[height], stack[height + 1] = back[preceding(slot)], back[following(slot)]
            height += 2
    return order


@dataclass(frozen=True, eq=False)
class Topology:
    back: Indices  # By slot: the slot at the other end of its edge.
    length: NDArray[np.float64]  # By slot.

    @classmethod
    def from_tree(cls, tree: Tree, rows: Indices) -> "Topology":
        """Take a binary tree whose root has three children, and the row of each of its tips."""
        tips = len(rows)
        nodes = tips - 1 + np.cumsum(tree.row < 0)
        nodes[tree.tips] = rows
        below, above = tree.children, tree.parent[tree.children]
        lower = 3 * nodes[below]
        upper = 3 * nodes[above] + 2 - (np.arange(len(below)) - tree.child_offsets[above])
        topology = cls(np.zeros(3 * len(tree), np.int64), np.zeros(3 * len(tree)))
        topology.link(lower, upper, np.clip(tree.length[below], MIN_LENGTH, MAX_LENGTH))
        return topology

    @property
    def tips(self) -> int:
        return len(self.back) // 6 + 1

    def link(self, slots: Indices, others: Indices, lengths: NDArray[np.float64] | float) -> None:
        self.back[slots], self.back[others] = others, slots
        self.length[slots] = self.length[others] = lengths

    def copy(self) -> "Topology":
        return Topology(self.back.copy(), self.length.copy())

    def descend(self, start: int) -> Indices:
        """Return, in pre-order from a tip, the slot by which every other node faces that tip."""
        return _descend(self.back, self.tips, start)

    def to_tree(self, names: Sequence[str] = ()) -> tuple[Tree, Indices]:
        """Hang the tree from the first tip's neighbour; also return each node's upward slot."""
        slots = self.descend(0)
        slots = np.concatenate([slots[:1], [0], slots[1:]])
        position = np.empty(len(slots), np.int64)
        position[slots // 3] = np.arange(len(slots))
        parent, length = position[self.back[slots] // 3], self.length[slots]
        parent[0], length[0] = -1, np.nan
        labels = [names[node] if node < len(names) else "" for node in (slots // 3).tolist()]
        tree, old = Tree.from_parents(parent, length, labels)
        return tree, slots[old]
