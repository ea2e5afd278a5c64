"""Clusters of reads that lie far from every reference tip."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.placement.diversity import Points
from budwood.placement.paths import Floats, Paths

FAR = 0.015  # Substitutions per site to the nearest tip. In 16S V4, some genera are this close.
_LEAST_REACH = 0.01


class Cluster(NamedTuple):
    members: NDArray[np.int64]  # Rows of the points, the most abundant first.
    score: float


def find_novel(
    paths: Paths, points: Points, distance: Floats, mass: Floats, most: int
) -> list[Cluster]:
    """Return the best clusters, best first.

    Each read scores log(distance / `FAR`), so that a few wild reads cannot outweigh a population.
    Sequencing errors also give far reads, but as the fringe of near ones, so the score is scaled by
    the share of the reads on the cluster's edges that are far.
    """
    far = np.flatnonzero(distance > FAR)
    edges, group = np.unique(points.edge[far], return_inverse=True)
    reads = np.bincount(group, mass[far])
    excess = np.bincount(group, mass[far] * np.log(distance[far] / FAR))
    distal = np.bincount(group, mass[far] * points.distal[far]) / reads
    everything = np.bincount(points.edge, mass, len(paths.tree))[edges]
    # The farther out a lineage lies, the less sure its attachment, and the more its reads scatter.
    reach = np.maximum(
        np.bincount(group, mass[far] * points.pendant[far]) / reads / 2, _LEAST_REACH
    )
    free = np.argsort(-excess * reads / everything, kind="stable")
    owner = np.full(len(edges), -1)
    scores: list[float] = []
    while len(free) and len(scores) < 2 * most:
        seed = free[:1]
        apart = paths.between(edges[seed], distal[seed], edges[free], distal[free])
        joins = apart <= np.minimum(reach[seed], reach[free])
        own, free = free[joins], free[~joins]
        owner[own] = len(scores)
        scores.append(float(excess[own].sum() * reads[own].sum() / everything[own].sum()))
    order = np.flatnonzero(owner[group] >= 0)
    order = order[np.argsort(-mass[far[order]], kind="stable")]
    members, owners = far[order], owner[group[order]]
    best = sorted(range(len(scores)), key=lambda cluster: -scores[cluster])[:most]
    return [Cluster(members[owners == cluster], scores[cluster]) for cluster in best]
