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
from budwood.placement.screen import MOST_SEGMENTS, Shortlist
from budwood.placement.sites import Sites
from budwood.placement.tables import PENDANTS, PROBABILITY, Placer

_LN2 = math.log(2)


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
    ends: NDArray[np.float32]  # (changed site, 2, pendant): at the child end, and the slope.
    site_at: NDArray[np.int32]  # By column.
    slabs: NDArray[np.int64]  # (slab, 2): first of 16 columns, and a bit for each that is used.


def optimise(placer: Placer, sites: Sites, shortlist: Shortlist) -> Optima:
    longest, size = int(sites.lengths.max(initial=0)), placer.transitions.shape[2]
    width = placer.states.shape[2]
    scratch = _Scratch(
        simd.aligned_zeros((longest, size, LANES), np.float32),
        simd.aligned_zeros((longest, LANES), np.float32),
        simd.aligned_zeros((longest, 2, LANES), np.float32),
        np.empty(width, np.int32),
        np.empty((width // LANES, 2), np.int64),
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
                _prefetch(states, following, segments.parent[following], scratch.slabs, slabs)
            changed = _gather(states, segment, segments.parent[segment], pivot, scratch, slabs)
            gain, shares = _best_points(scratch.ends, changed)
            likelihood, pendant, lane = _best_pendant(at_pivot + gain)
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
    rates, size = transitions.shape[1:3]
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
        likelihood = _site_likelihood(states, pivot, column, reach, site)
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
    states: NDArray[np.uint32], point: int, column: int, reach: NDArray[np.float32], site: int
) -> Any:
    words, width = states.shape[1:]
    likelihood = simd.splat(np.float32(0), LANES)
    for word in range(words):
        packed = np.int64(simd.item(states, (point * words + word) * width + column))
        for byte in range(4):
            chance = simd.item(PROBABILITY, packed >> 8 * byte & 255)
            likelihood += (
                simd.load(reach, ((site * words + word) * 4 + byte) * LANES, LANES) * chance
            )
    return likelihood


@subkernel
def _prefetch(
    states: NDArray[np.uint32], child: int, parent: int, slab_list: NDArray[np.int64], slabs: int
) -> None:
    words, width = states.shape[1:]
    for word in range(words):
        for slab in range(min(slabs, 24)):
            first = simd.item(slab_list, 2 * slab)
            simd.prefetch(states, (child * words + word) * width + first)
            simd.prefetch(states, (parent * words + word) * width + first)


@subkernel
def _gather(
    states: NDArray[np.uint32], child: int, parent: int, pivot: int, scratch: _Scratch, slabs: int
) -> int:
    """Fill `ends` with the sites where the segment differs from the pivot; return their count."""
    words, width = states.shape[1:]
    reach, per_pivot, ends, site_at, slab_list = scratch
    changed = 0
    for slab in range(slabs):
        first = simd.item(slab_list, 2 * slab)
        difference = simd.splat(np.uint32(0), LANES)
        for word in range(words):
            usual = simd.load(states, (pivot * words + word) * width + first, LANES)
            difference |= simd.load(states, (child * words + word) * width + first, LANES) - usual
            difference |= simd.load(states, (parent * words + word) * width + first, LANES) - usual
        lanes = simd.bits(difference > 0) & simd.item(slab_list, 2 * slab + 1)
        while lanes:
            column = first + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            site = np.int64(simd.item(site_at, column))
            scale = simd.load(per_pivot, site * LANES, LANES)
            at_child = _site_likelihood(states, child, column, reach, site) * scale
            at_parent = _site_likelihood(states, np.int64(parent), column, reach, site) * scale
            simd.store(ends, 2 * changed * LANES, at_child)
            simd.store(ends, (2 * changed + 1) * LANES, at_parent)
            changed += 1
    return changed


@subkernel
def _newton_step(ends: NDArray[np.float32], count: int, share: Any, margin: float) -> Any:
    slope, curvature = simd.splat(np.float32(0), LANES), simd.splat(np.float32(1e-12), LANES)
    for site in range(count):
        child = simd.load(ends, 2 * site * LANES, LANES)
        parent = simd.load(ends, (2 * site + 1) * LANES, LANES)
        term = (parent - child) / (child * (1.0 - share) + parent * share)
        slope += term
        curvature += term * term
    return simd.minimum(simd.maximum(share + slope / curvature, margin), 1.0 - margin)


@subkernel
def _gain(ends: NDArray[np.float32], count: int, share: Any) -> Any:
    product, exponent = simd.splat(np.float32(1), LANES), simd.splat(np.int32(0), LANES)
    for site in range(count):
        child = simd.load(ends, 2 * site * LANES, LANES)
        parent = simd.load(ends, (2 * site + 1) * LANES, LANES)
        product, power = simd.split_exponent(product * (child * (1.0 - share) + parent * share))
        exponent += power
    return _log_product(product, exponent)


@subkernel
def _best_points(ends: NDArray[np.float32], count: int) -> Any:
    """Return each lane's log-likelihood over the pivot's, and its share of the way up."""
    # From the middle, one step is exact if every site clearly favours one end. It stops short of
    # the ends, where the slope may be too steep to come back.
    first = _newton_step(ends, count, simd.splat(np.float32(0.5), LANES), 0.03)
    second = _newton_step(ends, count, first, 0.0)
    at_first, at_second = _gain(ends, count, first), _gain(ends, count, second)
    return simd.maximum(at_first, at_second), simd.where(at_first > at_second, first, second)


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
