"""The best stretch without gaps of every query on every one of many models.

Each byte of a vector serves a different model, so no lanes are shifted and a step of two
instructions covers 64 cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch, offsets_of
from budwood.core.simd import aligned_zeros, item, load, maximum, saturating_add, splat, store
from budwood.ensemble.viterbi import BIT, EMIT, Profiles

WIDTH = 64  # Models to a group.
STEP = 4  # States between a load and a store of the running scores.
UNITS = 3  # To a bit.
FLOOR = -128  # Stands for a score of 0, so that saturation starts a new stretch.


class Screen(NamedTuple):
    """Emission scores of groups of models of like length."""

    table: NDArray[np.int8]  # (state, code, lane); the last code is for beyond the query's ends.
    first_state: NDArray[np.int64]  # By group, and one more.
    lane: NDArray[np.int64]  # By model, counted through all groups.


def build_screen(profiles: Profiles, models: NDArray[np.int64]) -> Screen:
    lengths = profiles.length[models]
    order = np.argsort(-lengths, kind="stable")
    first_state = offsets_of(-(-lengths[order[::WIDTH]] // STEP) * STEP)
    codes = profiles.scores.shape[1] - EMIT
    table = aligned_zeros((first_state[-1], codes + 1, WIDTH), np.int8)
    table[:] = FLOOR
    for place, model in enumerate(models[order].tolist()):
        first, length = profiles.first_block[model], profiles.length[model]
        blocks = profiles.scores[first : first - (-length // profiles.scores.shape[2]), EMIT:]
        scores = blocks.transpose(0, 2, 1).reshape(-1, codes)[:length] * np.float32(UNITS / BIT)
        start = first_state[place // WIDTH]
        table[start : start + length, :codes, place % WIDTH] = np.rint(scores).clip(FLOOR, 127)
    return Screen(table, first_state, np.argsort(order))


def scan(screen: Screen, queries: Batch) -> NDArray[np.uint8]:
    """Return the scores (query, model) of queries given as codes, in `UNITS` and up to 255."""
    room = int(queries.lengths.max(initial=0)) + 2 * STEP
    best = np.empty((len(queries), (len(screen.first_state) - 1) * WIDTH), np.uint8)
    running = aligned_zeros((room, WIDTH), np.int8)
    codes = np.empty(room, np.int32)
    _scan(screen, queries.data, queries.offsets, codes, running, best.view(np.int8))
    return best.take(screen.lane, axis=1)


@kernel
def _scan(
    screen: Screen,
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    codes: NDArray[np.int32],
    running: NDArray[np.int8],
    best: NDArray[np.int8],
) -> None:
    table, beyond = screen.table, screen.table.shape[1] - 1
    stride, floor = table.shape[1] * WIDTH, splat(np.int8(FLOOR), WIDTH)
    for group in range(len(screen.first_state) - 1):  # Outermost, so that it stays in the cache.
        for query in range(len(offsets) - 1):
            start, length = offsets[query], offsets[query + 1] - offsets[query]
            for row in range(length + 2 * STEP):
                inside = STEP - 1 <= row < length + STEP - 1
                code = min(item(data, start + row - STEP + 1), beyond - 1) if inside else beyond
                codes[row] = code * WIDTH
                store(running, row * WIDTH, floor)
            top = other = floor
            for state in range(screen.first_state[group], screen.first_state[group + 1], STEP):
                at = state * stride
                second = third = fourth = beyond * WIDTH
                for row in range(length + STEP - 2, -1, -1):
                    first = np.int64(item(codes, row))
                    a = load(running, row * WIDTH, WIDTH)
                    a = saturating_add(a, load(table, at + first, WIDTH))
                    b = saturating_add(a, load(table, at + stride + second, WIDTH))
                    c = saturating_add(b, load(table, at + 2 * stride + third, WIDTH))
                    d = saturating_add(c, load(table, at + 3 * stride + fourth, WIDTH))
                    store(running, (row + STEP) * WIDTH, d)
                    top, other = maximum(top, maximum(a, b)), maximum(other, maximum(c, d))
                    second, third, fourth = first, second, third
            store(best, query * best.shape[1] + group * WIDTH, maximum(top, other) ^ FLOOR)
