"""Phylogenetic diversity of samples of placements, and distances between them.

Lay a tree's edges end to end on a line, in post-order. A sample is then a step function: the share
of its reads that lie beyond each point, seen from the root. Every measure here is an integral of
such functions, so one sweep along the line gives them all, and the placements can come a stretch
at a time. Pendant edges add to the measures of the grafted tree.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine
from budwood.core.sequences import offsets_of
from budwood.core.workers import run_all
from budwood.placement.paths import Floats, Nodes, Paths

_ALL = 1 - 1e-12
_SAMPLES_A_THREAD = 200
_ROOTED, _UNROOTED, _BALANCE, _ENTROPY, _QUADRATIC, _DEPTH = range(6)
_NODE, _TOP, _HOLDING = range(3)


class Points(NamedTuple):
    """Where distinct sequences join a tree."""

    edge: Nodes
    distal: Floats
    pendant: Floats


class Counts(NamedTuple):
    """The reads of samples at `Points`; each pair of the two comes once."""

    sample: Nodes
    point: Nodes
    mass: Floats  # Positive.


class Diversity(NamedTuple):
    """By sample."""

    faith_pd: Floats  # Of the grafted tree. The others leave out pendant edges.
    rooted_pd: Floats
    unrooted_pd: Floats
    balance_weighted_pd: Floats
    phylogenetic_entropy: Floats
    quadratic_entropy: Floats


class Distances(NamedTuple):
    kr: Floats
    weighted_unifrac: Floats
    normalized_weighted_unifrac: Floats
    unweighted_unifrac: Floats


def measure(
    paths: Paths,
    reads: Floats,
    parts: Iterable[tuple[Points, Counts]],
    *,
    compare: bool = True,
    denoised: bool = True,
    threads: int = 1,
) -> tuple[Diversity, Distances | None]:
    """`reads` has each sample's total, above 0. No point lies before one of an earlier part.

    Unless the sequences are `denoised`, every error has a pendant edge of its own, so the measures
    of presence leave those out.
    """
    count = len(reads)
    apart, unshared, least, both = (np.zeros((count * compare,) * 2) for _ in range(4))
    stripes = min(threads, 1 + len(apart) // _SAMPLES_A_THREAD)
    bounds = np.linspace(0, len(apart), stripes + 1).astype(int).tolist()
    sweeps = [_new_sweep(reads, apart, unshared, *columns) for columns in pairwise(bounds)]
    starts, on_pendants = np.append(0, np.cumsum(paths.tree.length[:-1])), np.zeros(count)

    def advance(edge: Nodes, distal: Floats, sample: Nodes, mass: Floats) -> None:
        order = np.lexsort((distal, edge))
        place = (starts[edge] + distal)[order]
        stops = _Stops(
            edge[order].astype(np.int32), place, sample[order].astype(np.int32), mass[order]
        )
        sweeps[:] = (_with_room(sweep, len(edge) + count) for sweep in sweeps)
        run_all(lambda sweep: _sweep(paths.first, starts, stops, sweep), sweeps, stripes)

    for points, (sample, point, mass) in parts:
        advance(points.edge[point], points.distal[point], sample, mass)
        on_pendants += np.bincount(sample, points.pendant[point], count) * denoised
        if compare:
            order, offsets = np.argsort(point), offsets_of(np.bincount(point))
            members = sample[order].astype(np.int32), (mass / reads[sample])[order]
            _share_pendants(offsets, points.pendant, *members, least, both)
    advance(np.full(count, paths.tree.root), np.zeros(count), np.arange(count), np.zeros(count))

    sums = sweeps[0].sums.T
    diversity = Diversity(sums[_ROOTED] + on_pendants, *sums[:_DEPTH])
    if not compare:
        return diversity, None
    depth = sums[_DEPTH] + least.diagonal()
    for matrix in (apart, unshared):
        matrix += matrix.T
    weighted = _exclusive(least)
    weighted += apart
    if denoised:
        unshared += _exclusive(both)
    covered = diversity.faith_pd
    unshared /= np.maximum((covered + covered[:, None] + unshared) / 2, 1e-300)
    normalized = np.divide(weighted, np.maximum(depth + depth[:, None], 1e-300), out=both)
    return diversity, Distances(apart, weighted, normalized, unshared)


def _exclusive(common: Floats) -> Floats:
    """Turn what each two samples have in common into what only one of them has, in place."""
    own = common.diagonal().copy()
    common *= -2
    common += own + own[:, None]
    return common.clip(min=0, out=common)


class _Stops(NamedTuple):
    """Reads in order along the line."""

    edge: NDArray[np.int32]
    place: Floats
    sample: NDArray[np.int32]
    mass: Floats


class _Sweep(NamedTuple):
    """The state at one point of the line. Integrals are brought up to date only at a change."""

    reads: Floats
    held: Floats  # By sample: the reads beyond the point.
    share: Floats
    since: Floats  # Where the share last changed.
    sums: Floats  # (sample, integral)
    holding: NDArray[np.int32]  # The samples that hold any.
    waiting: Floats  # Rows of (edge, sample, reads): finished subtrees whose parent is to come.
    cursors: NDArray[np.int64]
    apart: Floats  # Of these two, the sweep fills the columns from `start` to `stop`.
    unshared: Floats
    start: int
    stop: int


def _new_sweep(reads: Floats, apart: Floats, unshared: Floats, start: int, stop: int) -> _Sweep:
    held, share, since = np.zeros((3, len(reads)))
    sums, holding = np.zeros((len(reads), _DEPTH + 1)), np.zeros(len(reads), np.int32)
    state = held, share, since, sums, holding, np.empty((0, 3)), np.zeros(3, np.int64)
    return _Sweep(reads.astype(float), *state, apart, unshared, start, stop)


def _with_room(sweep: _Sweep, rows: int) -> _Sweep:
    waiting = np.empty((sweep.cursors[_TOP] + rows, 3))
    waiting[:-rows] = sweep.waiting[: sweep.cursors[_TOP]]
    return sweep._replace(waiting=waiting)


@routine
def _change(sweep: _Sweep, sample: int, place: float, held: float) -> None:
    share, since = sweep.share[sample], sweep.since[sample]
    if share > 0:
        length, sums = place - since, sweep.sums[sample]
        sums[_ROOTED] += length
        sums[_DEPTH] += length * share
        if share < _ALL:
            sums[_UNROOTED] += length
            sums[_BALANCE] += length * 2 * min(share, 1 - share)
            sums[_ENTROPY] -= length * share * np.log(share)
            sums[_QUADRATIC] += length * share * (1 - share)
    if place > since and sweep.stop > sweep.start:
        apart, unshared = sweep.apart[sample], sweep.unshared[sample]
        for other in range(np.uint64(sweep.start), np.uint64(sweep.stop)):
            theirs, changed = sweep.share[other], sweep.since[other]
            length = place - (since if since > changed else changed)
            apart[other] += length * abs(share - theirs)
            unshared[other] += length if (share > 0) != (theirs > 0) else 0.0
    if held > 0 and not sweep.held[sample]:
        sweep.holding[sweep.cursors[_HOLDING]] = sample
        sweep.cursors[_HOLDING] += 1
    sweep.held[sample], sweep.share[sample] = held, held / sweep.reads[sample]
    sweep.since[sample] = place


@kernel
def _sweep(first: NDArray[np.int32], starts: Floats, stops: _Stops, sweep: _Sweep) -> None:
    node, top, waiting = sweep.cursors[_NODE], sweep.cursors[_TOP], sweep.waiting
    for at in range(len(stops.edge)):
        while node < stops.edge[at]:
            node += 1
            if first[node] == node:  # A tip has nothing beyond it.
                for index in range(sweep.cursors[_HOLDING]):
                    sample = np.int64(sweep.holding[index])
                    waiting[top, 0], waiting[top, 1] = node - 1, sample
                    waiting[top, 2] = sweep.held[sample]
                    top += 1
                    _change(sweep, sample, starts[node], 0.0)
                sweep.cursors[_HOLDING] = 0
            while top and waiting[top - 1, 0] >= first[node]:
                top -= 1
                sample = np.int64(waiting[top, 1])
                _change(sweep, sample, starts[node], sweep.held[sample] + waiting[top, 2])
        sample = np.int64(stops.sample[at])
        _change(sweep, sample, stops.place[at], sweep.held[sample] + stops.mass[at])
    sweep.cursors[_NODE], sweep.cursors[_TOP] = node, top


@kernel
def _share_pendants(
    offsets: NDArray[np.int64],
    length: Floats,
    sample: NDArray[np.int32],
    share: Floats,
    least: Floats,
    both: Floats,
) -> None:
    """Add, for each two samples on a pendant edge, its length, and that times the lesser share."""
    for point in range(len(offsets) - 1):
        for one in range(offsets[point], offsets[point + 1]):
            for other in range(offsets[point], offsets[point + 1]):
                least[sample[one], sample[other]] += length[point] * min(share[one], share[other])
                both[sample[one], sample[other]] += length[point]
