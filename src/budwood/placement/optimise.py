"""Maximise a query's likelihood on each shortlisted segment.

The lanes of a vector are pendant lengths. Each lane finds its own best point on the segment by
Newton steps, and the best pendant length is then interpolated between lanes. Only the columns
in which a segment's ends differ from one chosen point, the pivot, are visited.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.placement.screen import Shortlist
from budwood.placement.sites import Sites
from budwood.placement.tables import PENDANTS, PROBABILITY, Placer

_LN2 = math.log(2)
_MOST_STEPS = 8
_CONVERGED = 0.01
_STEEP = 1.2  # Ratio of a site's likelihoods at the two ends; below it the error is under 0.005.


class Optima(NamedTuple):
    """For each query, the optimum on each edge that was tried, in no order."""

    offsets: NDArray[np.int64]
    edge: NDArray[np.int32]
    likelihood: NDArray[np.float64]
    distal: NDArray[np.float32]
    pendant: NDArray[np.float32]


class _Scratch(NamedTuple):
    reach: NDArray[np.float32]  # (site, state, pendant): chance of the query's code from a state.
    per_pivot: NDArray[np.float32]  # (site, pendant): 1 / likelihood at the pivot.
    ends: NDArray[np.float32]  # (steep site, 2, pendant): likelihood over the pivot's, by end.
    changed: NDArray[np.int32]  # Columns.
    site_at: NDArray[np.int32]  # By column.
    slabs: NDArray[np.int64]  # (slab, 2): first of 16 columns, and a bit for each that is used.
    words: tuple[int, ...]  # One for each four states: a tuple's length is known when compiling.


def optimise(placer: Placer, sites: Sites, shortlist: Shortlist) -> Optima:
    longest, size = int(sites.lengths.max(initial=0)), placer.transitions.shape[2]
    width = placer.states.shape[2]
    scratch = _Scratch(
        simd.aligned_zeros((longest, size, LANES), np.float32),
        simd.aligned_zeros((longest, LANES), np.float32),
        simd.aligned_zeros((longest, 2, LANES), np.float32),
        np.empty(longest, np.int32),
        np.empty(width, np.int32),
        np.empty((width // LANES, 2), np.int64),
        tuple(range(size // 4)),
    )
    return Optima(*_optimise(placer, sites, shortlist, scratch))


@kernel
def _optimise(placer: Placer, sites: Sites, shortlist: Shortlist, scratch: _Scratch) -> Any:
    queries, segments, states = len(shortlist.counts), placer.segments, placer.states
    room = 0
    for query in range(queries):
        room += shortlist.counts[query]
    offsets = np.zeros(queries + 1, np.int64)
    edges, likelihoods = np.empty(room, np.int32), np.empty(room, np.float64)
    distals, pendants = np.empty(room, np.float32), np.empty(room, np.float32)
    row_of_edge = np.zeros(len(segments.edge), np.int64)  # One above the row, so 0 is never.
    rows = 0
    for query in range(queries):
        pivot = np.int64(shortlist.segments[query, 0])
        constant, at_pivot, slabs = _prepare(placer, sites, query, pivot, scratch)
        for rank in range(shortlist.counts[query]):
            segment = np.int64(shortlist.segments[query, rank])
            if rank + 1 < shortlist.counts[query]:
                following = np.int64(shortlist.segments[query, rank + 1])
                _prefetch(states, following, segments.parent[following], scratch, slabs)
            parent = np.int64(segments.parent[segment])
            changed = _changed_columns(states, segment, parent, pivot, scratch, slabs)
            steep, level, tilt = _weigh_ends(states, segment, parent, scratch, changed)
            by_pendant, shares = _best_points(scratch.ends, steep, at_pivot + level, tilt)
            likelihood, pendant, lane = _best_pendant(by_pendant)
            likelihood += constant
            edge = segments.edge[segment]
            row = row_of_edge[edge] - 1
            if row < offsets[query]:
                row, rows = rows, rows + 1
                row_of_edge[edge] = rows
            elif likelihood <= likelihoods[row]:
                continue
            edges[row], likelihoods[row], pendants[row] = edge, likelihood, pendant
            distals[row] = segments.start[segment] + shares[lane] * segments.length[segment]
        offsets[query + 1] = rows
    return offsets, edges[:rows], likelihoods[:rows], distals[:rows], pendants[:rows]


@subkernel
def _prepare(placer: Placer, sites: Sites, query: int, pivot: int, scratch: _Scratch) -> Any:
    """Fill the scratch for a query; return its constant term, pivot likelihoods and slab count."""
    transitions, rate_posterior, states = placer.transitions, placer.rate_posterior, placer.states
    reach, slab_list = scratch.reach, scratch.slabs
    rates, size = transitions.shape[1], 4 * len(scratch.words)
    constant = placer.log_likelihood
    product, exponent = simd.splat(np.float32(1), LANES), simd.splat(np.int32(0), LANES)
    site = slabs = 0
    for at in range(sites.offsets[query], sites.offsets[query + 1]):
        column, code = np.int64(placer.column[sites.columns[at]]), np.int64(sites.codes[at])
        if column < 0:
            constant += placer.log_frequency[code]
            continue
        for state in range(size):
            chance = simd.splat(np.float32(0), LANES)
            for rate in range(rates):
                step = simd.load(transitions, ((code * rates + rate) * size + state) * LANES, LANES)
                chance += step * simd.item(rate_posterior, column * rates + rate)
            simd.store(reach, (site * size + state) * LANES, chance)
        likelihood = _site_likelihood(states, pivot, column, scratch, site)
        simd.store(scratch.per_pivot, site * LANES, 1.0 / likelihood)
        product, power = simd.split_exponent(product * likelihood)
        exponent += power
        first = column - column % LANES
        if slabs == 0 or slab_list[slabs - 1, 0] != first:
            slab_list[slabs, 0], slab_list[slabs, 1] = first, 0
            slabs += 1
        slab_list[slabs - 1, 1] |= 1 << (column - first)
        scratch.site_at[column] = site
        site += 1
    # The common power of two goes into the float64 constant, to keep the lanes precise.
    top = simd.largest(exponent)
    return constant + top * _LN2, _log_product(product, exponent - top), slabs


@subkernel
def _log_product(mantissa: Any, exponent: Any) -> Any:
    return simd.log(mantissa) + simd.convert(exponent, np.float32) * _LN2


@subkernel
def _site_likelihood(
    states: NDArray[np.uint32], point: int, column: int, scratch: _Scratch, site: int
) -> Any:
    words, width = len(scratch.words), states.shape[2]
    likelihood = simd.splat(np.float32(0), LANES)
    for word in range(words):
        packed = np.int64(simd.item(states, (point * words + word) * width + column))
        for byte in range(4):
            chance = simd.item(PROBABILITY, packed >> 8 * byte & 255)
            likelihood += (
                simd.load(scratch.reach, ((site * words + word) * 4 + byte) * LANES, LANES) * chance
            )
    return likelihood


@subkernel
def _prefetch(
    states: NDArray[np.uint32], child: int, parent: int, scratch: _Scratch, slabs: int
) -> None:
    words, width = len(scratch.words), states.shape[2]
    for word in range(words):
        for slab in range(min(slabs, 24)):
            first = simd.item(scratch.slabs, 2 * slab)
            simd.prefetch(states, (child * words + word) * width + first)
            simd.prefetch(states, (parent * words + word) * width + first)


@subkernel
def _changed_columns(
    states: NDArray[np.uint32], child: int, parent: int, pivot: int, scratch: _Scratch, slabs: int
) -> int:
    """List the query's columns in which either end differs from the pivot; return their count."""
    words, width = len(scratch.words), states.shape[2]
    changed, slab_list = scratch.changed, scratch.slabs
    count = 0
    for slab in range(slabs):
        first = simd.item(slab_list, 2 * slab)
        difference = simd.splat(np.uint32(0), LANES)
        for word in range(words):
            usual = simd.load(states, (pivot * words + word) * width + first, LANES)
            difference |= simd.load(states, (child * words + word) * width + first, LANES) - usual
            difference |= simd.load(states, (parent * words + word) * width + first, LANES) - usual
        lanes = simd.bits(difference > 0) & simd.item(slab_list, 2 * slab + 1)
        while lanes:
            changed[count] = first + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            count += 1
    return count


