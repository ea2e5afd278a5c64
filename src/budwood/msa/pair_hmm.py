"""Posterior probabilities that the columns of two profiles are homologous.

A path is a rising series of matched columns. Its weight is the product of the matches' odds and of
what each profile charges to get from one of its matched columns to the next: `STAY` for
neighbours, or else a short gap plus a long one, each the `OPEN` of its first column, the `SKIP` of
all its columns and the `CLOSE` of its last. `HEAD` and `TAIL` weigh the first and last match.

The backward pass is the forward pass over both profiles reversed. Rows are rescaled to stay within
float32. A path may also jump to any cell of a later row, at a tiny weight. So no cell underflows,
and a gap of thousands of columns has a bounded cost.

A large matrix is held a stretch of rows at a time: the forward pass keeps its state at the start of
each, and is repeated there when the backward pass arrives.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine, subkernel
from budwood.core.simd import (
    LANES,
    aligned_zeros,
    bits,
    convert,
    item,
    load,
    lowest_bit,
    reverse,
    splat,
    store,
    total,
    window,
)
from budwood.msa.sparse import Floats, Indices, Sparse

# Planes of `Side.gaps`. `STAY` is between a column and the next. The long gap's follow the short's.
HEAD, TAIL, STAY, OPEN, SKIP, CLOSE = range(6)
LONG = 3
GAP_PLANES = 9
LEAST = 0.01  # Smaller posteriors are left out.
HELD_CELLS = 7_000_000  # Four bytes each.

# Planes of a block of the striped profile; a gap has its opening, closing and five scan factors.
_SHORT_GAP, _LONG_GAP, _ODDS = 3, 10, 17
_TOP = 2.0**90
_JUMP = 2.0**-180
# What a pass carries from one stretch to the next, beside its last row.
_MATCHED, _SHORT_SUM, _LONG_SUM, _EARLIER, _ENDED, _UNIT, _FACTOR, _CLEARED, _ENTRY = range(9)
_thread = threading.local()


class Side(NamedTuple):
    """The odds of a match are the dot product of two profiles' `states`."""

    states: Floats  # (column, state)
    gaps: Floats  # (column, plane)


class Striped(NamedTuple):
    """A side in blocks of columns, forward and reversed."""

    blocks: Floats  # (direction, block, plane, lane)
    width: int


def stripe(side: Side) -> Striped:
    return Striped(_stripe(*side), len(side.gaps))


def posteriors(rows: Side, columns: Striped, band: Indices | None = None) -> tuple[Sparse, float]:
    """Also return the log of all paths' weight. `band[i]` bounds row i's columns, and rises."""
    if band is None:
        band = np.empty((len(rows.gaps), 2), np.int32)
        band[:] = 0, columns.width
    cells = _cells(max(HELD_CELLS, columns.width + LANES))
    offsets, matched, chances, score = _posteriors(*rows, columns.blocks, band, cells)
    return Sparse(offsets, matched, chances, columns.width), score


def _cells(count: int) -> Floats:
    """A thread keeps its matrix: Dask's workers give freed pages back, which doubles the time."""
    if len(getattr(_thread, "cells", ())) < count:
        _thread.cells = aligned_zeros((count,), np.float32)
    return _thread.cells[:count]


@subkernel
def _gap(gaps: Any, column: int, plane: int, turned: int) -> float:
    """Read a plane as the forward or the reversed profile has it."""
    if turned:
        if plane == STAY:
            column = max(column - 1, 0)
        elif plane <= TAIL:
            plane = TAIL - plane
        else:
            plane += 2 - 2 * (plane % LONG)
    return item(gaps, column * GAP_PLANES + plane)


@subkernel
def _on_a_line(array: Any) -> Any:
    """Return the first index of a float32 array that starts a cache line."""
    return -np.int64(array.ctypes.data) % 64 // 4


