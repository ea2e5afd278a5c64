"""A tree as the page takes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from budwood.core.tree import Tree

MOST_TIPS = 60_000  # In all the trees of a page, where it can choose.


def tree_view(tree: Tree, lineages: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Small whole numbers are quick to print and pack well, so lengths count in `unit`s."""
    length = np.nan_to_num(tree.length[:-1]).clip(min=0)
    typical = np.median(length[length > 0]) if length.any() else 1.0
    unit = 10.0 ** (np.floor(np.log10(typical)) - 3)
    return {
        "up": tree.parent[:-1] - np.arange(tree.root),
        "length": np.rint(length / unit).astype(np.int64),
        "unit": unit,
        "labels": tree.labels,
        "lineages": [lineages.get(tip, "") for tip in tree.tip_names] if lineages else None,
    }
