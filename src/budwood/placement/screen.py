"""Find the segments worth optimising, from byte costs at one pendant length.

Blocks are visited from the lowest bound up and dropped once they cannot come within the margin
of the best segment, so the result is that of scoring every segment.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.placement.sites import Sites
from budwood.placement.tables import BLOCK, COST_UNIT, Placer

MOST_SEGMENTS = 256
_MARGIN = 4.5  # Log units behind the best segment.
_FAR = 1 << 30
_STRIDE = 32  # Sites summed before a block is tested again; their sum fits 16 bits.
_BINS = 256


class Shortlist(NamedTuple):
    """For each query, segments from the cheapest up."""

    segments: NDArray[np.int32]  # (query, MOST_SEGMENTS)
    counts: NDArray[np.int64]


def screen(
    placer: Placer,
    sites: Sites,
    piece: NDArray[np.int32],
    wanted: NDArray[np.int32],
) -> Shortlist:
    """List each query's best segments among those whose `piece` is the query's `wanted` one."""
    padded = np.full(len(placer.cost_row) * BLOCK, -1, np.int32)
    padded[: len(placer.segments.edge) - 1] = piece[placer.segments.edge[:-1]]
    # Queries from one stretch of the alignment read the same memory.
    order = np.argsort(sites.columns[sites.offsets[:-1]])
    tables = placer.column, placer.bounds, placer.cost_row, placer.costs
    return Shortlist(*_screen(*tables, sites, order, padded, wanted))


@subkernel
def _limit(best: int, sites: int) -> int:
    """The costs mislead more for a distant query, and for a long one."""
    return best + int(0.15 * best + COST_UNIT * (_MARGIN + 0.005 * sites))


@kernel
def _screen(
    table_column: NDArray[np.int32],
    bounds: NDArray[np.uint8],
    cost_row: NDArray[np.int32],
    costs: NDArray[np.uint8],
    sites: Sites,
    order: NDArray[np.int64],
    piece: NDArray[np.int32],
    wanted: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    width, size, padded_blocks = bounds.shape
    shortlist = np.empty((len(wanted), MOST_SEGMENTS), np.int32)
    counts = np.zeros(len(wanted), np.int64)
    rows, listed = np.empty(width, np.int64), np.empty(width, np.int64)
    block_cost = np.empty(padded_blocks, np.int32)
    segment_cost = np.empty(len(piece), np.int32)
    passed = np.empty(len(piece), np.int32)
    bins = np.empty(_BINS + 1, np.int64)
    for query in order:
        count = 0
        for site in range(sites.offsets[query], sites.offsets[query + 1]):
            column, code = table_column[sites.columns[site]], sites.codes[site]
            if column >= 0 and code < size:
                rows[count] = column * size + code
                count += 1
        for first in range(0, padded_blocks, BLOCK):
            cost = simd.splat(np.int32(0), BLOCK)
            for start in range(0, count, 256):
                stop = min(start + 256, count)
                cost += _sum_rows(bounds, first, padded_blocks, rows, start, stop)
            simd.store(block_cost, first, cost)
        for block in range(len(cost_row), padded_blocks):
            block_cost[block] = _FAR

        best, limit, found = _FAR, _FAR - 1, 0
        while True:
            block = _cheapest(block_cost)
            if block_cost[block] > limit:
                break
            cost = simd.where(
                simd.load(piece, block * BLOCK, BLOCK) == wanted[query],
                simd.splat(block_cost[block], BLOCK),
                _FAR,
            )
            block_cost[block] = _FAR
            for start in range(0, count, _STRIDE):
                stop = min(start + _STRIDE, count)
                for at in range(start, stop):
                    listed[at] = simd.item(cost_row, block * width * size + simd.item(rows, at))
                cost += _sum_rows(costs, np.int64(0), np.int64(BLOCK), listed, start, stop)
                if simd.bits(cost <= limit) == 0:
                    break
            if simd.smallest(cost) < best:
                best = simd.smallest(cost)
                limit = _limit(best, count)
            simd.store(segment_cost, block * BLOCK, cost)
            lanes = simd.bits(cost <= limit)
            while lanes:
                passed[found] = block * BLOCK + simd.lowest_bit(lanes)
                found += 1
                lanes &= lanes - 1

        # A counting sort; segments that passed only an earlier, looser limit fall out here.
        step = 1 + (limit - best) // _BINS
        for at in range(_BINS + 1):
            bins[at] = 0
        for at in range(found):
            if segment_cost[passed[at]] <= limit:
                bins[1 + (segment_cost[passed[at]] - best) // step] += 1
        for at in range(_BINS):
            bins[at + 1] += bins[at]
        counts[query] = min(bins[_BINS], MOST_SEGMENTS)
        for at in range(found):
            if segment_cost[passed[at]] <= limit:
                own = (segment_cost[passed[at]] - best) // step
                if bins[own] < MOST_SEGMENTS:
                    shortlist[query, bins[own]] = passed[at]
                bins[own] += 1
    return shortlist, counts


@subkernel
def _sum_rows(
    table: NDArray[np.uint8], base: int, stride: int, rows: NDArray[np.int64], start: int, stop: int
) -> simd.Vector:
    """Add up at most 256 rows of `BLOCK` bytes."""
    total = simd.splat(np.uint16(0), BLOCK)
    for at in range(start, stop):
        total += simd.convert(
            simd.load(table, base + simd.item(rows, at) * stride, BLOCK), np.uint16
        )
    return simd.convert(total, np.int32)


@subkernel
def _cheapest(costs: NDArray[np.int32]) -> int:
    least = simd.load(costs, 0, LANES)
    for first in range(LANES, len(costs), LANES):
        least = simd.minimum(least, simd.load(costs, first, LANES))
    lowest, first = simd.smallest(least), 0
    while simd.bits(simd.load(costs, first, LANES) == lowest) == 0:
        first += LANES
    return first + simd.lowest_bit(simd.bits(simd.load(costs, first, LANES) == lowest))
