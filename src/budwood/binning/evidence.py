"""What is known of pseudo-exons, or of groups of them, and how noisy it is."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel

MATES = 2.0  # Mates mostly fall together, so counts of reads vary twice as much as Poisson's.
PROFILE_NOISE = 0.1  # The coefficient of variation in one sample that no depth takes away.
DEPTH_NOISE = 0.15  # Likewise of the depth over all samples.


class Evidence(NamedTuple):
    """Every field adds up over the members of a group."""

    reads: NDArray[np.float64]  # By sample. A read counts by the share of it that lies here.
    kmers: NDArray[np.float64]
    bases: NDArray[np.float64]
    composition: NDArray[np.float64]

    def pooled(self, groups: NDArray[np.int64]) -> "Evidence":
        """Sum by group; -1 is in none."""
        return Evidence(*(sum_by(groups, field) for field in self))


class Ties(NamedTuple):
    """Read pairs and graph edges between two things, each two once."""

    one: NDArray[np.int64]
    other: NDArray[np.int64]
    weight: NDArray[np.float64]

    @classmethod
    def summed(cls, one: NDArray[Any], other: NDArray[Any], weight: NDArray[Any]) -> "Ties":
        """Add up repeats; drop the ties of a thing to itself or to -1."""
        kept = (one != other) & (one >= 0) & (other >= 0)
        one, other = one[kept].astype(np.int64), other[kept].astype(np.int64)
        both = np.minimum(one, other) << 32 | np.maximum(one, other)
        keys, places = np.unique(both, return_inverse=True)
        sums = np.bincount(places, weight[kept]).astype(np.float64)
        return cls(keys >> 32, keys & 0xFFFFFFFF, sums)

    @classmethod
    def joined(cls, parts: list["Ties"]) -> "Ties":
        return cls.summed(*map(np.concatenate, zip(*parts, strict=True)))

    def between(self, groups: NDArray[np.int64]) -> "Ties":
        return Ties.summed(groups[self.one], groups[self.other], self.weight)


def sum_by(groups: NDArray[np.int64], values: NDArray[Any]) -> NDArray[np.float64]:
    sums = np.zeros((groups.max(initial=-1) + 1, *values.shape[1:]))
    if len(sums):
        rows = np.ascontiguousarray(values, np.float64).reshape(len(values), -1)
        _add_rows(groups, rows, sums.reshape(len(sums), -1))
    return sums


def ranked(labels: NDArray[np.int64], weight: NDArray[Any]) -> NDArray[np.int64]:
    """Number the labels in use from 0, heaviest first; -1 stays."""
    used, places = np.unique(labels[labels >= 0], return_inverse=True)
    ranks = np.argsort(
        np.argsort(-np.bincount(places, weight[labels >= 0], len(used)), stable=True)
    )
    result = np.full(len(labels), -1)
    result[labels >= 0] = ranks[places]
    return result


@kernel
def _add_rows(
    groups: NDArray[np.int64], rows: NDArray[np.float64], sums: NDArray[np.float64]
) -> None:
    for row in range(len(rows)):
        if groups[row] >= 0:
            for column in range(rows.shape[1]):
                sums[groups[row], column] += rows[row, column]
