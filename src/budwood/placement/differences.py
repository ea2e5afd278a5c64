"""Compare the ends of a segment with a query's pivot, 16 columns at a time.

Most differences are slight: the query's letter is likely at all three points. Its likelihood then
hardly depends on the pendant length or on the other states, and needs no site-by-site work.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import subkernel
from budwood.core.simd import LANES
from budwood.placement.states import MOST_DOUBT, chance_of_others
from budwood.placement.window import PIVOT, Window, words_at

_STAYS = 0.85  # A letter less likely to last along the pendant edge does depend on its length.
NO_LETTER = 1 << 20


class Differences(NamedTuple):
    """All but `listed` are by column."""

    letter: NDArray[np.uint32]  # The query's, if it is likely at the pivot.
    stays: NDArray[np.float32]  # Its chance to last along the pivot's best pendant edge.
    pull: NDArray[np.float32]  # The share of the likelihood that is lost without the letter.
    pivot_loss: NDArray[np.float32]
    listed: NDArray[np.int32]  # The columns that need site-by-site work.


def new_differences(width: int) -> Differences:
    stays, pull, pivot_loss = simd.aligned_zeros((3, width), np.float32)
    letter = simd.aligned_zeros((width,), np.uint32)
    return Differences(letter, stays, pull, pivot_loss, np.empty(width, np.int32))


@subkernel
def weigh_pivot(slabs: int, window: Window, own: Differences) -> None:
    """Take `letter` and `stays` in the query's columns, and fill in the rest."""
    size = 4 * len(window.words)
    for slab in range(slabs):
        first = simd.item(window.slabs, slab)
        letter, stays = simd.load(own.letter, first, LANES), simd.load(own.stays, first, LANES)
        # A letter is gained as often as it is lost.
        pull = 1.0 - (1.0 / simd.maximum(stays, _STAYS) - 1.0) * (1.0 / (size - 1))
        doubt = simd.where(stays < _STAYS, 255, _doubt(np.int64(PIVOT), first, letter, window))
        simd.store(own.letter, first, simd.where(doubt <= MOST_DOUBT, letter, NO_LETTER))
        simd.store(own.pull, first, pull)
        simd.store(own.pivot_loss, first, _loss(doubt, pull))


@subkernel
def compare_ends(child: int, parent: int, slabs: int, window: Window, own: Differences) -> Any:
    """Return how many columns were listed, and the others' log-likelihood ratio at each end."""
    low = high = simd.splat(np.float32(0), LANES)
    count = 0
    for slab in range(slabs):
        first = simd.item(window.slabs, slab)
        difference = simd.splat(np.uint32(0), LANES)
        for word in range(len(window.words)):
            usual = words_at(window, np.int64(PIVOT), word, first)
            difference |= words_at(window, child, word, first) ^ usual
            difference |= words_at(window, parent, word, first) ^ usual
        letter, pull = simd.load(own.letter, first, LANES), simd.load(own.pull, first, LANES)
        below, above = _doubt(child, first, letter, window), _doubt(parent, first, letter, window)
        slight = simd.maximum(below, above) <= MOST_DOUBT
        loss = simd.load(own.pivot_loss, first, LANES)
        low = simd.where(slight, low + (loss - _loss(below, pull)), low)
        high = simd.where(slight, high + (loss - _loss(above, pull)), high)
        lanes = simd.bits(simd.where(slight, 0, difference) > 0) & simd.item(window.lanes, slab)
        while lanes:
            own.listed[np.uint64(count)] = first + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            count += 1
    return count, simd.total(low), simd.total(high)


@subkernel
def _doubt(slot: int, first: int, letter: Any, window: Window) -> Any:
    """Return how far below 255 the byte of each column's letter is; 255 for no letter."""
    packed = simd.splat(np.uint32(0), LANES)
    for word in range(len(window.words)):
        packed = simd.where(letter >> 2 == word, words_at(window, slot, word, first), packed)
    return (packed >> (letter << 3 & 31) & 255) ^ 255


@subkernel
def _loss(doubt: Any, pull: Any) -> Any:
    """Return minus the logarithm of a likelihood over what it is with a certain letter."""
    lost = chance_of_others(doubt) * pull
    return lost * (1.0 + 0.58 * lost)
