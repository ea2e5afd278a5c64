"""Find the segments worth optimising, from small costs at one pendant length.

The search is best first, from groups of blocks to blocks to segments. Whatever cannot come within
the margin of the best segment is dropped, so the result is that of scoring every segment. The
rarest letters are summed first, and they rule out most of a large tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import gather, offsets_of
from budwood.core.simd import LANES
from budwood.placement.costs import (
    COST_UNIT,
    EXCESS_UNIT,
    GRADES,
    GROUP,
    HALF,
    Costs,
    cell_of,
    excess_row,
)
from budwood.placement.segments import BLOCK, Segments
from budwood.placement.sites import Sites
from budwood.placement.tables import Placer

MOST_SEGMENTS = 256
_MARGIN = 4.5  # Log units behind the best segment.
_FAR = 1 << 30
_STRIDE = 16  # Sites summed before a block is tested again; their excesses fit a byte.
_FIRST_SITES = 16  # Of a group; each further step is twice as long.
_BINS = 256
_LANE = np.arange(BLOCK, dtype=np.int32)


class Shortlist(NamedTuple):
    """The segments of query i are `segments[offsets[i]:offsets[i + 1]]`, in rising order."""

    segments: NDArray[np.int32]
    offsets: NDArray[np.int64]
    cheapest: NDArray[np.int32]  # By query.


class _Search(NamedTuple):
    """One query's state."""

    cells: NDArray[np.int64]
    block_bound: NDArray[np.int32]  # Over the sites summed so far; _FAR once visited.
    group_bound: NDArray[np.int32]  # The least of its blocks'.
    summed: NDArray[np.int64]  # By group: how many sites.
    passed: NDArray[np.int64]  # By group: a bit for each block with a segment within the limit.
    segment_cost: NDArray[np.int32]  # (block, BLOCK), of those blocks.
    allowed: NDArray[np.uint8]  # (BLOCK,)
    bins: NDArray[np.int64]


