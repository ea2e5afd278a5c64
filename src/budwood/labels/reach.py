"""Labels from placements alone: TIPP's rule, cut where a query lies too far out for a rank."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import owners
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.core.tree import Tree
from budwood.labels.tipp import edge_lineages, label_by_support
from budwood.placement.nearest import NearestTips, find_nearest_tips
from budwood.placement.place import Placements


class Labels(NamedTuple):
    taxon: NDArray[np.int32]
    support: NDArray[np.float64]  # The placement weight inside the taxon.
    nearest_tip: NDArray[np.int32]
    tip_distance: NDArray[np.float32]


class Labeller:
    """Labels any number of batches of placements on one tree."""

    def __init__(self, tree: Tree, taxonomy: Taxonomy, support: float, any_distance: bool) -> None:
        self._support, self._rank = support, np.append(taxonomy.rank, -1)
        self._is_named = np.array([*map(bool, taxonomy.names), False])
        self._nearest = find_nearest_tips(tree.with_lengths(np.nan_to_num(tree.length).clip(0)))
        self._lineages = edge_lineages(tree, taxonomy)
        self._reach = np.inf if any_distance else reach(tree, taxonomy, self._nearest)

    def label(self, placements: Placements) -> Labels:
        best, query = placements.offsets[:-1], owners(placements.offsets)
        edge, lineages = placements.edge[best], self._lineages
        tip, distance = self._nearest.of(edge, placements.distal[best], placements.pendant[best])
        deepest, _ = label_by_support(lineages, placements, self._support)

        ranks = np.arange(len(RANKS))
        trusted = self._is_named[lineages[edge]] & (ranks <= self._rank[deepest, None])
        trusted &= distance[:, None] <= self._reach
        rank = (trusted * ranks).max(axis=1)
        taxon = np.where(trusted.any(axis=1), lineages[edge, rank], NO_TAXON)
        own = taxon[query]
        inside = (lineages[placements.edge, rank[query]] == own) & (own != NO_TAXON)
        support = np.bincount(query, placements.weight * inside).clip(0, 1)
        return Labels(taxon, support, tip, distance)


def reach(tree: Tree, taxonomy: Taxonomy, nearest: NearestTips) -> NDArray[np.float64]:
    """For each rank, the distance beyond which a tip's nearest neighbour is mostly another taxon.

    Where taxa have one tip each, that would be 0, so it is at least half of the usual distance
    between neighbours of different taxa.
    """
    order = np.argsort(nearest.distance[tree.tips, 1], kind="stable")
    distance, neighbour = nearest.distance[tree.tips[order], 1], nearest.tip[tree.tips[order], 1]
    limits = np.full(len(RANKS), np.inf)
    for rank in range(len(RANKS)):
        own, other = taxonomy.of_tip[order, rank], taxonomy.of_tip[neighbour, rank]
        known = (own != NO_TAXON) & (other != NO_TAXON)
        if (differs := known & (own != other)).any():
            lead = np.cumsum(np.append(0, known.astype(int) - 2 * differs))
            cut = np.append(0, distance)[lead.argmax()]
            limits[rank] = max(cut, np.median(distance[differs]) / 2)
    return np.minimum.accumulate(limits)
