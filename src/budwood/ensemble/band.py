"""Align along anchors, in a band that widens until it no longer matters."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import subkernel
from budwood.core.simd import LANES, item, load, maximum, minimum, prefetch, store
from budwood.ensemble.viterbi import CELL_BLOCK, IMPOSSIBLE, STEPS, Matrix, Profiles, fill, trace

MARGIN = 6  # States on each side of an anchor, at first.
MAX_REACH = 150  # The widest margin tried for a clipped end that has gained nothing so far.
SHORTEST_LEAP = 6
LOOSE_END = 3  # Residues at the end of a run of k-mers that may match by chance, past a gap.


@subkernel
def _lay_band(
    anchors: NDArray[np.int64], count: int, rows: int, states: int, margin: int, matrix: Matrix
) -> bool:
    """Cover the anchors, with more room far from them; return whether a wider band is possible."""
    blocks = (states + LANES - 1) // LANES
    for gap in range(count + 1):
        left, right = max(gap - 1, 0), min(gap, count - 1)
        left_row, left_state = anchors[left, 0], anchors[left, 1]
        right_row, right_state = anchors[right, 0], anchors[right, 1]
        for row in range(left_row if gap else 0, right_row if gap < count else rows, LANES):
            since = load(STEPS, 0, LANES) + (row - left_row)
            until = (right_row - row) - load(STEPS, 0, LANES)
            from_left, from_right = left_state + since, right_state - until
            if gap == 0:  # Outwards, states that most sequences skip add to the drift.
                low, high = from_right - (until >> 1), from_right + (until >> 2)
            elif gap == count:
                low, high = from_left - (since >> 2), from_left + (since >> 1)
            else:
                slack = minimum(since, until) >> 3
                low = maximum(minimum(from_left, from_right) - slack, left_state)
                high = minimum(maximum(from_left, from_right) + slack, right_state)
            low = minimum(maximum((low - margin) >> 4, 0), blocks)
            store(matrix.low, row, low)
            store(matrix.high, row, minimum(maximum(((high + margin) >> 4) + 1, low), blocks))
    used = live = 0
    for row in range(rows):
        width = item(matrix.high, row) - item(matrix.low, row)
        used, live = used + width, live + (width > 0)
        matrix.leap[row] = 0
    room = len(matrix.cells) // CELL_BLOCK
    if used > room:
        for row in range(rows):
            excess = max(matrix.high[row] - matrix.low[row] - room // live, 0)
            matrix.low[row] += excess // 2
            matrix.high[row] -= excess - excess // 2
    return used < min(room, rows * blocks)


@subkernel
def _lay_leaps(anchors: NDArray[np.int64], count: int, matrix: Matrix) -> None:
    for run in range(0, count, 2):
        row, state = anchors[run, 0], anchors[run, 1]
        steps = anchors[run + 1, 0] - LOOSE_END - row
        if steps >= SHORTEST_LEAP:
            matrix.leap[row], matrix.leap[row + steps], matrix.pin[row] = steps, -steps, state


@subkernel
def align_along(
    profiles: Profiles,
    model: int,
    query: NDArray[np.uint8],
    anchors: NDArray[np.int64],
    count: int,
    goal: int,
    matrix: Matrix,
    path: NDArray[np.int32],
    in_runs: bool = False,
) -> tuple[int, int]:
    """Align near `count` rising (row, state) anchors; return the score and its best stretch.

    `goal` is the full matrix's score if that is known, else IMPOSSIBLE. With `in_runs`, each pair
    of anchors spans a run of shared k-mers, which the first band takes as matches.
    """
    states, stride = profiles.length[model], profiles.scores.shape[1] * LANES
    first = profiles.first_block[model] + max(anchors[0, 1] - anchors[0, 0] - MARGIN, 0) // LANES
    for block in range(first, first + min(len(query) // LANES + 3, 32)):
        prefetch(profiles.columns, block * LANES)
        for at in range(0, stride, 2 * LANES):
            prefetch(profiles.scores, block * stride + at)
    margin, previous = np.int64(MARGIN), IMPOSSIBLE
    while True:
        can_widen = _lay_band(anchors, count, len(query), states, margin, matrix)
        if in_runs and can_widen and margin == MARGIN:
            _lay_leaps(anchors, count, matrix)
        score, row, state = fill(profiles, model, query, matrix, np.bool_(True))
        stretch, start, cramped = trace(profiles, model, query, matrix, row, state, path)
        settled = score >= goal
        if goal == IMPOSSIBLE:
            # A long clipped end may belong beyond a gap about as long.
            clipped = max(len(query) - 1 - row, start)
            settled = not cramped or (score <= previous and margin >= min(clipped, MAX_REACH))
        if settled or not can_widen:
            return score, stretch
        margin, previous = 4 * margin + 16, score


@subkernel
def follow(
    profiles: Profiles, model: int, path: NDArray[np.int32], anchors: NDArray[np.int64]
) -> int:
    """Turn the columns found with another model into anchors on this one; return their number."""
    origin, last = profiles.first_block[model] * LANES, profiles.length[model] - 1
    count = state = 0
    for row in range(len(path)):
        if path[row] >= 0 and (count == 0 or row >= anchors[count - 1, 0] + 16):
            while state < last and item(profiles.columns, origin + state) < path[row]:
                state += 1
            anchors[count, 0], anchors[count, 1] = row, state
            count += 1
    return count


@subkernel
def agrees(
    profiles: Profiles, model: int, path: NDArray[np.int32], anchors: NDArray[np.int64], count: int
) -> bool:
    """Tell whether a path, found with any model, runs through all the anchors on this one."""
    origin = profiles.first_block[model] * LANES
    for index in range(count):
        if path[anchors[index, 0]] != profiles.columns[origin + anchors[index, 1]]:
            return False
    return True
