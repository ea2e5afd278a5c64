"""What each letter of a query costs on each segment, at one pendant length: the screen's tables.

A cost is minus a log-likelihood. A block keeps its least cost for every column and letter, and a
row with each segment's excess only where the segments differ.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import offsets_of
from budwood.core.simd import LANES
from budwood.placement.dealing import Dealer
from budwood.placement.segments import BLOCK, Segments

COST_UNIT = 16  # Costs are in this fraction of a log unit,
EXCESS_UNIT = 8  # and an excess is four bits that count this many of them.
_FLAT = 20  # Costs with no wider range than this get no row: their mean serves the whole block.
HALF = BLOCK // 2
GROUP = 64  # Blocks whose bounds are summed together.
GRADES = 8


class Costs(NamedTuple):
    """A cell is a letter in a column, numbered by `cell_of`."""

    letters: int
    bounds: NDArray[np.uint8]  # (cell, block): the least cost in the block.
    grade: NDArray[np.uint8]  # By cell: 0 for those that rule out the most blocks.
    marks: NDArray[np.uint32]  # (block, cell / 32, 2): a bit for each with a row; the first row.
    excess: NDArray[np.uint8]  # (row, HALF): segment i in the low bits, i + HALF in the high.


@subkernel
def cell_of(letters: int, column: int, letter: int) -> int:
    return (column & -LANES) * letters + letter * LANES + (column & LANES - 1)


@subkernel
def excess_row(costs: Costs, block: int, cell: int) -> int:
    """Return 0, a row of zeros, for a cell with no row of its own."""
    at = 2 * (block * costs.marks.shape[1] + (cell >> 5))
    up_to = np.uint32(simd.item(costs.marks, at) << 31 - (cell & 31))
    count = simd.count_bits(simd.splat(up_to, 1))[0]
    return (np.int64(simd.item(costs.marks, at + 1)) + count - 1) * (up_to >> 31)


class CostGatherer:
    """Takes slabs of columns from any thread."""

    def __init__(self, segments: Segments, letters: int, width: int) -> None:
        blocks, self._segments = len(segments.block_starts) - 1, segments
        self._bounds = simd.aligned_zeros((width * letters, -(-blocks // GROUP) * GROUP), np.uint8)
        self._marks = np.zeros((blocks, width // LANES, letters), "<u2")
        self._rows = Dealer(blocks)

    def add(self, first: int, slab: NDArray[np.float32], reach: NDArray[np.float32]) -> None:
        """`reach` (letter, state, 16) is the chance of a query's letter, given a state."""
        parent, starts = self._segments.parent, self._segments.block_starts
        rows = _list_costs(slab, reach, parent, starts, first, self._bounds, self._marks)
        slab_number = first // LANES
        self._rows.add(slab_number, rows, np.bitwise_count(self._marks[:, slab_number]).sum(axis=1))

    def finish(self) -> Costs:
        """Put the rows of each block side by side, as a query reads them."""
        blocks, _, letters = self._marks.shape
        bits = self._marks.reshape(blocks, -1).view("<u4")
        starts = 1 + offsets_of(np.bitwise_count(bits).ravel())
        excess = simd.aligned_zeros((starts[-1], HALF), np.uint8)
        counts = np.bitwise_count(self._marks).sum(axis=2, dtype=np.uint16).T
        self._rows.deal(counts, starts[: -1 : bits.shape[1]].copy(), excess)
        marks = np.stack([bits, starts[:-1].reshape(bits.shape).astype(np.uint32)], axis=2)
        mean_bound = self._bounds.sum(axis=1, dtype=np.int64) / blocks / COST_UNIT
        grade = np.searchsorted(-4 * 0.6 ** np.arange(GRADES - 1), -mean_bound)
        return Costs(letters, self._bounds, grade.astype(np.uint8), marks, excess)


@subkernel
def _point_cost(slab: NDArray[np.float32], reach: NDArray[np.float32], point: int, to: int) -> Any:
    size = slab.shape[1]
    chance = simd.splat(np.float32(1e-30), LANES)
    for state in range(size):
        held = simd.load(slab, (point * size + state) * LANES, LANES)
        chance += held * simd.load(reach, (to * size + state) * LANES, LANES)
    cost = simd.minimum(0.5 - COST_UNIT * simd.log(chance), 255.0)
    return simd.convert(simd.convert(cost, np.int32), np.uint8)


@subkernel
def _excess(tile: NDArray[np.uint8], lane: int, least: Any) -> Any:
    above = simd.minimum(simd.load(tile, lane * LANES, LANES) - least, 15 * EXCESS_UNIT)
    return (above + EXCESS_UNIT // 2) >> 3


@kernel
def _list_costs(
    slab: NDArray[np.float32],
    reach: NDArray[np.float32],
    parent: NDArray[np.int32],
    block_starts: NDArray[np.int64],
    first: int,
    bounds: NDArray[np.uint8],
    marks: NDArray[np.uint16],
) -> NDArray[np.uint8]:
    """Return a slab's rows of excess, in the order of their marks.

    A segment costs what the cheaper of its ends does: no point on it can do better.
    """
    points, letters = len(slab), len(reach)
    at_point = np.empty((points, letters, LANES), np.uint8)
    for point in range(points):
        for letter in range(letters):
            cost = _point_cost(slab, reach, point, letter)
            simd.store(at_point, (point * letters + letter) * LANES, cost)
    tile = np.empty((BLOCK, LANES), np.uint8)
    excess, rows = np.empty((len(marks) * letters * LANES, HALF), np.uint8), 0
    for block in range(len(marks)):
        # The root has no segment.
        start, last = block_starts[block], min(block_starts[block + 1], points - 1) - 1
        for letter in range(letters):
            least, most = simd.splat(np.uint8(255), LANES), simd.splat(np.uint8(0), LANES)
            total = simd.splat(np.int32(0), LANES)
            for lane in range(BLOCK):
                point = min(start + lane, last)  # A short block is filled up with copies.
                cost = simd.minimum(
                    simd.load(at_point, (point * letters + letter) * LANES, LANES),
                    simd.load(at_point, (parent[point] * letters + letter) * LANES, LANES),
                )
                simd.store(tile, lane * LANES, cost)
                least, most = simd.minimum(least, cost), simd.maximum(most, cost)
                total += simd.convert(cost, np.int32) * np.int32(start + lane <= last)
            mean = simd.convert(total, np.float32) * (1 / max(last + 1 - start, 1)) + 0.5
            bound = simd.where(most - least > _FLAT, least, simd.convert(mean, np.uint8))
            for column in range(LANES):
                bounds[cell_of(letters, first + column, letter), block] = bound[column]
            columns = marks[block, first // LANES, letter] = simd.bits(most - least > _FLAT)
            for lane in range(HALF if columns else 0):
                both = _excess(tile, lane, least) | _excess(tile, lane + HALF, least) << 4
                simd.store(tile, lane * LANES, both)
            while columns:
                for lane in range(HALF):
                    excess[rows, lane] = tile[lane, simd.lowest_bit(columns)]
                columns &= columns - 1
                rows += 1
    return excess[:rows]