@kernel
def _stripe(states: Floats, gaps: Floats) -> Floats:
    width, count = states.shape
    size, planes = -(-width // LANES), _ODDS + count
    raw = np.zeros((2 * size * planes + 1) * LANES, np.float32)
    blocks = raw[_on_a_line(raw) :][: len(raw) - LANES].reshape(2, size, planes, LANES)
    zero = splat(np.float32(0), LANES)
    for turned in range(2):
        for column in range(width):
            at = np.uint64(size * LANES - 1 - column if turned else column)
            block, lane = blocks[turned, at // np.uint64(LANES)], at % np.uint64(LANES)
            for plane in range(OPEN):
                block[plane, lane] = _gap(gaps, column, plane, turned)
            for kind in range(2):
                plane, skip = _SHORT_GAP + 7 * kind, gaps[column, SKIP + LONG * kind]
                block[plane, lane] = _gap(gaps, column, OPEN + LONG * kind, turned) * skip
                block[plane + 1, lane] = _gap(gaps, column, CLOSE + LONG * kind, turned)
                block[plane + 2, lane] = skip
            for state in range(count):
                block[_ODDS + state, lane] = states[column, state]
    one = zero + 1
    for number in range(4 * size):
        at = (number // 2 * planes + _SHORT_GAP + 7 * (number % 2) + 2) * LANES
        run = load(blocks, at, LANES)  # The products of 1, 2, 4, 8 and 16 skips.
        run *= window(one, run, 15)
        store(blocks, at + LANES, run)
        run *= window(one, run, 14)
        store(blocks, at + 2 * LANES, run)
        run *= window(one, run, 12)
        store(blocks, at + 3 * LANES, run)
        store(blocks, at + 4 * LANES, run * window(one, run, 8))
    return blocks


@subkernel
def _scan(blocks: Any, at: int, before: Any, carried: Any) -> Any:
    """Return the weight of a gap that ends in each lane."""
    zero = splat(np.float32(0), LANES)
    gap = before * load(blocks, at, LANES)
    gap += window(zero, gap, 15) * load(blocks, at + 2 * LANES, LANES)
    gap += window(zero, gap, 14) * load(blocks, at + 3 * LANES, LANES)
    gap += window(zero, gap, 12) * load(blocks, at + 4 * LANES, LANES)
    gap += window(zero, gap, 8) * load(blocks, at + 5 * LANES, LANES)
    return gap + load(blocks, at + 6 * LANES, LANES) * carried[15]


@subkernel
def _odds(
    states: Any, row: int, blocks: Any, base: int, first: int, stop: int, used: Any, work: Any
) -> None:
    """Put the odds of a row's matches into the fifth plane of `work`."""
    count, stride = 0, blocks.shape[2] * LANES
    for state in range(states.shape[1]):
        used[np.uint64(count)] = state
        count += item(states, row * states.shape[1] + state) > 0
    for block in range(first, stop, 2):
        at = base + block * stride + _ODDS * LANES
        beside = stride if block + 1 < stop else 0
        left = right = splat(np.float32(0), LANES)
        for index in range(count):
            state = item(used, index)
            weight = item(states, row * states.shape[1] + state)
            left += load(blocks, at + state * LANES, LANES) * weight
            right += load(blocks, at + beside + state * LANES, LANES) * weight
        store(work, (5 * block + 4) * LANES, left)
        store(work, (5 * block + 9) * LANES, right)


@routine
def _sweep(
    states: Any, gaps: Any, blocks: Any, band: Any, top: int, bottom: int, turned: int, cells: Any,
    scales: Any, used: Any, work: Any, carried: Any, offsets: Any, columns: Any, values: Any,
) -> None:  # fmt: skip
    """Pass over the rows from `top` to `bottom`. Going forward, fill `cells` and `scales`.

    Going back, list the posteriors, from the end of `columns` and `values`.
    """
    size, stride = blocks.shape[1], blocks.shape[2] * LANES
    base, zero = turned * size * stride, splat(np.float32(0), LANES)
    matched, short_sum, long_sum = carried[_MATCHED], carried[_SHORT_SUM], carried[_LONG_SUM]
    earlier, ended = carried[_EARLIER], carried[_ENDED]
    unit, factor, cleared = carried[_UNIT], carried[_FACTOR], np.int64(carried[_CLEARED])
    cell, entry = (len(cells) if turned else 0), np.int64(carried[_ENTRY])
    for step in range(bottom - top):
        row = bottom - 1 - step if turned else top + step
        first, stop = band[row, 0] // LANES, -(-band[row, 1] // LANES)
        if turned:
            first, stop = size - stop, size - first
        _odds(states, row, blocks, base, first, stop, used, work)
        head, tail = _gap(gaps, row, HEAD, turned), _gap(gaps, row, TAIL, turned)
        scale = _TOP / (matched + short_sum + long_sum + ended * 1e-12 + unit * head)
        unit = unit * scale if unit > 1e-20 else 0.0
        begin = np.float32(unit * head if unit * head > 1e-18 else 0.0)
        earlier = (earlier + matched) * scale
        jump = np.float32(earlier * _JUMP)
        factor /= scale
        short_skip, long_skip = gaps[row, SKIP] * scale, gaps[row, SKIP + LONG] * scale
        short_open = _gap(gaps, row, OPEN, turned) * short_skip
        long_open = _gap(gaps, row, OPEN + LONG, turned) * long_skip
        short_close, long_close = (
            _gap(gaps, row, CLOSE, turned),
            _gap(gaps, row, CLOSE + LONG, turned),
        )
        stay = _gap(gaps, row, STAY, turned)
        old_ready = load(work, 5 * (first - 1) * LANES, LANES) if first > cleared else zero
        cleared = first
        old_through = short_across = long_across = match_sum = end_sum = zero
        for block in range(first, stop):
            at, here = base + block * stride, 5 * block * LANES
            ready, above = load(work, here, LANES), load(work, here + LANES, LANES)
            arriving = window(old_ready, ready, 15) * scale
            arriving += load(blocks, at + HEAD * LANES, LANES) * begin + jump
            match = arriving * load(work, here + 4 * LANES, LANES)
            short = above * short_open + load(work, here + 2 * LANES, LANES) * short_skip
            long = above * long_open + load(work, here + 3 * LANES, LANES) * long_skip
            through = match * stay + short * short_close + long * long_close
            before = window(old_through, through, 15)
            old_ready, old_through = ready, through
            short_across = _scan(blocks, at + _SHORT_GAP * LANES, before, short_across)
            long_across = _scan(blocks, at + _LONG_GAP * LANES, before, long_across)
            ready = through * load(blocks, at + STAY * LANES, LANES)
            ready += short_across * load(blocks, at + (_SHORT_GAP + 1) * LANES, LANES)
            ready += long_across * load(blocks, at + (_LONG_GAP + 1) * LANES, LANES)
            store(work, here, ready)
            store(work, here + LANES, match)
            store(work, here + 2 * LANES, short)
            store(work, here + 3 * LANES, long)
            match_sum += match
            if not turned:
                end_sum += match * load(blocks, at + TAIL * LANES, LANES)
                store(cells, cell, match)
                cell += LANES
                continue
            cell -= LANES
            both = convert(reverse(load(cells, cell, LANES)), np.float64)
            both *= convert(arriving, np.float64)
            found = bits(both > LEAST / factor)
            while found and entry:
                lane, entry = lowest_bit(found), entry - 1
                columns[np.uint64(entry)] = (size - block) * LANES - 1 - lane
                values[np.uint64(entry)] = min(both[lane] * factor, 1.0)
                found &= found - 1
        short_sum = short_sum * short_skip + matched * short_open
        long_sum = long_sum * long_skip + matched * long_open
        matched = np.float64(total(match_sum))
        if turned:
            offsets[row] = entry
            factor *= scales[row]
        else:
            ended = ended * scale + tail * np.float64(total(end_sum))
            scales[row] = scale
    carried[_MATCHED], carried[_SHORT_SUM], carried[_LONG_SUM] = matched, short_sum, long_sum
    carried[_EARLIER], carried[_ENDED], carried[_UNIT] = earlier, ended, unit
    carried[_FACTOR], carried[_CLEARED], carried[_ENTRY] = factor, cleared, entry


@kernel
def _posteriors(
    states: Floats, gaps: Floats, blocks: Floats, band: Indices, cells: Floats
) -> tuple[NDArray[np.int64], Indices, Floats, float]:
    height, last = len(gaps), 0
    tops, areas = np.zeros(height + 1, np.int64), np.zeros(height, np.int64)  # By stretch.
    for row in range(height):
        area = (-(-band[row, 1] // LANES) - band[row, 0] // LANES) * LANES
        last += areas[last] + area > len(cells)
        tops[last + 1], areas[last] = row + 1, areas[last] + area
    scales = np.empty(height)
    # A state for each stretch, and one more for the way back. The last stretch's runs ahead.
    span, back = 5 * (blocks.shape[1] + 1) * LANES, last + 1
    work, carried = np.zeros((back + 1) * span + LANES, np.float32), np.zeros((back + 1, 9))
    work = work[_on_a_line(work) :]
    used, offsets = np.empty(states.shape[1] + 1, np.int64), np.empty(height + 1, np.int64)
    columns, values = np.empty(48 * height, np.int32), np.empty(48 * height, np.float32)
    offsets[height] = carried[back, _ENTRY] = len(columns)
    carried[last, _UNIT] = carried[back, _UNIT] = _TOP
    for turn in range(3 * last + 2):
        # Forward through all; then back through each, after filling its cells again.
        stretch, turned, own = turn, np.int64(0), last
        if turn > last:
            stretch, turned = last - (turn - last) // 2, np.int64((turn - last) % 2)
            own = back if turned else stretch
        if turn < last:
            for at in range(span):
                work[turn * span + at] = work[last * span + at]
            for at in range(9):
                carried[turn, at] = carried[last, at]
        if turn == back:
            carried[back, _FACTOR] = 1 / (_TOP * carried[last, _ENDED])
        _sweep(
            states, gaps, blocks, band, tops[stretch], tops[stretch + 1], turned,
            cells[: areas[stretch]], scales, used, work[own * span :], carried[own], offsets,
            columns, values,
        )  # fmt: skip
    score, start = np.log(carried[last, _ENDED] / _TOP), offsets[0]
    for row in range(height):
        score -= np.log(scales[row])
        offsets[row] -= start
    offsets[height] -= start
    return offsets, columns[start:], values[start:], score
