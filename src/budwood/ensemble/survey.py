"""Learn how a reference changes by comparing each row with the next in the tree's order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.jit import kernel

MAX_PAIRS = 2000  # Of rows, for the counts by column and by residue.
MIN_DISTANCE = 0.005


class Survey(NamedTuple):
    alignment: NDArray[np.uint8]
    spans: NDArray[np.int64]  # (row, 2): the columns from its first residue to past its last.
    distance: NDArray[np.float32]  # Each row's share of differences from its two neighbours.
    background: NDArray[np.float32]
    exchange: NDArray[np.float32]  # (from, to): what a residue becomes when it changes.
    rate: NDArray[np.float32]  # Of substitution, by column; about 1 on average.
    indels: NDArray[np.float64]  # Expected before each column, per unit of distance.


def survey(alignment: NDArray[np.uint8], letters: int) -> Survey:
    rows, width = alignment.shape
    spans, between = np.zeros((rows, 2), np.int64), np.zeros(rows + 1, np.float32)
    pairs, by_column = np.zeros((letters, letters)), np.zeros((3, width))
    _compare(alignment, 1 + rows // MAX_PAIRS, spans, between, pairs, by_column)
    between[0], between[-1] = between[1], between[-2]
    pairs += pairs.T
    # The added counts keep a tiny reference close to even frequencies and rates.
    background = (pairs.sum(1) + 50) / (pairs.sum() + 50 * letters)
    changes = (pairs + 10 * letters * np.outer(background, background)) * (1 - np.eye(letters))
    compared, changed, indels = by_column
    mean = (changed.sum() + 1) / (compared.sum() + 10)
    rate = ((changed + 1) / (compared * mean + 1)) ** 1.5  # Fast columns hide most changes.
    return Survey(
        alignment,
        spans,
        (between[:-1] + between[1:]) / 2 + np.float32(MIN_DISTANCE),
        background.astype(np.float32),
        (changes / changes.sum(1, keepdims=True)).astype(np.float32),
        rate.astype(np.float32),
        np.append(0, np.cumsum(indels)) / (compared.max() * mean + 1),
    )


@kernel
def _compare(
    alignment: NDArray[np.uint8],
    step: int,
    spans: NDArray[np.int64],
    between: NDArray[np.float32],
    pairs: NDArray[np.float64],
    by_column: NDArray[np.float64],
) -> None:
    """Fill `spans` and `between` from every row, and the counts from one row in `step`."""
    letters = len(pairs)
    for row in range(len(alignment)):
        start, stop = 0, alignment.shape[1]
        while start < stop and alignment[row, start] == GAP:
            start += 1
        while start < stop and alignment[row, stop - 1] == GAP:
            stop -= 1
        spans[row, 0], spans[row, 1] = start, stop
        if row == 0:
            continue
        start, stop = max(start, spans[row - 1, 0]), min(stop, spans[row - 1, 1])
        above, below = alignment[row - 1, start:stop], alignment[row, start:stop]
        compared = changed = 0
        for column in range(len(above)):
            known = (above[column] < letters) & (below[column] < letters)
            compared += known
            changed += known & (above[column] != below[column])
        between[row] = (changed + 0.1) / (compared + 1)
        if (row - 1) % step:
            continue
        was = 0
        for column in range(len(above)):
            a, b = above[column], below[column]
            if a != GAP or b != GAP:
                now = 1 if a == GAP else -1 if b == GAP else 0
                by_column[2, start + column] += 0.5 * (now != was)  # Either end of an indel.
                was = now
                if a < letters and b < letters:
                    pairs[a, b] += 1
                    by_column[0, start + column] += 1
                    by_column[1, start + column] += a != b


def weights(reference: Survey, rows: NDArray[np.int32]) -> NDArray[np.float32]:
    """Weigh rows by their distance from their neighbours, so that near copies count for little."""
    distance = reference.distance[rows]
    return np.minimum(distance / min(float(distance.mean()), 0.1), 1.5)


def spread(reference: Survey, rows: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """Pick up to `count` rows, evenly along the tree."""
    if len(rows) <= count:
        return rows
    along = np.cumsum(reference.distance[rows], dtype=np.float64)
    return np.unique(rows[np.searchsorted(along, (np.arange(count) + 0.5) * along[-1] / count)])
