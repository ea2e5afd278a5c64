"""A tree as the page takes it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree
from budwood.placement.paths import Nodes, Paths

MOST_TIPS = 60_000  # In all the trees of a page. Of a larger tree, an outline is drawn.
OUTLINE_TIPS = 25_000
_SAMPLED = 5_000  # Of those, the tips that are taken evenly.
_NO_EDGES = np.empty(0, np.int64)


class Drawn(NamedTuple):
    view: dict[str, Any]
    node: NDArray[np.int64]  # For each node of the whole tree, the drawn one that stands for it.


def tips_drawn(tips: int) -> int:
    return tips if tips <= MOST_TIPS else OUTLINE_TIPS


def draw(tree: Tree, lineages: Sequence[str] = (), wanted: Nodes = _NO_EDGES) -> Drawn:
    """`lineages` go by tip. An outline keeps as many of the `wanted` edges as fit, in order."""
    if len(tree.tips) <= MOST_TIPS:
        return Drawn(tree_view(tree, lineages), np.arange(len(tree)))
    first = tree.row[Paths(tree).first]
    last = np.searchsorted(tree.tips, np.arange(len(tree)), side="right") - 1
    # The outermost tips of a node keep it a fork, so an edge stays whole between two such.
    ends = np.append(tree.root, np.stack([wanted, tree.parent[wanted]], axis=1))
    tips = np.stack([first[ends], last[ends]], axis=1).ravel()
    kept = np.zeros(len(tree.tips), np.bool_)
    kept[tips[np.sort(np.unique(tips, return_index=True)[1])[: OUTLINE_TIPS - _SAMPLED]]] = True
    kept[:: 1 + len(kept) // _SAMPLED] = True
    outline, old = tree.keep_tips(kept)
    view = tree_view(outline, lineages and [lineages[row] for row in np.flatnonzero(kept).tolist()])
    before = np.append(0, kept.cumsum())
    joins = np.where(before[last + 1] > before[first], np.arange(len(tree)), tree.parent)
    while (joins != (further := joins[joins])).any():
        joins = further
    whole = {"numbers": old, "sizes": (last - first + 1)[old]}
    return Drawn(view | whole, np.searchsorted(old, joins, side="right") - 1)


def tree_view(tree: Tree, lineages: Sequence[str] = ()) -> dict[str, Any]:
    """Small whole numbers are quick to print and pack well, so lengths count in `unit`s."""
    length = np.nan_to_num(tree.length[:-1]).clip(min=0)
    typical = np.median(length[length > 0]) if length.any() else 1.0
    unit = 10.0 ** (np.floor(np.log10(typical)) - 3)
    return {
        "up": tree.parent[:-1] - np.arange(tree.root),
        "length": np.rint(length / unit).astype(np.int64),
        "unit": unit,
        "labels": list(tree.labels),
        "lineages": lineages or None,
    }
