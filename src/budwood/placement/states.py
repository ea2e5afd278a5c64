"""The posterior of each state at each point, kept as changes from what is usual in its block.

A probability is one byte, and four of them are a word. Neighbours agree in most columns, so the
size follows the number of substitutions on the tree, not points times columns.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.placement.dealing import Dealer
from budwood.placement.segments import BLOCK, Segments

STRETCH = 128  # Columns whose changes are looked up together.
_TOLERANCE = 3  # A byte this close to the usual one is no change.

# The bytes are on a softened logit scale, which is finest near 0 and near 1.
_NEAR_ZERO, _NEAR_ONE = 3e-4, 0.03
_LOWEST = float(np.log(_NEAR_ZERO / (1 + _NEAR_ONE)))
_STEP = float(np.log((1 + _NEAR_ZERO) / _NEAR_ONE) - _LOWEST) / 255
_ODDS = np.exp(_LOWEST + _STEP * np.arange(256))
PROBABILITY = np.abs((_ODDS * (1 + _NEAR_ONE) - _NEAR_ZERO) / (1 + _ODDS)).astype(np.float32)
MOST_DOUBT = 50  # A byte this far below 255 stands for a probability of 0.8.
_POWERS = np.arange(MOST_DOUBT + 1.0)[:, None] ** np.arange(1, 4)
_FIT = np.linalg.lstsq(_POWERS, 1 - PROBABILITY[::-1][: MOST_DOUBT + 1])[0]
_CUBIC = tuple(_FIT.astype(np.float32).tolist())  # Rounded, so that it is the same on any machine.


class States(NamedTuple):
    usual: NDArray[np.uint32]  # (block, word, column)
    starts: NDArray[np.int64]  # The first change of each (point, stretch), and one past the last.
    changes: NDArray[np.uint8]  # (change, 1 + states): a column of the stretch, then its bytes.


class StateGatherer:
    """Takes slabs of columns from any thread."""

    def __init__(self, segments: Segments, words: int, width: int) -> None:
        self._starts = segments.block_starts
        self._usual = simd.aligned_zeros((len(self._starts) - 1, words, width), np.uint32)
        self._counts = np.zeros((width // LANES, len(segments.edge)), np.uint8)
        self._changes = Dealer(len(segments.edge))

    def add(self, first: int, slab: NDArray[np.float32], plain: NDArray[np.bool_]) -> None:
        """Where `plain` (block, 16) is set, all points of the block get its usual words."""
        counts = self._counts[first // LANES]
        changes = _list_changes(slab, first, self._starts, plain, self._usual, counts)
        self._changes.add(first // LANES, changes, counts)

    def finish(self) -> States:
        slabs, points = self._counts.shape
        stretches = np.split(self._counts, range(STRETCH // LANES, slabs, STRETCH // LANES))
        starts = np.zeros(points * len(stretches) + 1, np.int64)
        for at, counts in enumerate(stretches):
            starts[1 + at :: len(stretches)] = counts.sum(axis=0, dtype=np.uint8)
        np.cumsum(starts, out=starts)
        changes = np.empty((starts[-1], 1 + 4 * self._usual.shape[1]), np.uint8)
        self._changes.deal(self._counts, starts[: -1 : len(stretches)].copy(), changes)
        return States(self._usual, starts, changes)


@subkernel
def chance_of_others(doubt: Any) -> Any:
    """Return one minus the probability whose byte is `255 - doubt`, for up to `MOST_DOUBT`."""
    level = simd.convert(simd.reinterpret(doubt, np.int32), np.float32)
    return level * (_CUBIC[0] + level * (_CUBIC[1] + level * _CUBIC[2]))


@subkernel
def _to_words(slab: NDArray[np.float32], word: int) -> Any:
    packed = simd.splat(np.int32(0), LANES)
    for byte in range(4):
        chance = simd.minimum(simd.load(slab, (4 * word + byte) * LANES, LANES), 1.0)
        logit = simd.log((chance + _NEAR_ZERO) / (1.0 + _NEAR_ONE - chance))
        packed |= simd.convert((logit - _LOWEST) * (1 / _STEP) + 0.5, np.int32) << 8 * byte
    return simd.reinterpret(packed, np.uint32)


@subkernel
def _differs(tile: NDArray[np.uint32], one: int, other: int) -> Any:
    words = tile.shape[1]
    excess = simd.splat(np.uint32(0), LANES)
    for word in range(words):
        a = simd.reinterpret(simd.load(tile, (one * words + word) * LANES, LANES), np.uint8)
        b = simd.reinterpret(simd.load(tile, (other * words + word) * LANES, LANES), np.uint8)
        apart = simd.maximum(a, b) - simd.minimum(a, b)
        excess |= simd.reinterpret(simd.maximum(apart, _TOLERANCE) - _TOLERANCE, np.uint32)
    return excess > 0


@subkernel
def _elect(tile: NDArray[np.uint32], points: int) -> None:
    """Put each column's commonest words in the tile's last row, by Boyer and Moore's vote."""
    words, lead = tile.shape[1], simd.splat(np.int32(0), LANES)
    for point in range(points):
        for word in range(words):
            own = simd.load(tile, (point * words + word) * LANES, LANES)
            at = (BLOCK * words + word) * LANES
            simd.store(tile, at, simd.where(lead == 0, own, simd.load(tile, at, LANES)))
        lead = simd.where(_differs(tile, point, np.int64(BLOCK)), lead - 1, lead + 1)


@kernel
def _list_changes(
    slab: NDArray[np.float32],
    first: int,
    block_starts: NDArray[np.int64],
    plain: NDArray[np.bool_],
    usual: NDArray[np.uint32],
    counts: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    blocks, words, width = usual.shape
    tile = np.zeros((BLOCK + 1, words, LANES), np.uint32)
    changes, count = np.empty((len(slab) * LANES, 1 + 4 * words), np.uint8), 0
    for block in range(blocks):
        start, points = block_starts[block], block_starts[block + 1] - block_starts[block]
        for at in range(points * words):
            simd.store(tile, at * LANES, _to_words(slab, start * words + at))
        _elect(tile, points)
        for word in range(words):
            elected = simd.load(tile, (BLOCK * words + word) * LANES, LANES)
            simd.store(usual, (block * words + word) * width + first, elected)
        kept = 0
        for lane in range(LANES):
            kept |= (not plain[block, lane]) << lane
        for point in range(points):
            lanes = simd.bits(_differs(tile, point, np.int64(BLOCK))) & kept
            while lanes:
                lane = simd.lowest_bit(lanes)
                lanes &= lanes - 1
                changes[count, 0] = first % STRETCH + lane
                for word in range(words):
                    held = simd.reinterpret(simd.splat(tile[point, word, lane], 1), np.uint8)
                    simd.store(changes, count * (1 + 4 * words) + 1 + 4 * word, held)
                count += 1
                counts[start + point] += 1
    return changes[:count]
