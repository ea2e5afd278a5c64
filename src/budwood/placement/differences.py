"""Compare a point with a query's pivot, 16 columns at a time.

Most differences are slight: the query's letter is likely at both points. Its likelihood then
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
    letter: NDArray[np.uint32]  # By column: the query's, if it is likely at the pivot.
    stays: NDArray[np.float32]  # Its chance to last along the pivot's best pendant edge.
    pull: NDArray[np.float32]  # The share of the likelihood that is lost without the letter.
    pivot_loss: NDArray[np.float32]
    slight: NDArray[np.float32]  # (slot, column): the log-likelihood ratio of a slight difference.
    slight_sum: NDArray[np.float32]  # By slot.
    great: NDArray[np.uint16]  # (slot, slab of the window): a bit for each other difference.


def new_differences(slots: int, width: int) -> Differences:
    stays, pull, pivot_loss = simd.aligned_zeros((3, width), np.float32)
    return Differences(
        simd.aligned_zeros((width,), np.uint32),
        stays,
        pull,
        pivot_loss,
        simd.aligned_zeros((slots, width), np.float32),
        np.zeros(slots, np.float32),
        np.zeros((slots, width // LANES + 4), np.uint16),
    )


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
def compare(slot: int, slabs: int, window: Window, own: Differences) -> None:
    """Fill in the differences of the point in a slot of the window."""
    total, great = simd.splat(np.float32(0), LANES), own.great[slot]
    simd.store(great, slabs, simd.splat(np.uint16(0), 4))
    for slab in range(slabs):
        first = simd.item(window.slabs, slab)
        difference = simd.splat(np.uint32(0), LANES)
        for word in range(len(window.words)):
            usual = words_at(window, np.int64(PIVOT), word, first)
            difference |= words_at(window, slot, word, first) ^ usual
        doubt = _doubt(slot, first, simd.load(own.letter, first, LANES), window)
        ratio = simd.load(own.pivot_loss, first, LANES)
        ratio -= _loss(doubt, simd.load(own.pull, first, LANES))
        ratio = simd.where(doubt <= MOST_DOUBT, ratio, 0)
        simd.store(own.slight, slot * own.slight.shape[1] + first, ratio)
        total += ratio
        differs = simd.where(doubt <= MOST_DOUBT, 0, difference) > 0
        great[slab] = simd.bits(differs) & simd.item(window.lanes, slab)
    own.slight_sum[slot] = simd.total(total)


@subkernel
def great_bits(own: Differences, slot: int, slab: int) -> int:
    """Return the bits of four slabs."""
    four = simd.load(own.great, slot * own.great.shape[1] + slab, 4)
    return simd.reinterpret(four, np.int64)[0]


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
