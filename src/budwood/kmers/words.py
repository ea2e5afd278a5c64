"""Words of up to 32 bases in one integer, two bits a base, the first base highest."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import subkernel

LONGEST = 32
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Odd, so a product with it can be undone.
UNSCRAMBLE = np.uint64(pow(int(SCRAMBLE), -1, 1 << 64))
TWO, THREE, HALF = np.uint64(2), np.uint64(3), np.uint64(32)
ALL = np.uint64(2**64 - 1)
_SWAPS = tuple(
    (np.uint64(width), np.uint64((2**64 - 1) // (2**width + 1))) for width in (2, 4, 8, 16, 32)
)


def spell_words(words: NDArray[np.uint64], length: int) -> NDArray[np.uint8]:
    """Return a row of codes for the last `length` bases of each word."""
    codes = np.empty((len(words), length), np.uint8)
    for place in range(length):
        codes[:, -1 - place] = words >> np.uint64(2 * place) & THREE
    return codes


@subkernel
def mask_of(length: int) -> np.uint64:
    return ALL >> np.uint64(64 - 2 * length)


@subkernel
def roll(
    forward: np.uint64, reverse: np.uint64, code: int, length: int
) -> tuple[np.uint64, np.uint64]:
    """Move a word and its reverse complement on by one base."""
    base = np.uint64(code) & THREE
    return (
        (forward << TWO | base) & mask_of(length),
        reverse >> TWO | (base ^ THREE) << np.uint64(2 * length - 2),
    )


@subkernel
def reverse_complement(word: np.uint64, length: int) -> np.uint64:
    word = ~word
    for width, low in _SWAPS:
        word = (word >> width & low) | (word & low) << width
    return word >> np.uint64(64 - 2 * length)


@subkernel
def slot_of(word: np.uint64, slots: int) -> int:
    """Hash a word into a table of fewer than 2**32 slots."""
    return np.int64((word * SCRAMBLE >> HALF) * np.uint64(slots) >> HALF)  # type: ignore[return-value]
