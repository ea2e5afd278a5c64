"""Count the residue pairs and the columns that two alignments of the same sequences share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.msa.alignment import Msa


@dataclass(frozen=True, slots=True)
class Agreement:
    """A pair is two residues in one column. A column counts if it holds a pair."""

    reference_pairs: int
    test_pairs: int
    shared_pairs: int
    reference_columns: int
    identical_columns: int

    @property
    def missed(self) -> float:
        """The share of the reference's pairs that the test lacks (SPFN)."""
        return (self.reference_pairs - self.shared_pairs) / max(self.reference_pairs, 1)

    @property
    def false(self) -> float:
        """The share of the test's pairs that the reference lacks (SPFP)."""
        return (self.test_pairs - self.shared_pairs) / max(self.test_pairs, 1)

    @property
    def error(self) -> float:
        return (self.missed + self.false) / 2

    @property
    def identical(self) -> float:
        """The share of the reference's columns that the test has, no more and no less (TC)."""
        return self.identical_columns / self.reference_columns if self.reference_columns else 1.0


def compare(reference: Msa, test: Msa, scored: NDArray[np.bool_] | None = None) -> Agreement:
    """Take alignments of one batch. Residues that are not `scored` are left out of both."""
    ours, theirs = reference.columns, test.columns
    if scored is not None:
        ours, theirs = ours[scored], theirs[scored]
    sizes = np.bincount(ours, minlength=reference.width)
    test_sizes = np.bincount(theirs, minlength=test.width)
    shared, identical = _count_shared(ours, theirs, offsets_of(sizes), test_sizes)
    return Agreement(_pairs(sizes), _pairs(test_sizes), shared, int((sizes > 1).sum()), identical)


def _pairs(sizes: NDArray[np.int64]) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


@kernel
def _count_shared(
    ours: NDArray[np.int32],
    theirs: NDArray[np.int32],
    starts: NDArray[np.int64],
    test_sizes: NDArray[np.int64],
) -> tuple[int, int]:
    """Group the residues by reference column, then count each group's test columns."""
    grouped, filled = np.empty(len(ours), np.int32), np.zeros(len(starts), np.int64)
    for residue in range(len(ours)):
        grouped[starts[ours[residue]] + filled[ours[residue]]] = theirs[residue]
        filled[ours[residue]] += 1
    seen = np.zeros(len(test_sizes), np.int64)
    shared = identical = 0
    for column in range(len(starts) - 1):
        start, stop = starts[column], starts[column + 1]
        for at in range(start, stop):
            shared += seen[grouped[at]]
            seen[grouped[at]] += 1
        if stop - start > 1:
            identical += seen[grouped[start]] == test_sizes[grouped[start]] == stop - start
        for at in range(start, stop):
            seen[grouped[at]] = 0
    return shared, identical
