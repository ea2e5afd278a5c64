"""Add placed queries to the reference tree as tips."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree


def graft(
    tree: Tree,
    names: Sequence[str],
    edge: NDArray[np.integer],
    distal: NDArray[np.floating],
    pendant: NDArray[np.floating],
) -> Tree:
    """Join each query `distal` above the node `edge`, on a branch of length `pendant`.

    Distances between reference tips are kept. Queries at the same point share one node, and the
    order of the queries does not matter.
    """
    if repeated := [name for name, uses in Counter([*tree.tip_names, *names]).items() if uses > 1]:
        raise InputError(f"the grafted tree would have more than one tip named {some(repeated)}")
    full = np.nan_to_num(tree.length)
    height = np.clip(distal, 0, np.maximum(full[edge], 0))
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    order = by_name[np.lexsort((height[by_name], edge[by_name]))]
    edge, height = edge[order], height[order]

    # In post-order an old node is followed by its edge's joints, each after its own queries.
    closes = np.ones(len(edge), bool)  # The last query at each joint.
    closes[:-1] = (edge[1:] != edge[:-1]) | (height[1:] != height[:-1])
    joint_of_query = np.cumsum(closes) - closes
    queries = edge + 1 + np.arange(len(edge)) + joint_of_query
    joints = queries[closes] + 1
    is_old = np.ones(len(tree) + len(queries) + len(joints), bool)
    is_old[queries] = is_old[joints] = False
    old = np.flatnonzero(is_old)

    # Old nodes and joints form a chain up each edge, which ends at the old parent.
    chain = np.sort(np.concatenate([old, joints]))
    on_edge = (np.cumsum(is_old) - 1)[chain]
    is_top = np.append(on_edge[1:] != on_edge[:-1], True)
    above = np.zeros(len(is_old))
    above[joints] = height[closes]
    parent = np.empty(len(is_old), np.int32)
    length = np.empty(len(is_old))
    parent[chain] = np.where(is_top, old[tree.parent[on_edge]], np.roll(chain, -1))
    length[chain] = np.where(is_top, full[on_edge], np.roll(above[chain], -1)) - above[chain]
    parent[queries], length[queries] = joints[joint_of_query], pendant[order]
    parent[-1], length[-1] = -1, tree.length[-1]

    labels = np.full(len(is_old), "", object)
    labels[old], labels[queries] = tree.labels, np.array(names, object)[order]
    return Tree(parent, length, labels.tolist())
