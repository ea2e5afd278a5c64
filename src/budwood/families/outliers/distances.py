"""Each sequence's mean distance from the others: in edits, or in gaps as in OD-seq."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, N_CODES, Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.workers import ordered_map
from budwood.families.outliers.scoring import flipped
from budwood.families.outliers.verdict import MIN_SEQUENCES

_LARGEST_SAMPLE = 100  # Keeps the time linear.
_GAP_OPEN = 3  # A difference that carries on from the column before costs 1.


def mean_edit_distances(
    sequences: Batch, alphabet: Alphabet, share: float, threads: int
) -> NDArray[np.float64]:
    """Compare all with the first few, on the nearer strand. The order must be random."""
    count = len(sequences)
    size = min(max(round(share * count), MIN_SEQUENCES), _LARGEST_SAMPLE, count)
    strands = [sequences, flipped(sequences, np.arange(count))] if alphabet is DNA else [sequences]

    def measure(row: int) -> NDArray[np.int64]:
        return np.min([edit_distances(sequences[row], it.data, it.offsets) for it in strands], 0)

    total = sum(ordered_map(measure, range(size), threads), np.zeros(count))
    return total / np.maximum(size - (np.arange(count) < size), 1)


@kernel
def edit_distances(
    pattern: NDArray[np.uint8], data: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Levenshtein distances of whole sequences, by Myers's bit vectors in words of 64."""
    words = (len(pattern) + 63) // 64
    matches = np.zeros((N_CODES, words), np.int64)
    for at in range(len(pattern)):
        matches[pattern[at], at >> 6] |= 1 << (at & 63)
    rises, falls = np.empty(words, np.int64), np.empty(words, np.int64)
    distances = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(distances)):
        for word in range(words):
            rises[word], falls[word] = -1, 0
        distances[row] = len(pattern)
        for at in range(offsets[row], offsets[row + 1]):
            gained, lost = 1, 0  # Along the top edge of the word.
            for word in range(words):
                equal, up = matches[data[at], word] | lost, rises[word]
                carried = np.int64(np.uint64(equal & up) + np.uint64(up))
                diagonal = (carried ^ up) | equal | falls[word]
                gains, losses = falls[word] | ~(diagonal | up), up & diagonal
                shifted = gains << 1 | gained
                rises[word] = losses << 1 | lost | ~(diagonal | shifted)
                falls[word] = shifted & diagonal
                last = 63 if word < words - 1 else (len(pattern) - 1) & 63
                gained, lost = gains >> last & 1, losses >> last & 1
            distances[row] += gained - lost
    return distances


def mean_gap_distances(gaps: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Count the columns in which only one row of a pair has a gap, with a cost for opening.

    Rows with the same gaps in a column and the one before cost the same there, so the mean over
    all pairs takes linear time.
    """
    pattern = gaps.astype(np.uint8)
    pattern[:, 1:] += 2 * pattern[:, :-1]
    holders = [np.count_nonzero(pattern == kind, axis=0) for kind in range(4)]
    total = np.zeros(len(gaps))
    for kind in range(4):
        costs = holders[kind ^ 3] + _GAP_OPEN * holders[kind ^ 1]
        total += np.einsum("rc,c->r", pattern == kind, costs)
    return total / max(len(gaps) - 1, 1)