def screen(
    placer: Placer,
    sites: Sites,
    piece: NDArray[np.int32] | None = None,
    wanted: NDArray[np.int32] | None = None,
    most: int = MOST_SEGMENTS,
) -> Shortlist:
    """List each query's best segments, of all or of the edges whose `piece` is its `wanted` one."""
    groups = placer.costs.bounds.shape[1] // GROUP
    if piece is None or wanted is None:
        piece = wanted = np.empty(0, np.int32)
    search = _Search(
        np.empty(len(placer.rate_posterior), np.int64),
        np.empty(groups * GROUP, np.int32),
        np.full(-(-groups // LANES) * LANES, _FAR, np.int32),
        np.empty(groups, np.int64),
        np.empty(groups, np.int64),
        np.empty((groups * GROUP, BLOCK), np.int32),
        np.empty(BLOCK, np.uint8),
        np.empty(_BINS, np.int64),
    )
    # Queries from one stretch of the alignment read the same memory.
    order = np.argsort(sites.columns[sites.offsets[:-1]])
    listed, counts, cheapest = _screen(placer, sites, order, piece, wanted, most, search)
    positions, offsets = gather(offsets_of(counts[order]), np.argsort(order))
    return Shortlist(listed[positions], offsets, cheapest)


@kernel
def _screen(
    placer: Placer,
    sites: Sites,
    order: NDArray[np.int64],
    piece: NDArray[np.int32],
    wanted: NDArray[np.int32],
    most: int,
    search: _Search,
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int32]]:
    costs, segments, lane = placer.costs, placer.segments, simd.load(_LANE, 0, BLOCK)
    listed, filled = np.empty(len(order) * most, np.int32), 0
    counts, cheapest = np.empty(len(order), np.int64), np.empty(len(order), np.int32)
    for query in order:
        count = _list_cells(placer, sites, query, search)
        for group in range(len(search.summed)):
            real = lane < len(costs.marks) - group * GROUP
            simd.store(search.block_bound, group * GROUP, simd.where(real, lane & 0, _FAR))
            search.summed[group] = search.passed[group] = 0
            _tighten(costs, group, count, search)
        best, limit = _FAR, _FAR - 1
        while True:
            group = _cheapest(search.group_bound)
            bound = search.group_bound[group]
            if bound > limit:
                break
            if search.summed[group] < count:
                _tighten(costs, group, count, search)
                continue
            block = _take_block(group, search)
            first = segments.block_starts[block]
            size = min(segments.block_starts[block + 1], len(segments.edge) - 1) - first
            cost = simd.where(lane < size, simd.splat(bound, BLOCK), _FAR)
            if len(wanted):
                for at in range(size):
                    search.allowed[at] = piece[segments.edge[first + at]] == wanted[query]
                cost = simd.where(simd.load(search.allowed, 0, BLOCK) > 0, cost, _FAR)
            cost = _add_excess(costs, block, count, cost, limit, search)
            least = simd.smallest(cost)
            if least < best:
                best, limit = least, _limit(least, count)
                cheapest[query] = first + simd.lowest_bit(simd.bits(cost == least))
            if least <= limit:
                simd.store(search.segment_cost, block * BLOCK, cost)
                search.passed[group] |= 1 << block % GROUP
        counts[query] = _list_passed(segments, best, limit, most, search, listed, filled)
        filled += counts[query]
    return listed, counts, cheapest


@subkernel
def _limit(best: int, sites: int) -> int:
    """The costs mislead more for a distant query, and for a long one."""
    return best + int(0.15 * best + COST_UNIT * (_MARGIN + 0.005 * sites))


@subkernel
def _list_cells(placer: Placer, sites: Sites, query: int, search: _Search) -> int:
    """Sort a query's plain letters by grade, and return their count."""
    grade, letters, bins = placer.costs.grade, placer.costs.letters, search.bins
    for at in range(GRADES + 1):
        bins[at] = 0
    for counting in (1, 0):
        for site in range(sites.offsets[query], sites.offsets[query + 1]):
            column = simd.item(placer.column, simd.item(sites.columns, site))
            code = simd.item(sites.codes, site)
            if column >= 0 and code < letters:
                cell = cell_of(letters, np.int64(column), np.int64(code))
                own = simd.item(grade, cell) + counting
                if not counting:
                    search.cells[bins[own]] = cell
                bins[own] += 1
        for at in range(GRADES * counting):
            bins[at + 1] += bins[at]
    return bins[GRADES]


@subkernel
def _tighten(costs: Costs, group: int, count: int, search: _Search) -> None:
    """Add more sites to the bounds of a group's blocks."""
    start, stride = search.summed[group], costs.bounds.shape[1]
    stop = search.summed[group] = min(start + min(start + _FIRST_SITES, 256), count)
    total = simd.splat(np.uint16(0), GROUP)
    for at in range(start, stop):
        row = simd.load(costs.bounds, simd.item(search.cells, at) * stride + group * GROUP, GROUP)
        total += simd.convert(row, np.uint16)
    bound = simd.load(search.block_bound, group * GROUP, GROUP) + simd.convert(total, np.int32)
    simd.store(search.block_bound, group * GROUP, bound)
    search.group_bound[group] = simd.smallest(bound)


@subkernel
def _take_block(group: int, search: _Search) -> int:
    bound = simd.load(search.block_bound, group * GROUP, GROUP)
    lane = simd.lowest_bit(simd.bits(bound == search.group_bound[group]))
    bound = simd.where(simd.load(_LANE, 0, GROUP) == lane, _FAR, bound)
    simd.store(search.block_bound, group * GROUP, bound)
    search.group_bound[group] = simd.smallest(bound)
    return group * GROUP + lane


@subkernel
def _add_excess(
    costs: Costs, block: int, count: int, cost: Any, limit: int, search: _Search
) -> Any:
    """Return the costs of a block's segments; it gives up once all are over the limit."""
    for start in range(0, count, _STRIDE):
        low = high = simd.splat(np.uint8(0), HALF)
        for at in range(start, min(start + _STRIDE, count)):
            row = excess_row(costs, block, simd.item(search.cells, at))
            both = simd.load(costs.excess, row * HALF, HALF)
            low += both & 15
            high += both >> 4
        cost += simd.convert(simd.join(low, high), np.int32) * EXCESS_UNIT
        if simd.bits(cost <= limit) == 0:
            break
    return cost


@subkernel
def _cheapest(costs: NDArray[np.int32]) -> int:
    least = simd.load(costs, 0, LANES)
    for first in range(LANES, len(costs), LANES):
        least = simd.minimum(least, simd.load(costs, first, LANES))
    lowest, first = simd.smallest(least), 0
    while simd.bits(simd.load(costs, first, LANES) == lowest) == 0:
        first += LANES
    return first + simd.lowest_bit(simd.bits(simd.load(costs, first, LANES) == lowest))


@subkernel
def _list_passed(
    segments: Segments, best: int, limit: int, most: int, search: _Search, listed: Any, start: int
) -> int:
    """List the segments within the limit, or the cheapest of them; return how many.

    Of too many equals an even sample is kept, so that the weight stays spread over their clades.
    """
    bins, shift = search.bins, 0
    while (limit - best) >> shift >= _BINS:
        shift += 1
    last = (limit - best) >> shift  # The bin that is sampled,
    room = equals = 1  # at the rate of `room` in `equals`.
    for counting in (True, False):
        for at in range((last + 1) * counting):
            bins[at] = 0
        count, credit = 0, equals - 1
        for group in range(len(search.passed)):
            blocks = search.passed[group]
            while blocks:
                block = group * GROUP + simd.lowest_bit(blocks)
                blocks &= blocks - 1
                lanes = simd.bits(simd.load(search.segment_cost, block * BLOCK, BLOCK) <= limit)
                while lanes:
                    lane = simd.lowest_bit(lanes)
                    lanes &= lanes - 1
                    own = (search.segment_cost[block, lane] - best) >> shift
                    bins[own] += 1
                    credit += room * (own == last)
                    if own < last or (own == last and credit >= equals):
                        credit -= equals * (own == last)
                        if count < most:
                            listed[start + count] = segments.block_starts[block] + lane
                        count += 1
        if count <= most:
            break
        last, room = 0, most
        while bins[last] < room:
            room -= bins[last]
            last += 1
        equals = bins[last]
    return count
