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
from budwood.core.alphabet import N_CODES
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.likelihood.kernels import power_of_two
from budwood.placement.differences import (
    NO_LETTER,
    Differences,
    compare,
    great_bits,
    new_differences,
    weigh_pivot,
)
from budwood.placement.screen import Shortlist
from budwood.placement.sites import Sites
from budwood.placement.states import PROBABILITY
from budwood.placement.tables import PENDANTS, Placer
from budwood.placement.window import (
    PIVOT,
    Window,
    new_window,
    open_window,
    prefetch,
    slots_for,
    unpack,
    word_at,
)

_LN2 = math.log(2)
_MOST_STEPS = 8
_CONVERGED = 0.01
_STEEP = 1.2  # Ratio of a site's likelihoods at the two ends; below it the error is under 0.005.
_WIDE = 1e25  # A product of such ratios; 64 more still fit a float32.


class Optima(NamedTuple):
    """For each query, the optimum on each edge that was tried, in the order of the edges."""

    offsets: NDArray[np.int64]
    edge: NDArray[np.int32]
    likelihood: NDArray[np.float64]
    distal: NDArray[np.float32]
    pendant: NDArray[np.float32]


class _Scratch(NamedTuple):
    reach: NDArray[np.float32]  # (site, state, pendant): chance of the query's code from a state.
    per_pivot: NDArray[np.float32]  # (site, pendant): 1 / likelihood at the pivot.
    ends: NDArray[np.float32]  # (steep site, 2, pendant): likelihood over the pivot's, by end.
    site_at: NDArray[np.int32]  # By column.
    differences: Differences


def optimise(placer: Placer, sites: Sites, shortlist: Shortlist) -> Optima:
    longest, (_, words, width) = int(sites.lengths.max(initial=0)), placer.states.usual.shape
    scratch = _Scratch(
        simd.aligned_zeros((longest, 4 * words, LANES), np.float32),
        simd.aligned_zeros((longest, LANES), np.float32),
        simd.aligned_zeros((longest, 2, LANES), np.float32),
        np.empty(width, np.int32),
        new_differences(PIVOT, width),
    )
    return Optima(*_optimise(placer, sites, shortlist, new_window(placer), scratch))


@kernel
def _optimise(
    placer: Placer, sites: Sites, shortlist: Shortlist, window: Window, scratch: _Scratch
) -> Any:
    queries, room, segments = len(shortlist.cheapest), len(shortlist.segments), placer.segments
    offsets = np.zeros(queries + 1, np.int64)
    edges, likelihoods = np.empty(room, np.int32), np.empty(room, np.float64)
    distals, pendants = np.empty(room, np.float32), np.empty(room, np.float32)
    rows = 0
    for query in range(queries):
        start, stop = shortlist.offsets[query], shortlist.offsets[query + 1]
        slabs = open_window(placer, sites, query, window)
        unpack(placer, np.int64(shortlist.cheapest[query]), slabs, window, np.int64(PIVOT))
        constant, at_pivot = _prepare(placer, sites, query, window, scratch)
        _note_letters(placer, sites, query, at_pivot, slabs, window, scratch)
        for at in range(start, stop):
            segment = np.int64(shortlist.segments[at])
            prefetch(placer, np.int64(shortlist.segments[min(at + 2, stop - 1)]), slabs, window)
            top = np.int64(segments.parent[segment])
            child, parent = slots_for(segment, top)
            for point, slot in ((segment, child), (top, parent)):
                if window.held[slot] != point:
                    unpack(placer, point, slabs, window, slot)
                    compare(slot, slabs, window, scratch.differences)
            steep, level, tilt = _weigh_ends(child, parent, slabs, window, scratch)
            by_pendant, shares = _best_points(scratch.ends, steep, at_pivot + level, tilt)
            likelihood, pendant, lane = _best_pendant(by_pendant)
            likelihood += constant
            if rows == offsets[query] or edges[rows - 1] != segments.edge[segment]:
                rows += 1
            elif likelihood <= likelihoods[rows - 1]:
                continue
            edges[rows - 1], likelihoods[rows - 1] = segments.edge[segment], likelihood
            distals[rows - 1] = segments.start[segment] + shares[lane] * segments.length[segment]
            pendants[rows - 1] = pendant
        offsets[query + 1] = rows
    return offsets, edges[:rows], likelihoods[:rows], distals[:rows], pendants[:rows]


