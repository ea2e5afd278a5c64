"""The tree with placed queries as tips, in the form that programs for UniFrac need."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree
from budwood.formats.jplace import Jplace
from budwood.inference.rooting import resolve_polytomies
from budwood.placement.graft import graft


def binary_graft(
    tree: Tree,
    names: Sequence[str],
    edge: NDArray[np.integer],
    distal: NDArray[np.floating],
    pendant: NDArray[np.floating],
) -> Tree:
    """Graft, then resolve every polytomy with edges of length 0.

    scikit-bio refuses a root with three children, and phyloseq miscounts at any such node.
    """
    return resolve_polytomies(graft(tree, names, edge, distal, pendant), rooted=True)


def insertion_tree(placed: Jplace) -> Tree:
    """Graft each entry at its best placement."""
    names, best = [own[0][0] for own in placed.names], placed.offsets[:-1]
    where = placed.edge[best], placed.distal[best], placed.pendant[best]
    return binary_graft(placed.tree, names, *where)
