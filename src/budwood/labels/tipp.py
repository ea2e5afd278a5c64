"""TIPP's rule: the common ancestor of the placements that hold most of the support."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import owners
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.core.tree import Tree
from budwood.placement.place import Placements


def edge_lineages(tree: Tree, taxonomy: Taxonomy) -> NDArray[np.int32]:
    """Return (edge, rank): the taxon that all tips of the edge's clade share, or NO_TAXON.

    The clade is the side away from the root or, in an unrooted tree, the smaller side.
    """
    start, stop = tree.tip_span
    tips = len(tree.tips)
    if tree.child_offsets[-1] - tree.child_offsets[-2] > 2:
        larger = 2 * (stop - start) > tips
        start, stop = np.where(larger, stop, start), np.where(larger, start + tips, stop)
    around = np.concatenate([taxonomy.of_tip, taxonomy.of_tip, taxonomy.of_tip[:1]])
    run = np.cumsum(around != np.roll(around, 1, axis=0), axis=0)
    return np.where(run[start] == run[stop - 1], around[start], np.int32(NO_TAXON))


def label_by_support(
    lineages: NDArray[np.int32], placements: Placements, support: float
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each query's taxon, and the weight of its placements inside that taxon."""
    starts, query = placements.offsets[:-1], owners(placements.offsets)
    rows = lineages[placements.edge]
    agrees = (rows == rows[starts[query]]) & (rows != NO_TAXON)
    # Whole numbers, so that a query's running sum does not depend on the queries before it.
    weight = np.rint(placements.weight * np.float64(2**30)).astype(np.int64)
    before = np.cumsum(weight) - weight
    needed = before - before[starts[query]] < max(support * 2**30, 1)
    depth = np.logical_and.reduceat(agrees | ~needed[:, None], starts).sum(axis=1)
    rank = np.where(depth > 0, depth, len(RANKS)) - 1
    inside = np.add.reduceat(weight * agrees[np.arange(len(query)), rank[query]], starts) / 2**30
    taxon = np.where(depth > 0, rows[starts, rank], np.int32(NO_TAXON))
    return taxon, np.where(depth > 0, inside.clip(0, 1), np.nan).astype(np.float32)
