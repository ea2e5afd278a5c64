"""The edges of a clade. Either side of an edge is a clade if the tree is unrooted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.inference.rooting import outgroup_spot


class Clades(NamedTuple):
    """Masks over the edges."""

    crown: NDArray[np.bool_]  # Within a clade.
    stem: NDArray[np.bool_]  # Joining one to the rest of the tree.


def below(tree: Tree, node: int) -> Clades:
    nodes = np.arange(len(tree))
    first = tree.tips[tree.tip_span[0][node]]
    return Clades((first <= nodes) & (nodes < node), nodes == node)


def spanned_by(tree: Tree, tips: NDArray[np.bool_]) -> Clades:
    """Return the clade of the tips' last common ancestor.

    If that is the arbitrary top of an unrooted tree, take the least side of an edge that has them.
    """
    ancestor = int((_held(tree, tips) == tips.sum()).argmax())
    if ancestor != tree.root or not _is_unrooted(tree) or tips.all():
        return below(tree, ancestor)
    (node, _), side = outgroup_spot(tree, tips)
    if not side[tips].all():
        return below(tree, ancestor)
    crown, stem = below(tree, node)
    return Clades(~crown & ~stem, stem)


def made_of(tree: Tree, tips: NDArray[np.bool_]) -> Clades:
    """Return the largest clades that have no other tips; a taxon may be several."""
    (start, stop), held = tree.tip_span, _held(tree, tips)
    inside = held == stop - start  # By node.
    if _is_unrooted(tree):
        beyond = tips.sum() - held == len(tips) - (stop - start)
        inside[tree.parent[:-1][beyond[:-1]]] = True
    above = np.append(inside[tree.parent[:-1]], False)
    return Clades(inside & above, inside ^ above)


def _held(tree: Tree, tips: NDArray[np.bool_]) -> NDArray[np.int64]:
    before, (start, stop) = offsets_of(tips), tree.tip_span
    return before[stop] - before[start]


def _is_unrooted(tree: Tree) -> bool:
    return bool(np.count_nonzero(tree.parent == tree.root) > 2)
