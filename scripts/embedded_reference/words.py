"""Records are compared by the words that they share, so that nothing needs aligning."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA

LENGTH = 12
Words = NDArray[np.int32]
AMBIGUOUS = 4**LENGTH  # Stands for every word with an ambiguity code.


def words_of(sequence: str) -> Words:
    """Return the word that starts at each position."""
    codes = DNA.encode(np.frombuffer(sequence.encode(), np.uint8)).astype(np.int64)
    codes[codes >= DNA.size] = AMBIGUOUS
    words = np.convolve(codes, 4 ** np.arange(LENGTH), "valid")
    return np.minimum(words, AMBIGUOUS).astype(np.int32)


def distance(words: Words, other: Words) -> float:
    """Estimate the share of differing bases, where the shorter record lies."""
    own, others = (np.unique(each[each != AMBIGUOUS]) for each in (words, other))
    shared = len(np.intersect1d(own, others, assume_unique=True))
    return 1 - (shared / max(min(len(own), len(others)), 1)) ** (1 / LENGTH)