@subkernel
def _weigh_ends(
    states: NDArray[np.uint32], child: int, parent: int, scratch: _Scratch, changed: int
) -> Any:
    """Split the changed sites: steep ones go into `ends`; the others' logs are nearly linear.

    Returns the number of steep sites, and the others' sum at the child end and its slope.
    """
    per_pivot, ends = scratch.per_pivot, scratch.ends
    low = high = simd.splat(np.float32(1), LANES)
    exponent = simd.splat(np.int32(0), LANES)
    steep = 0
    for at in range(changed):
        column = np.int64(simd.item(scratch.changed, at))
        site = np.int64(simd.item(scratch.site_at, column))
        scale = simd.load(per_pivot, site * LANES, LANES)
        at_child = _site_likelihood(states, child, column, scratch, site) * scale
        at_parent = _site_likelihood(states, parent, column, scratch, site) * scale
        simd.store(ends, 2 * steep * LANES, at_child)
        simd.store(ends, (2 * steep + 1) * LANES, at_parent)
        larger, smaller = simd.maximum(at_child, at_parent), simd.minimum(at_child, at_parent)
        is_steep = simd.bits(larger > _STEEP * smaller) != 0
        steep += is_steep
        if not is_steep:
            low, power = simd.split_exponent(low * at_child)
            high *= at_parent / at_child
            exponent += power
    return steep, _log_product(low, exponent), simd.log(high)


