"""Felsenstein's pruning, and the pass back down, for one rate and 16 columns.

A block is `states` vectors of 16 float32 columns. `states` is passed as a tuple of that length,
which makes the count a constant to the compiler. `work` holds a block for each inner node after
the scratch blocks.

Three floors keep every product above the denormal range. They change only events whose chance
is below `MIN_CHANCE`, and they make no column impossible.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import (
    LANES,
    convert,
    item,
    load,
    maximum,
    reinterpret,
    splat,
    split_exponent,
    store,
    total,
)

MIN_CHANCE = 1e-14
_MIN_PARTIAL = 1e-19
_MIN_POSTERIOR = 1e-18

_TIP, _MESSAGE, _SPARE = range(3)
SCRATCH_BLOCKS = 3

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]


class Layout(NamedTuple):
    """A tree with one more node above its root, whose partial is the column's likelihood."""

    parent: Integers
    child_offsets: Integers
    children: Integers
    block: Integers  # By node: its block in `work`, or for a tip -1 - its row.


@kernel
def gather_tips(
    alignment: NDArray[np.uint8], first: int, meanings: Integers, masks: Integers
) -> None:
    """Fill (tips, 16) with the states allowed in 16 columns, as bits; past the end, with all."""
    tips, width = alignment.shape
    count = min(LANES, width - first)
    for row in range(tips):
        for lane in range(count):
            masks[row, lane] = item(meanings, item(alignment, row * width + first + lane))
        for lane in range(count, LANES):
            masks[row, lane] = -1


@subkernel
def multiply(
    states: Any, matrices: Any, matrix: int, transposed: Any, work: Any, source: int, target: int
) -> None:
    """Multiply a block by a matrix, four rows at a time."""
    size = len(states)
    down, across = (1, size) if transposed else (size, 1)
    for row in range(0, size, 4):
        a = b = c = d = splat(np.float32(0), LANES)
        for column in range(size):
            values = load(work, source + column * LANES, LANES)
            at = matrix * size * size + row * down + column * across
            a += values * item(matrices, at)
            b += values * item(matrices, at + down)
            c += values * item(matrices, at + 2 * down)
            d += values * item(matrices, at + 3 * down)
        store(work, target + row * LANES, a)
        store(work, target + (row + 1) * LANES, b)
        store(work, target + (row + 2) * LANES, c)
        store(work, target + (row + 3) * LANES, d)


@subkernel
def _send_up(states: Any, block: Any, node: int, masks: Any, chances: Any, work: Any) -> int:
    """Put a node's message to its parent in the scratch block; return where its partial is."""
    span = len(states) * LANES
    index = item(block, node)
    partial = index * span
    if index < 0:
        partial = _TIP * span
        allowed = load(masks, (-1 - index) * LANES, LANES)
        for state in range(len(states)):
            store(work, partial + state * LANES, convert((allowed >> state) & 1, np.float32))
    multiply(states, chances, node, np.bool_(False), work, partial, _MESSAGE * span)
    return partial


@subkernel
def power_of_two(exponent: Any) -> Any:
    return reinterpret((exponent + 127) << 23, np.float32)


@kernel
def prune(
    states: tuple[int, ...], layout: Layout, masks: Integers, chances: Floats, work: Floats
) -> Integers:
    """Fill `work` with partial likelihoods; return the powers of two taken out, by column."""
    _, child_offsets, children, block = layout
    span = len(states) * LANES
    # In a polytomy a state can fall far behind and still win, so each keeps its own exponent.
    exponents = np.zeros(span, np.int32)
    zero = scale = splat(np.int32(0), LANES)
    for node in range(len(block)):
        first, stop = item(child_offsets, node), item(child_offsets, node + 1)
        if first == stop:
            continue
        target = item(block, node) * span
        polytomy = stop - first > 2
        for child in range(first, stop):
            _send_up(states, block, np.int64(item(children, child)), masks, chances, work)
            for at in range(0, span, LANES):
                product = load(work, _MESSAGE * span + at, LANES)
                if child > first:
                    product *= load(work, target + at, LANES)
                if polytomy:
                    product, exponent = split_exponent(product)
                    store(exponents, at, load(exponents, at, LANES) + exponent)
                store(work, target + at, product)
        if polytomy:
            top = load(exponents, 0, LANES)
            for at in range(LANES, span, LANES):
                top = maximum(top, load(exponents, at, LANES))
            for at in range(0, span, LANES):
                factor = power_of_two(maximum(load(exponents, at, LANES) - top, -100))
                store(work, target + at, load(work, target + at, LANES) * factor)
                store(exponents, at, zero)
            scale += top
        peak = load(work, target, LANES)
        for at in range(LANES, span, LANES):
            peak = maximum(peak, load(work, target + at, LANES))
        exponent = split_exponent(peak)[1]
        factor = power_of_two(zero - exponent)
        for at in range(target, target + span, LANES):
            store(work, at, maximum(load(work, at, LANES) * factor, _MIN_PARTIAL))
        scale += exponent
    store(exponents, 0, scale)
    return exponents


