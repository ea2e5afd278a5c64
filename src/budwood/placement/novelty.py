"""Clusters of reads that lie far from every reference tip."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.placement.diversity import Points
from budwood.placement.paths import Floats, Paths

FAR = 0.015  # Substitutions per site to the nearest tip. In 16S V4, some genera are this close.
SUMS = 5
_LEAST_REACH = 0.01


class Clusters(NamedTuple):
    of_edge: NDArray[np.int64]  # Whose far reads are on each edge, from the best; -1 for none.
    scores: list[float]


def add_far(sums: Floats, points: Points, distance: Floats, mass: Floats) -> None:
    """Add to the `SUMS` by edge what `find_novel` needs of some reads."""
    far = mass * (distance > FAR)
    excess = np.log(np.maximum(distance, FAR) / FAR)
    amounts = mass, far, far * excess, far * points.distal, far * points.pendant
    for row, amount in zip(sums, amounts, strict=True):
        np.add.at(row, points.edge, amount)


def find_novel(paths: Paths, sums: Floats, most: int) -> Clusters:
    """Find the best clusters.

    Each read scores log(distance / `FAR`), so that a few wild reads cannot outweigh a population.
    Sequencing errors also give far reads, but as the fringe of near ones, so the score is scaled by
    the share of the reads on the cluster's edges that are far.
    """
    edges = np.flatnonzero(sums[1])
    everything, reads, excess, distal, pendant = sums[:, edges]
    distal = distal / reads
    # The farther out a lineage lies, the less sure its attachment, and the more its reads scatter.
    reach = np.maximum(pendant / reads / 2, _LEAST_REACH)
    depth = paths.depth(edges, distal)
    free = np.argsort(-excess * reads / everything, kind="stable")
    members = []
    scores: list[float] = []
    while len(free) and len(scores) < 2 * most:
        seed = free[:1]
        limit = np.minimum(reach[seed], reach[free])
        joins = np.abs(depth[free] - depth[seed]) <= limit  # Few pass this quick test.
        near = free[joins]
        apart = paths.between(edges[seed], distal[seed], edges[near], distal[near])
        joins[joins] = apart <= limit[joins]
        own, free = free[joins], free[~joins]
        members.append(edges[own])
        scores.append(float(excess[own].sum() * reads[own].sum() / everything[own].sum()))
    best = sorted(range(len(scores)), key=lambda cluster: -scores[cluster])[:most]
    of_edge = np.full(len(paths.tree), -1)
    for rank, cluster in enumerate(best):
        of_edge[members[cluster]] = rank
    return Clusters(of_edge, [scores[cluster] for cluster in best])