@subkernel
def _evaluate(ends: NDArray[np.float32], steep: int, tilt: Any, share: Any) -> Any:
    """Return the log-likelihood at a share of the way up, its slope and its curvature."""
    product, exponent = simd.splat(np.float32(1), LANES), simd.splat(np.int32(0), LANES)
    slope, curvature = tilt, simd.splat(np.float32(1e-12), LANES)
    for site in range(steep):
        child = simd.load(ends, 2 * site * LANES, LANES)
        parent = simd.load(ends, (2 * site + 1) * LANES, LANES)
        likelihood = child * (1.0 - share) + parent * share
        product, power = simd.split_exponent(product * likelihood)
        exponent += power
        term = (parent - child) / likelihood
        slope += term
        curvature += term * term
    return _log_product(product, exponent) + tilt * share, slope, curvature


@subkernel
def _best_points(ends: NDArray[np.float32], steep: int, level: Any, tilt: Any) -> Any:
    """Return each lane's best log-likelihood, and its share of the way up the segment."""
    best = simd.splat(np.float32(-np.inf), LANES)
    best_share = share = simd.splat(np.float32(0.5), LANES)
    for step in range(_MOST_STEPS):
        value, slope, curvature = _evaluate(ends, steep, tilt, share)
        value += level
        best_share = simd.where(value > best, share, best_share)
        best = simd.maximum(value, best)
        move = simd.minimum(simd.maximum(share + slope / curvature, 0.0), 1.0) - share
        if step > 0 and simd.largest(value + slope * move) < simd.largest(best) + _CONVERGED:
            break
        # A step stops short of an end that it may fall off: the slope there is too steep to
        # come back from.
        cliff = curvature * move * move > 0.5
        share += simd.where(cliff, move * 0.95, move)
    return best, best_share


@subkernel
def _best_pendant(likelihoods: Any) -> tuple[float, float, int]:
    """Fit `m ln(p) - n p`, the shape for m changes in n sites, through three doubling lanes."""
    top = simd.largest(likelihoods)
    lane = simd.lowest_bit(simd.bits(likelihoods == top))
    if 1 < lane < LANES - 1:
        rise, fall = top - likelihoods[lane - 1], top - likelihoods[lane + 1]
        expected, changes = 2.0 * (rise + fall), (2.0 * rise + fall) / _LN2
        if expected > 1e-4:
            factor = changes / expected
            bonus = changes * math.log(factor) - expected * (factor - 1.0)
            return top + bonus, PENDANTS[lane] * factor, lane
    return np.float64(top), PENDANTS[lane], lane