@subkernel
def _divide_out(states: Any, work: Any, above: int) -> None:
    """Turn a node's message into the outside: its parent's posterior without that message."""
    span = len(states) * LANES
    for at in range(0, span, LANES):
        message = _MESSAGE * span + at
        store(work, message, load(work, above + at, LANES) / load(work, message, LANES))


@subkernel
def _send_down(states: Any, node: int, chances: Any, work: Any, partial: int) -> None:
    """Replace a node's partial with its posterior, given the outside in the scratch block."""
    span = len(states) * LANES
    multiply(states, chances, node, np.bool_(True), work, _MESSAGE * span, _SPARE * span)
    for at in range(0, span, LANES):
        outside = maximum(load(work, _SPARE * span + at, LANES), _MIN_POSTERIOR)
        posterior = maximum(outside * load(work, partial + at, LANES), _MIN_POSTERIOR)
        store(work, partial + at, posterior)


@kernel
def add_posteriors(
    states: tuple[int, ...],
    layout: Layout,
    masks: Integers,
    chances: Floats,
    work: Floats,
    posteriors: Floats,
    overwrite: bool,
) -> None:
    """Add every node's share of this rate, given pruned `work` with the rate's posterior on top."""
    parent, _, _, block = layout
    span = len(states) * LANES
    for node in range(len(parent) - 1, -1, -1):
        partial = _send_up(states, block, node, masks, chances, work)
        _divide_out(states, work, item(block, item(parent, node)) * span)
        _send_down(states, node, chances, work, partial)
        for at in range(0, span, LANES):
            posterior = load(work, partial + at, LANES)
            if not overwrite:
                posterior += load(posteriors, node * span + at, LANES)
            store(posteriors, node * span + at, posterior)


@kernel
def add_slopes(
    states: tuple[int, ...],
    layout: Layout,
    masks: Integers,
    chances: Floats,
    work: Floats,
    generator: Floats,
    rate: float,
    column_slopes: Floats,
    slopes: Floats,
    pair_slopes: Floats,
) -> None:
    """Add this rate's part of the log-likelihood's derivatives, given `work` as above.

    `column_slopes` (nodes, 16) is by each length; `slopes` (nodes,) by each length times the
    rate; `pair_slopes` (nodes, states, states), unless it is empty, by each of `chances`.
    """
    parent, _, _, block = layout
    size = len(states)
    span = size * LANES
    for node in range(len(parent) - 1, -1, -1):
        partial = _send_up(states, block, node, masks, chances, work)
        multiply(
            states, generator, np.int64(0), np.bool_(False), work, _MESSAGE * span, _SPARE * span
        )
        _divide_out(states, work, item(block, item(parent, node)) * span)
        slope = splat(np.float32(0), LANES)
        for at in range(0, span, LANES):
            slope += load(work, _MESSAGE * span + at, LANES) * load(work, _SPARE * span + at, LANES)
        store(column_slopes, node * LANES, load(column_slopes, node * LANES, LANES) + slope * rate)
        slopes[node] += total(slope)
        if len(pair_slopes):
            for row in range(size):
                outside = load(work, _MESSAGE * span + row * LANES, LANES)
                for column in range(size):
                    inside = load(work, partial + column * LANES, LANES)
                    pair_slopes[node, row, column] += total(outside * inside)
        if item(block, node) >= 0:
            _send_down(states, node, chances, work, partial)
