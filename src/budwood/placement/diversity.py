"""Phylogenetic diversity of samples of placements, and distances between them.

Lay a tree's edges end to end on a line. A sample is then a step function: the share of its reads
that lie beyond each point, seen from the root. Every measure here is an integral of such
functions. Pendant edges make a second line, for the measures of the grafted tree. Integrals add
up, so the placements can come a stretch of the line at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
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
    point: Nodes  # Distinct rows of the `Points`, or edges.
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


def measure(
    paths: Paths,
    on_edges: Sequence[Sample],
    parts: Iterable[tuple[Points, Sequence[Sample]]],
    *,
    compare: bool = True,
    threads: int = 1,
) -> tuple[list[Diversity], Distances | None]:
    """`on_edges` has each sample's reads by edge, in order; none is empty.

    `parts` has the same reads by point. No point lies before one of an earlier part.
    """
    alpha = np.zeros((len(on_edges), len(Diversity._fields)))
    sums = np.zeros((2, 2, *[len(on_edges) * compare] * 2))
    for curves in _trace(paths, on_edges, parts):
        alpha += [_diversity(each) for each in curves]
        if compare:
            sums += [_compare(line, threads) for line in zip(*curves, strict=True)]
    found = list(map(Diversity._make, alpha.tolist()))
    if not compare:
        return found, None
    (kr, unshared), (on_pendants, unshared_pendants) = sums
    unshared, covered = unshared + unshared_pendants, alpha[:, 0]
    either = (covered + covered[:, None] + unshared) / 2
    return found, Distances(kr, kr + on_pendants, unshared / np.where(either > 0, either, 1))


def _trace(
    paths: Paths, on_edges: Sequence[Sample], parts: Iterable[tuple[Points, Sequence[Sample]]]
) -> Iterator[list[Curves]]:
    """A part's stretch ends at its last point. The last stretch runs on to the root."""
    starts = np.append(0, np.cumsum(paths.tree.length[:-1]))
    walks = [_Walk(paths, starts, sample) for sample in on_edges]
    root = Points(np.array([paths.tree.root]), np.zeros(1), np.zeros(1))
    nothing = Sample(np.empty(0, np.int64), np.empty(0))
    for points, samples in chain(parts, [(root, [nothing] * len(walks))]):
        edge, place = int(points.edge.max()), starts[points.edge] + points.distal
        stop, pendant_starts = place.max(), np.append(0, np.cumsum(points.pendant))
        yield [
            Curves(
                walk.on(edge, stop, points.edge[point], place[point], mass),
                _on_pendants(pendant_starts, point, mass / walk.reads),
            )
            for walk, (point, mass) in zip(walks, samples, strict=True)
        ]


class _Walk:
    """One sample's way along the line of edges."""

    def __init__(self, paths: Paths, starts: Floats, on_edges: Sample) -> None:
        self._first, self._starts, self._edges = paths.first, starts, on_edges.point
        self._summed = np.append(0, on_edges.mass.cumsum())
        self.reads = self._summed[-1]
        self._edge, self._place, self._share, self._passed = -1, 0.0, 0.0, 0.0

    def on(self, last: int, stop: float, edge: Nodes, place: Floats, mass: Floats) -> Steps:
        """Go on to `stop` on the edge `last`, past these reads. Elsewhere, the share is 0."""
        order = np.lexsort((place, edge))
        edge, passed = edge[order], np.append(self._passed, mass[order]).cumsum()
        entered, at = np.arange(self._edge + 1, last + 1), edge - self._edge
        below = self._before(entered) - self._before(self._first[entered])
        beyond = passed[1:] - self._before(self._first[edge])
        start = np.insert(self._starts[entered], at, place[order])
        share = np.append(self._share, np.insert(below, at, beyond) / self.reads)
        steps = _steps(np.r_[0, self._place, start, stop], np.r_[0, share, 0])
        self._edge, self._place, self._share, self._passed = last, stop, share[-1], passed[-1]
        return steps

    def _before(self, edge: Nodes) -> Floats:
        return self._summed[np.searchsorted(self._edges, edge)]


def _on_pendants(starts: Floats, point: Nodes, shares: Floats) -> Steps:
    order = np.argsort(point)
    start, share = np.zeros((2, 2 * len(order) + 1))
    start[1::2], start[2::2] = starts[point[order]], starts[point[order] + 1]
    share[1::2] = shares[order]
    return _steps(start, share)


def _steps(start: Floats, share: Floats) -> Steps:
    """Drop the steps that have no width, and those that change nothing."""
    wide = np.append(start[1:] > start[:-1], True)
    start, share = start[wide], share[wide]
    changes = np.append(True, share[1:] != share[:-1])
    return Steps(start[changes], share[changes])


def _covered(steps: Steps) -> float:
    return float(np.diff(steps.start)[steps.share[:-1] > 0].sum())


def _diversity(curves: Curves) -> Diversity:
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