@subkernel
def _prepare(placer: Placer, sites: Sites, query: int, window: Window, scratch: _Scratch) -> Any:
    """Fill the scratch for a query; return its constant term and the pivot's likelihoods."""
    transitions, rate_posterior, reach = placer.transitions, placer.rate_posterior, scratch.reach
    rates, size = transitions.shape[2], 4 * len(window.words)
    constant = placer.log_likelihood
    product, exponent = simd.splat(np.float32(1), LANES), simd.splat(np.int32(0), LANES)
    site = 0
    for at in range(sites.offsets[query], sites.offsets[query + 1]):
        column = np.int64(simd.item(placer.column, simd.item(sites.columns, at)))
        code = np.int64(simd.item(sites.codes, at))
        if column < 0:
            constant += placer.log_frequency[code]
            continue
        code += N_CODES * simd.item(placer.partition, column)
        for state in range(0, size, 4):
            a = b = c = d = simd.splat(np.float32(0), LANES)
            for rate in range(rates):
                share = simd.item(rate_posterior, column * rates + rate)
                step = ((code * rates + rate) * size + state) * LANES
                a += simd.load(transitions, step, LANES) * share
                b += simd.load(transitions, step + LANES, LANES) * share
                c += simd.load(transitions, step + 2 * LANES, LANES) * share
                d += simd.load(transitions, step + 3 * LANES, LANES) * share
            simd.store(reach, (site * size + state) * LANES, a)
            simd.store(reach, (site * size + state + 1) * LANES, b)
            simd.store(reach, (site * size + state + 2) * LANES, c)
            simd.store(reach, (site * size + state + 3) * LANES, d)
        likelihood = _site_likelihood(np.int64(PIVOT), column, site, window, scratch)
        simd.store(scratch.per_pivot, site * LANES, 1.0 / likelihood)
        product, power = simd.split_exponent(product * likelihood)
        exponent += power
        scratch.site_at[np.uint64(column)] = site
        site += 1
    # The common power of two goes into the float64 constant, to keep the lanes precise.
    top = simd.largest(exponent)
    return constant + top * _LN2, _log_product(product, exponent - top)


@subkernel
def _note_letters(
    placer: Placer,
    sites: Sites,
    query: int,
    at_pivot: Any,
    slabs: int,
    window: Window,
    scratch: _Scratch,
) -> None:
    """Give `weigh_pivot` the query's plain letters, at the pivot's best pendant length."""
    own, size, site = scratch.differences, 4 * len(window.words), 0
    letters = size if size == placer.costs.letters else 0  # Else a state has a rate too.
    lane = simd.lowest_bit(simd.bits(at_pivot == simd.largest(at_pivot)))
    nothing = simd.splat(np.uint32(NO_LETTER), LANES)
    for slab in range(slabs):
        simd.store(own.letter, simd.item(window.slabs, slab), nothing)
    for at in range(sites.offsets[query], sites.offsets[query + 1]):
        column = simd.item(placer.column, simd.item(sites.columns, at))
        code = simd.item(sites.codes, at)
        if column >= 0 and code < letters:
            stays = simd.item(scratch.reach, (site * size + code) * LANES + lane)
            own.letter[np.uint64(column)], own.stays[np.uint64(column)] = code, stays
        site += column >= 0
    weigh_pivot(slabs, window, own)


@subkernel
def _log_product(mantissa: Any, exponent: Any) -> Any:
    return simd.log(mantissa) + simd.convert(exponent, np.float32) * _LN2


@subkernel
def _site_likelihood(slot: int, column: int, site: int, window: Window, scratch: _Scratch) -> Any:
    words = len(window.words)
    likelihood = simd.splat(np.float32(0), LANES)
    for word in range(words):
        packed = word_at(window, slot, word, column)
        for byte in range(4):
            chance = simd.item(PROBABILITY, packed >> 8 * byte & 255)
            likelihood += (
                simd.load(scratch.reach, ((site * words + word) * 4 + byte) * LANES, LANES) * chance
            )
    return likelihood


@subkernel
def _weigh_ends(child: int, parent: int, slabs: int, window: Window, scratch: _Scratch) -> Any:
    """Split the sites that differ: steep ones go into `ends`; the others' logs are nearly linear.

    Returns the number of steep sites, and the others' sum at the child end and its slope.
    """
    per_pivot, ends, own = scratch.per_pivot, scratch.ends, scratch.differences
    below, above, width = own.slight_sum[child], own.slight_sum[parent], own.slight.shape[1]
    low = high = simd.splat(np.float32(1), LANES)
    exponent, tilt = simd.splat(np.int32(0), LANES), simd.splat(np.float32(0), LANES)
    steep = 0
    for slab in range(0, slabs, 4):
        great = great_bits(own, child, slab) | great_bits(own, parent, slab)
        while great:
            bit = simd.lowest_bit(great)
            great &= great - 1
            column = simd.item(window.slabs, slab + (bit >> 4)) + (bit & 15)
            below -= simd.item(own.slight, child * width + column)
            above -= simd.item(own.slight, parent * width + column)
            site = np.int64(simd.item(scratch.site_at, column))
            scale = simd.load(per_pivot, site * LANES, LANES)
            at_child = _site_likelihood(child, column, site, window, scratch) * scale
            at_parent = _site_likelihood(parent, column, site, window, scratch) * scale
            simd.store(ends, 2 * steep * LANES, at_child)
            simd.store(ends, (2 * steep + 1) * LANES, at_parent)
            larger, smaller = simd.maximum(at_child, at_parent), simd.minimum(at_child, at_parent)
            is_steep = simd.bits(larger > _STEEP * smaller) != 0
            steep += is_steep
            gentle = simd.splat(np.int32(is_steep), LANES) == 0  # A branch would be mispredicted.
            low, power = simd.split_exponent(simd.where(gentle, low * at_child, low))
            high = simd.where(gentle, high * at_parent, high) * power_of_two(0 - power)
            exponent += power
        if simd.bits(high > _WIDE) | simd.bits(high < 1 / _WIDE):
            tilt, high = tilt + simd.log(high / low), low
    tilt += simd.log(high / low)
    return steep, _log_product(low, exponent) + below, tilt + (above - below)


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
