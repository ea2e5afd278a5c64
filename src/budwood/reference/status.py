"""Why a query is not placed."""

import numpy as np
from numpy.typing import NDArray

STATUSES = ("placed", "empty", "too_short", "too_long", "wrong_alphabet", "off_target")
PLACED, EMPTY, TOO_SHORT, TOO_LONG, WRONG_ALPHABET, OFF_TARGET = range(len(STATUSES))
LONGEST_QUERY = 100_000
SHORT = {"nucleotide": 50, "protein": 17}  # Below this, no match says little about the source.


def judge_letters(known: NDArray[np.int64], invalid: NDArray[np.int64]) -> NDArray[np.uint8]:
    """A stray character counts as an unknown residue; many mean another alphabet."""
    status = np.where(known > 0, PLACED, EMPTY).astype(np.uint8)
    status[10 * invalid > known] = WRONG_ALPHABET
    return status
