"""Search with one of each set of identical sequences, and put the others back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN
from budwood.core.tree import Tree
from budwood.inference.rooting import unroot


def group_rows(
    names: Sequence[str], alignment: NDArray[np.uint8], constraint: Tree | None
) -> list[list[int]]:
    """Group the rows that are equal, unless the constraint has them under different nodes."""
    homes = {}
    if constraint is not None:
        homes = dict(zip(constraint.tip_names, constraint.parent[constraint.tips], strict=True))
    groups: dict[tuple[bytes, int], list[int]] = {}
    for row, (name, codes) in enumerate(zip(names, alignment, strict=True)):
        key = np.minimum(codes, UNKNOWN).tobytes(), homes.get(name, -1)
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def put_back(
    tree: Tree, supports: NDArray[np.float64], groups: Sequence[Sequence[str]]
) -> tuple[Tree, NDArray[np.float64]]:
    """Turn the tip named first in each group into a polytomy of zero lengths.

    No order among them is invented, which a bootstrap would then take for a finding.
    """
    nodes = dict(zip(tree.tip_names, tree.tips.tolist(), strict=True))
    parent, labels = tree.parent.tolist(), list(tree.labels)
    for group in groups:
        if len(group) > 1:
            labels[nodes[group[0]]] = ""
            parent += [nodes[group[0]]] * len(group)
            labels += group
    added = (0, len(parent) - len(tree))
    whole, old = Tree.from_parents(parent, np.pad(tree.length, added), labels)
    whole, edges = unroot(whole)
    return whole, np.pad(supports, added, constant_values=np.nan)[old][edges]
