"""Viterbi alignment to one profile HMM, inside a band.

The alignment is local in the model. The query may be clipped, free of charge where it overhangs
the model and for `CLIP` elsewhere, so that an adapter is cut off but a mismatched end is not.
Scores are integers, which lets the traceback retrace the sums exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import (
    LANES,
    convert,
    item,
    largest,
    load,
    maximum,
    saturating_add,
    splat,
    store,
    where,
    window,
)

BIT = 256  # Score units.
IMPOSSIBLE = -(1 << 29)
CLIP = 10 * BIT
CELL_BLOCK = 2 * LANES
STEPS = np.arange(LANES, dtype=np.int32)

# The rows of a block of LANES states. Each transition leaves its state. With C[k] the sum of the
# block's D->D scores before state k, OPEN is M->D minus C[k + 1] and CLOSE is D->M plus C[k]: the
# best deletion is then a running maximum. Emissions follow, by residue, and last a neutral row.
MM, MI, IM, II, OPEN, CLOSE, EMIT = range(7)


class Profiles(NamedTuple):
    """Plan 7 profiles end to end, each padded to whole blocks."""

    scores: NDArray[np.int16]  # (block, row, lane)
    deleted: NDArray[np.int32]  # By block: the sum of its model's D->D scores before it.
    columns: NDArray[np.int32]  # The alignment column of each state, LANES to a block.
    first_block: NDArray[np.int64]  # By model.
    length: NDArray[np.int64]  # Match states, by model.


class Matrix(NamedTuple):
    """Working memory. Row i, for residue i, covers the blocks from `low[i]` up to `high[i]`.

    Where the path is known to be a run of matches, a leap skips the rows between its ends.
    """

    low: NDArray[np.int32]
    high: NDArray[np.int32]
    leap: NDArray[np.int32]  # Its length on the row where it starts, minus that where it lands.
    pin: NDArray[np.int32]  # The state from which a leap starts.
    base: NDArray[np.int32]  # Where block 0 of each row would be in `cells`.
    cells: NDArray[np.int32]  # For each block of each row: match scores, then insert scores.
    ahead: NDArray[np.int32]  # For each block: scores on the way to the next match, and insert.
    ungapped: NDArray[np.int16]  # The one row that `best_ungapped` needs.


def new_matrix(rows: int, states: int, max_blocks: int = 1 << 19) -> Matrix:
    """Make room for the full matrix, or for 64 MB of it."""
    blocks = -(-states // LANES)
    held = max(min(rows * blocks, max_blocks), 4 * rows, 2 * blocks)
    low, high, leap, pin, base = np.zeros((5, rows + LANES), np.int32)
    memory = np.empty((held + blocks + 1) * CELL_BLOCK, np.int32)
    memory = memory[-memory.ctypes.data % 64 // 4 :]
    cells = memory[blocks * CELL_BLOCK :][: held * CELL_BLOCK]
    ahead = memory[: blocks * CELL_BLOCK]
    return Matrix(low, high, leap, pin, base, cells, ahead, ahead.view(np.int16))


@subkernel
def _row(scores: NDArray[np.int16], block_start: int, kind: int) -> Any:
    return convert(load(scores, block_start + kind * LANES, LANES), np.int32)


@kernel
def fill(
    profiles: Profiles, model: int, query: NDArray[np.uint8], matrix: Matrix, banded: bool
) -> tuple[int, int, int]:
    """Return the best score, and the row and state at which its path ends.

    If `banded`, fill the matrix's band and keep it for `trace`. Otherwise fill the full matrix,
    keeping only the best row.
    """
    scores, cells, ahead = profiles.scores, matrix.cells, matrix.ahead
    first, last = profiles.first_block[model], profiles.length[model] - 1
    blocks, stride = last // LANES + 1, scores.shape[1] * LANES
    nothing = splat(np.int32(IMPOSSIBLE), LANES)
    best, best_row, best_raw, best_state = IMPOSSIBLE, -1, 0, -1
    row = cursor = live_low = live_high = 0
    while row < len(query):
        low, high = 0, blocks
        if banded:
            low, high = item(matrix.low, row), item(matrix.high, row)
        matrix.base[row] = base = cursor - low * CELL_BLOCK
        emit = EMIT + item(query, row)
        entry = splat(np.int32(-CLIP if row else 0), LANES)
        before = nothing
        if low == 0:
            before = splat(np.int32(0), LANES)
        elif live_low < low <= live_high:
            before = load(ahead, (low - 1) * CELL_BLOCK, LANES)
        top = opened = near = delete = nothing
        for block in range(low, high):
            at, here = (first + block) * stride, block * CELL_BLOCK
            above = insert = nothing
            if live_low <= block < live_high:
                above, insert = load(ahead, here, LANES), load(ahead, here + LANES, LANES)
            match = maximum(window(before, above, 15), entry) + _row(scores, at, emit)
            before = above
            store(cells, base + here, match)
            store(cells, base + here + LANES, insert)
            top = maximum(top, match)

            # The best opening among the 4 states before each lane, then the 16, then all.
            deleted = item(profiles.deleted, first + block)
            old, opened = opened, match + (_row(scores, at, OPEN) - deleted)
            old_near = near
            near = maximum(
                maximum(window(old, opened, 15), window(old, opened, 14)),
                maximum(window(old, opened, 13), window(old, opened, 12)),
            )
            delete = maximum(
                maximum(maximum(delete, near), window(old_near, near, 12)),
                maximum(window(old_near, near, 8), window(old_near, near, 4)),
            )

            onward = maximum(match + _row(scores, at, MM), insert + _row(scores, at, IM))
            store(ahead, here, maximum(onward, delete + (_row(scores, at, CLOSE) + deleted)))
            inserting = maximum(match + _row(scores, at, MI), insert + _row(scores, at, II))
            store(ahead, here + LANES, inserting)
        live_low, live_high = low, high

        raw = largest(top)
        score = raw if row == len(query) - 1 else raw - CLIP
        if score > best:
            best, best_row, best_raw, best_state = score, row, raw, -1
        if low < high == blocks and item(cells, base + _cell(last)) > best:
            best, best_row, best_state = item(cells, base + _cell(last)), row, last
        if banded:
            cursor += (high - low) * CELL_BLOCK
        elif best_row == row:
            cursor = blocks * CELL_BLOCK - cursor

        steps = item(matrix.leap, row) if banded else 0
        if steps > 0:
            state = item(matrix.pin, row)
            value = item(cells, base + _cell(state))
            value += _matches(scores, first * LANES + state, query, row, steps)
            live_low, lane = divmod(state + steps - 1, LANES)
            live_high = live_low + 1
            store(
                ahead, live_low * CELL_BLOCK, where(load(STEPS, 0, LANES) == lane, value, nothing)
            )
            store(ahead, live_low * CELL_BLOCK + LANES, nothing)
        row += max(steps, 1)
    if best_row >= 0 and best_state < 0:
        best_state = matrix.low[best_row] * LANES if banded else 0
        while item(cells, matrix.base[best_row] + _cell(best_state)) != best_raw:
            best_state += 1
    return best, best_row, best_state


@subkernel
def best_ungapped(profiles: Profiles, model: int, query: NDArray[np.uint8], matrix: Matrix) -> int:
    """Return the best score of a stretch without gaps, up to 127 bits; far cheaper than `fill`."""
    scores, ahead = profiles.scores, matrix.ungapped
    blocks, stride = (profiles.length[model] + LANES - 1) // LANES, scores.shape[1] * LANES
    top = zero = splat(np.int16(0), LANES)
    for block in range(blocks):
        store(ahead, block * LANES, zero)
    for code in query:
        at, before = profiles.first_block[model] * stride + (EMIT + code) * LANES, zero
        for block in range(blocks):
            above = load(ahead, block * LANES, LANES)
            emitted = load(scores, at + block * stride, LANES)
            match = maximum(saturating_add(window(before, above, 15), emitted), zero)
            store(ahead, block * LANES, match)
            top, before = maximum(top, match), above
    return largest(top)


@subkernel
def _cell(state: int) -> int:
    return state + (state & -LANES)


@subkernel
def _score(scores: NDArray[np.int16], kind: int, state: int) -> int:
    """Look up a state by its number among those of all models."""
    return item(scores, (state & -LANES) * scores.shape[1] + kind * LANES + (state & (LANES - 1)))


@subkernel
def _matches(
    scores: NDArray[np.int16], state: int, query: NDArray[np.uint8], row: int, steps: int
) -> int:
    """Score a run of matches from leaving one cell to entering another, `steps` further on."""
    total = _score(scores, MM, state)
    for step in range(1, steps):
        total += _score(scores, EMIT + item(query, row + step), state + step)
        total += _score(scores, MM, state + step)
    return total


@subkernel
def trace(
    profiles: Profiles,
    model: int,
    query: NDArray[np.uint8],
    matrix: Matrix,
    row: int,
    state: int,
    path: NDArray[np.int32],
) -> tuple[int, int, bool]:
    """Write each residue's column, or -1, to `path`.

    Return the score of the path's best stretch, its first row, and whether the band may have
    hemmed it in.
    """
    scores, cells, deleted = profiles.scores, matrix.cells, profiles.deleted
    origin, last = profiles.first_block[model] * LANES, profiles.length[model] - 1
    for position in range(len(query)):
        path[position] = -1
    cramped = row < len(query) - 1 and state < last
    inserting = False
    value = peak = np.int64(item(cells, matrix.base[row] + _cell(state)))
    stretch = 0
    while True:
        low, high = item(matrix.low, row) * LANES, item(matrix.high, row) * LANES
        cramped |= ((low > 0) & (state < low + 2)) | ((high <= last) & (state >= high - 2))
        peak = max(peak, value)
        if not inserting:
            path[np.uint64(row)] = item(profiles.columns, origin + state)
            value -= _score(scores, EMIT + item(query, row), origin + state)
            stretch = max(stretch, peak - value)
            if row == 0 or state == 0:
                return stretch, row, cramped
            if value == -CLIP:
                return stretch, row, True
            steps = np.int64(0) - item(matrix.leap, row)
            if steps > 0:
                row, state = row - steps, state - steps
                for step in range(1, steps):
                    path[np.uint64(row + step)] = item(profiles.columns, origin + state + step)
                value = np.int64(item(cells, item(matrix.base, row) + _cell(state)))
                continue
            state -= 1
        row -= 1
        base, at = item(matrix.base, row), origin + state
        match, insert = item(cells, base + _cell(state)), item(cells, base + _cell(state) + LANES)
        if value == match + _score(scores, MI if inserting else MM, at):
            value, inserting = match, False
        elif inserting or value == insert + _score(scores, IM, at):
            value, inserting = insert, True
        else:
            opened = value - _score(scores, CLOSE, at) - item(deleted, at // LANES)
            while True:
                state, at = state - 1, at - 1
                value = item(cells, base + _cell(state))
                if value + _score(scores, OPEN, at) - item(deleted, at // LANES) == opened:
                    break
