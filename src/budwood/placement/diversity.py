"""Phylogenetic diversity of samples of placements, and distances between them.

Lay a tree's edges end to end on a line. A sample is then a step function: the share of its reads
that lie beyond each point, seen from the root. Every measure here is an integral of such
functions. Pendant edges make a second line, for the measures of the grafted tree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.core.workers import run_all
from budwood.placement.paths import Floats, Nodes, Paths

_ALL = 1 - 1e-12


class Points(NamedTuple):
    """Where distinct sequences join a tree."""

    edge: Nodes
    distal: Floats
    pendant: Floats


class Sample(NamedTuple):
    point: NDArray[np.int64]  # Distinct rows of the `Points`; at least one.
    mass: Floats  # Positive.


class Steps(NamedTuple):
    start: Floats  # Rising from 0.
    share: Floats  # The last is 0.


class Curves(NamedTuple):
    tree: Steps
    pendants: Steps


class Diversity(NamedTuple):
    faith_pd: float  # Of the grafted tree. The others leave out pendant edges.
    rooted_pd: float
    unrooted_pd: float
    balance_weighted_pd: float
    phylogenetic_entropy: float
    quadratic_entropy: float


class Distances(NamedTuple):
    kr: Floats
    weighted_unifrac: Floats
    unweighted_unifrac: Floats


def trace(paths: Paths, points: Points, samples: Sequence[Sample]) -> list[Curves]:
    edge_starts = np.append(0, np.cumsum(paths.tree.length[:-1]))
    pendant_starts = np.append(0, np.cumsum(points.pendant))
    return [
        Curves(_on_tree(paths, edge_starts, points, sample), _on_pendants(pendant_starts, sample))
        for sample in samples
    ]


def _on_tree(paths: Paths, starts: Floats, points: Points, sample: Sample) -> Steps:
    edge, distal = points.edge[sample.point], points.distal[sample.point]
    order = np.lexsort((distal, edge))
    edge, distal = edge[order], distal[order]
    summed = np.append(0, sample.mass[order].cumsum())
    summed /= summed[-1]
    before = summed[offsets_of(np.bincount(edge, minlength=len(starts)))[:-1]]
    outside = before[paths.first]
    start = np.insert(starts, edge + 1, starts[edge] + distal)
    share = np.insert(before - outside, edge + 1, summed[1:] - outside[edge])
    return _steps(np.append(start, starts[-1]), np.append(share, 0))


def _on_pendants(starts: Floats, sample: Sample) -> Steps:
    order = np.argsort(sample.point)
    start, share = np.zeros((2, 2 * len(order) + 1))
    start[1::2], start[2::2] = starts[sample.point[order]], starts[sample.point[order] + 1]
    share[1::2] = sample.mass[order] / sample.mass.sum()
    return _steps(start, share)


def _steps(start: Floats, share: Floats) -> Steps:
    """Drop the steps that have no width, and those that change nothing."""
    wide = np.append(start[1:] > start[:-1], True)
    start, share = start[wide], share[wide]
    changes = np.append(True, share[1:] != share[:-1])
    return Steps(start[changes], share[changes])


def _covered(steps: Steps) -> float:
    return float(np.diff(steps.start)[steps.share[:-1] > 0].sum())


def diversity(curves: Curves) -> Diversity:
    length, share = np.diff(curves.tree.start), curves.tree.share[:-1]
    inside = (share > 0) & (share < _ALL)
    length, share, rooted = length[inside], share[inside], _covered(curves.tree)
    return Diversity(
        rooted + _covered(curves.pendants),
        rooted,
        float(length.sum()),
        float((length * 2 * np.minimum(share, 1 - share)).sum()),
        float((length * share * -np.log(share)).sum()),
        float((length * share * (1 - share)).sum()),
    )


def distances(curves: Sequence[Curves], threads: int = 1) -> Distances:
    kr, unshared = _compare([each.tree for each in curves], threads)
    more, more_unshared = _compare([each.pendants for each in curves], threads)
    unshared += more_unshared
    covered = np.array([_covered(each.tree) + _covered(each.pendants) for each in curves])
    either = (covered + covered[:, None] + unshared) / 2
    return Distances(kr, kr + more, unshared / np.where(either > 0, either, 1))


def _compare(functions: Sequence[Steps], threads: int) -> tuple[Floats, Floats]:
    """Integrate, for each pair, the absolute difference, and where just one of them is 0."""
    offsets = offsets_of(np.array([len(each.start) + 1 for each in functions]))
    start = np.concatenate([np.append(each.start, np.inf) for each in functions])
    share = np.concatenate([np.append(each.share, 0) for each in functions])
    apart, unshared = np.zeros((2, len(functions), len(functions)))
    run_all(
        lambda row: _integrate(offsets, start, share, row, apart[row], unshared[row]),
        range(len(functions)),
        threads,
    )
    return apart + apart.T, unshared + unshared.T


@kernel
def _integrate(
    offsets: NDArray[np.int64],
    start: Floats,
    share: Floats,
    row: int,
    apart: Floats,
    unshared: Floats,
) -> None:
    one = np.uint64(1)
    for column in range(row):
        i, j = np.uint64(offsets[row]), np.uint64(offsets[column])
        at = difference = alone = 0.0
        while True:
            ahead, other_ahead = start[i + one], start[j + one]
            stop = min(ahead, other_ahead)
            if stop == np.inf:
                break
            difference += (stop - at) * abs(share[i] - share[j])
            alone += (stop - at) * ((share[i] > 0) != (share[j] > 0))
            i += np.uint64(ahead <= other_ahead)
            j += np.uint64(other_ahead <= ahead)
            at = stop
        apart[column], unshared[column] = difference, alone
