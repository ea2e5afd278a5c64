"""Viterbi alignment to one profile HMM, inside a band.

The alignment is local in the model. The query may be clipped, free of charge where it overhangs
the model and for `CLIP` elsewhere, so that an adapter is cut off but a mismatched end is not.
Scores are integers, which lets the traceback retrace the sums exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES, item, largest, load, maximum, splat, store, window

BIT = 256  # Score units.
IMPOSSIBLE = -(1 << 29)
CLIP = 10 * BIT

# The rows of a block of LANES states. Each transition leaves its state. With C[k] the sum of the
# D->D scores before state k, OPEN is M->D minus C[k + 1] and CLOSE is D->M plus C[k]: the best
# deletion is then a running maximum. Emissions follow, by residue, and last a neutral row.
MM, MI, IM, II, OPEN, CLOSE, EMIT = range(7)


class Profiles(NamedTuple):
    """Plan 7 profiles end to end, each padded to whole blocks."""

    scores: NDArray[np.int32]  # (block, row, lane)
    columns: NDArray[np.int32]  # The alignment column of each state, LANES to a block.
    first_block: NDArray[np.int64]  # By model.
    length: NDArray[np.int64]  # Match states, by model.


class Matrix(NamedTuple):
    """Working memory. Row i covers the blocks from `band[i, 0]` up to `band[i, 1]`."""

    band: NDArray[np.int64]  # The third item is where block 0 of the row would be in `cells`.
    cells: NDArray[np.int32]  # For each block of each row: match scores, then insert scores.
    ahead: NDArray[np.int32]  # For each block: scores on the way to the next match, and insert.


def new_matrix(rows: int, states: int, max_blocks: int = 1 << 19) -> Matrix:
    blocks = -(-states // LANES)
    held = max(min(rows * blocks, max_blocks), 4 * rows, 2 * blocks)
    cells = np.empty((held + 1) * 2 * LANES, np.int32)
    start = -cells.ctypes.data % 64 // 4
    cells = cells[start : start + held * 2 * LANES]
    return Matrix(np.empty((rows, 3), np.int64), cells, np.empty(blocks * 2 * LANES, np.int32))


@kernel
def fill(
    profiles: Profiles, model: int, query: NDArray[np.uint8], matrix: Matrix, traced: bool
) -> tuple[int, int, int]:
    """Return the best score, and the row and state at which its path ends.

    Unless `traced`, only the best row is kept, so the band may be of any size.
    """
    scores, (band, cells, ahead) = profiles.scores, matrix
    stride = scores.shape[1] * LANES
    origin = profiles.first_block[model] * stride
    last = profiles.length[model] - 1
    spare = (last // LANES + 1) * 2 * LANES
    nothing = splat(np.int32(IMPOSSIBLE), LANES)
    best, best_row, best_raw, best_state = IMPOSSIBLE, -1, 0, -1
    cursor = live_low = live_high = 0
    for row in range(len(query)):
        low, high = item(band, 3 * row), item(band, 3 * row + 1)
        band[row, 2] = base = cursor - low * 2 * LANES
        emit = (EMIT + item(query, row)) * LANES
        entry = splat(np.int32(-CLIP if row else 0), LANES)
        before = nothing
        if low == 0:
            before = splat(np.int32(0), LANES)
        elif live_low < low <= live_high:
            before = load(ahead, (low - 1) * 2 * LANES, LANES)
        top = opened = nothing
        for block in range(low, high):
            at, here = origin + block * stride, block * 2 * LANES
            above = insert = nothing
            if live_low <= block < live_high:
                above, insert = load(ahead, here, LANES), load(ahead, here + LANES, LANES)
            match = maximum(window(before, above, 15), entry) + load(scores, at + emit, LANES)
            before = above
            store(cells, base + here, match)
            store(cells, base + here + LANES, insert)
            top = maximum(top, match)

            run = match + load(scores, at + OPEN * LANES, LANES)
            run = maximum(run, window(nothing, run, 15))
            run = maximum(run, window(nothing, run, 14))
            run = maximum(run, window(nothing, run, 12))
            run = maximum(run, window(nothing, run, 8))
            delete = maximum(window(nothing, run, 15), opened)
            opened = maximum(opened, run[15])

            onward = maximum(
                match + load(scores, at + MM * LANES, LANES),
                insert + load(scores, at + IM * LANES, LANES),
            )
            store(ahead, here, maximum(onward, delete + load(scores, at + CLOSE * LANES, LANES)))
            inserting = maximum(
                match + load(scores, at + MI * LANES, LANES),
                insert + load(scores, at + II * LANES, LANES),
            )
            store(ahead, here + LANES, inserting)
        live_low, live_high = low, high

        raw = np.int64(largest(top))
        score = raw if row == len(query) - 1 else raw - CLIP
        if score > best:
            best, best_row, best_raw, best_state = score, row, raw, -1
        if low <= last // LANES < high and item(cells, base + _cell(last)) > best:
            best, best_row, best_state = item(cells, base + _cell(last)), row, last
        if traced:
            cursor += (high - low) * 2 * LANES
        elif best_row == row:
            cursor = spare - cursor
    if best_row >= 0 and best_state < 0:
        best_state = band[best_row, 0] * LANES
        while item(cells, band[best_row, 2] + _cell(best_state)) != best_raw:
            best_state += 1
    return best, best_row, best_state


@subkernel
def _cell(state: int) -> int:
    return state + (state & -LANES)


@subkernel
def _score(scores: NDArray[np.int32], first_block: int, kind: int, state: int) -> int:
    return item(scores, ((first_block + state // LANES) * scores.shape[1] + kind) * 16 + state % 16)


@subkernel
def trace(
    profiles: Profiles,
    model: int,
    query: NDArray[np.uint8],
    matrix: Matrix,
    row: int,
    state: int,
    path: NDArray[np.int32],
) -> tuple[int, bool]:
    """Write each residue's column, or -1, to `path`.

    Return the score of the path's best stretch, and whether the band may have hemmed it in.
    """
    scores, (band, cells, _) = profiles.scores, matrix
    first, last = profiles.first_block[model], profiles.length[model] - 1
    for position in range(len(query)):
        path[position] = -1
    cramped = row < len(query) - 1 and state < last
    inserting = False
    value = peak = np.int64(item(cells, band[row, 2] + _cell(state)))
    stretch = 0
    while True:
        low, high = item(band, 3 * row) * LANES, item(band, 3 * row + 1) * LANES
        cramped |= (low > 0 and state < low + 2) | (high <= last and state >= high - 2)
        peak = max(peak, value)
        if not inserting:
            path[row] = item(profiles.columns, first * LANES + state)
            value -= _score(scores, first, EMIT + item(query, row), state)
            stretch = max(stretch, peak - value)
            if row == 0 or state == 0:
                return stretch, cramped
            if value == -CLIP:
                return stretch, True
            state -= 1
        row -= 1
        base = item(band, 3 * row + 2)
        match, insert = item(cells, base + _cell(state)), item(cells, base + _cell(state) + LANES)
        if value == match + _score(scores, first, MI if inserting else MM, state):
            value, inserting = match, False
        elif inserting or value == insert + _score(scores, first, IM, state):
            value, inserting = insert, True
        else:
            opened = value - _score(scores, first, CLOSE, state)
            while True:
                state -= 1
                value = item(cells, base + _cell(state))
                if value + _score(scores, first, OPEN, state) == opened:
                    break
