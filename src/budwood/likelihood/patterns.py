"""An alignment's distinct columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN


class Patterns(NamedTuple):
    codes: NDArray[np.uint8]  # (rows, patterns)
    counts: NDArray[np.float64]  # How many columns each stands for.

    def in_order(self, order: NDArray[np.int64]) -> "Patterns":
        return Patterns(self.codes.take(order, axis=1), self.counts[order])

    def of_rows(self, rows: NDArray[np.int64]) -> "Patterns":
        return Patterns(self.codes[rows], self.counts)


def row_blocks(alignment: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """Cut into runs of rows, small enough to copy in a wider type."""
    return np.array_split(alignment, 1 + alignment.size // 2**18)


def find_patterns(alignment: NDArray[np.uint8]) -> Patterns:
    """Count equal columns once, and drop those that are all gaps or unknowns."""
    filled = np.flatnonzero(alignment.min(axis=0) < UNKNOWN)
    seen: dict[bytes, int] = {}
    firsts = [seen.setdefault(alignment[:, at].tobytes(), at) for at in filled.tolist()]
    columns, counts = np.unique(np.array(firsts, np.int64), return_counts=True)
    return Patterns(alignment.take(columns, axis=1), counts.astype(np.float64))
