"""Cut a tree at centroid edges until its pieces are small."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree


class Piece(NamedTuple):
    depth: int  # The number of cuts that made it.
    nodes: NDArray[np.int64]
    rows: NDArray[np.int32]  # Its tips, as rows of the alignment.
    final: bool  # Small enough to stay whole.


def nested_pieces(tree: Tree, max_size: int) -> Iterator[Piece]:
    """Yield the whole tree and every piece cut from it, each before its own parts.

    A polytomy is cut as if it were resolved: a run of its children may leave together.
    """
    first = tree.tips[tree.tip_span[0]]  # The lowest-numbered node of each subtree.
    in_polytomy = np.diff(tree.child_offsets)[tree.parent] > 3
    stack = [(0, np.arange(len(tree)))]
    while stack:
        depth, nodes = stack.pop()
        rows = tree.row[nodes]
        before = offsets_of(rows >= 0)
        final = before[-1] <= max(max_size, 1)
        yield Piece(depth, nodes, rows[rows >= 0], bool(final))
        if not final:
            # A cut takes a node's subtree, alone or with those of its earlier siblings.
            starts = np.searchsorted(nodes, [first[nodes], first[tree.parent[nodes]]])
            imbalance = np.abs(2 * (before[1:] - before[starts]) - before[-1])
            imbalance[1, ~in_polytomy[nodes]] = len(tree)
            kind, top = divmod(int(imbalance.argmin()), len(nodes))
            cut = slice(starts[kind, top], top + 1)
            stack += [(depth + 1, np.delete(nodes, cut)), (depth + 1, nodes[cut])]


def centroid_subsets(tree: Tree, max_size: int) -> NDArray[np.int32]:
    """Return the number of each node's piece; a piece has from one to `max_size` tips."""
    subsets = np.empty(len(tree), np.int32)
    for number, piece in enumerate(p for p in nested_pieces(tree, max_size) if p.final):
        subsets[piece.nodes] = number
    return subsets
