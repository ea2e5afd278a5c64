"""Align along anchors, in a band that widens until it no longer matters."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES, prefetch
from budwood.ensemble.viterbi import IMPOSSIBLE, Matrix, Profiles, fill, trace

MARGIN = 6  # States on each side of an anchor, at first.


@subkernel
def _lay_band(
    anchors: NDArray[np.int64], count: int, rows: int, states: int, margin: int, matrix: Matrix
) -> bool:
    """Cover the anchors, with more room far from them; return whether a wider band is possible."""
    band = matrix.band
    blocks = (states + LANES - 1) // LANES
    used = live = 0
    for gap in range(count + 1):
        left, right = max(gap - 1, 0), min(gap, count - 1)
        left_row, left_state = anchors[left, 0], anchors[left, 1]
        right_row, right_state = anchors[right, 0], anchors[right, 1]
        for row in range(left_row if gap else 0, right_row if gap < count else rows):
            since, until = row - left_row, right_row - row
            if gap == 0:  # Outwards, states that most sequences skip add to the drift.
                low = right_state - until - (until >> 1) - margin
                high = right_state - until + (until >> 2) + margin
            elif gap == count:
                low = left_state + since - (since >> 2) - margin
                high = left_state + since + (since >> 1) + margin
            else:
                slack = min(since, until) >> 3
                low = min(left_state + since, right_state - until) - slack
                high = max(left_state + since, right_state - until) + slack
                low, high = max(low, left_state) - margin, min(high, right_state) + margin
            low = min(max(low >> 4, 0), blocks)
            high = min(max((high >> 4) + 1, low), blocks)
            band[row, 0], band[row, 1] = low, high
            used += high - low
            live += high > low
    room = len(matrix.cells) // (2 * LANES)
    if used > room:
        for row in range(rows):
            excess = max(band[row, 1] - band[row, 0] - room // live, 0)
            band[row, 0] += excess // 2
            band[row, 1] -= excess - excess // 2
    return used < min(room, rows * blocks)


@kernel
def align_along(
    profiles: Profiles,
    model: int,
    query: NDArray[np.uint8],
    anchors: NDArray[np.int64],
    count: int,
    goal: int,
    matrix: Matrix,
    path: NDArray[np.int32],
) -> tuple[int, int]:
    """Align near `count` rising (row, state) anchors; return the score and its best stretch.

    `goal` is the full matrix's score if that is known, else IMPOSSIBLE.
    """
    states, first = profiles.length[model], profiles.first_block[model]
    start = first + max(anchors[0, 1] - anchors[0, 0] - MARGIN, 0) // LANES
    stop = first + min(anchors[count - 1, 1] + len(query) - anchors[count - 1, 0], states) // LANES
    for line in range(start * profiles.scores.shape[1], (stop + 1) * profiles.scores.shape[1]):
        prefetch(profiles.scores, line * LANES)
    margin, previous = np.int64(MARGIN), IMPOSSIBLE
    while True:
        can_widen = _lay_band(anchors, count, len(query), states, margin, matrix)
        score, row, state = fill(profiles, model, query, matrix, np.bool_(True))
        stretch, cramped = trace(profiles, model, query, matrix, row, state, path)
        settled = (score <= previous or not cramped) if goal == IMPOSSIBLE else score >= goal
        if settled or not can_widen:
            return score, stretch
        margin, previous = 4 * margin + 16, score


@subkernel
def scan(
    profiles: Profiles, model: int, query: NDArray[np.uint8], matrix: Matrix
) -> tuple[int, int, int]:
    """Return the full matrix's best score, and the row and state at which its path ends."""
    for row in range(len(query)):
        matrix.band[row, 0] = 0
        matrix.band[row, 1] = (profiles.length[model] + LANES - 1) // LANES
    return fill(profiles, model, query, matrix, np.bool_(False))


@subkernel
def follow(
    profiles: Profiles, model: int, path: NDArray[np.int32], rows: int, anchors: NDArray[np.int64]
) -> int:
    """Turn the columns found with another model into anchors on this one; return their number."""
    origin = profiles.first_block[model] * LANES
    count = state = 0
    for row in range(rows):
        if path[row] >= 0:
            while state < profiles.length[model] - 1:
                if profiles.columns[origin + state] >= path[row]:
                    break
                state += 1
            if count == 0 or row >= anchors[count - 1, 0] + 16:
                anchors[count, 0], anchors[count, 1] = row, state
                count += 1
    return count
