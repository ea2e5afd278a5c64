"""Aligned queries as lists of (column, code)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, UNKNOWN
from budwood.core.jit import kernel
from budwood.core.sequences import gather


class AlignedReads(NamedTuple):
    """Reads as given, with each residue's column (-1 for none) and each read's strand."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    columns: NDArray[np.int32]
    strand: NDArray[np.int8]

    def take(self, reads: NDArray[np.integer]) -> "AlignedReads":
        positions, offsets = gather(self.offsets, reads)
        return AlignedReads(
            self.data[positions], offsets, self.columns[positions], self.strand[reads]
        )

    def sites(self) -> "Sites":
        return Sites(*_orient(self, COMPLEMENT))


class Sites(NamedTuple):
    """The residues that tell something: on the reference's strand, in rising columns."""

    columns: NDArray[np.int32]
    codes: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def from_rows(cls, rows: NDArray[np.uint8]) -> "Sites":
        """Take rows that are in the reference's columns already."""
        count, width = rows.shape
        positions = np.flatnonzero(rows < UNKNOWN)
        offsets = np.searchsorted(positions, np.arange(count + 1) * width)
        return cls((positions % width).astype(np.int32), rows.ravel()[positions], offsets)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, queries: NDArray[np.integer]) -> "Sites":
        positions, offsets = gather(self.offsets, queries)
        return Sites(self.columns[positions], self.codes[positions], offsets)

    def as_reads(self) -> AlignedReads:
        strand = np.ones(len(self.offsets) - 1, np.int8)
        return AlignedReads(self.codes, self.offsets, self.columns, strand)

    def merge(self, mates: "Sites") -> "Sites":
        """Join each query with its mate; a column on which they disagree is left out."""
        return Sites(*_merge(self, mates))


_Arrays = tuple[NDArray[np.int32], NDArray[np.uint8], NDArray[np.int64]]


@kernel
def _orient(reads: AlignedReads, complement: NDArray[np.uint8]) -> _Arrays:
    data, offsets, aligned, strand = reads
    columns, codes = np.empty(len(data), np.int32), np.empty(len(data), np.uint8)
    ends = np.zeros(len(offsets), np.int64)
    count = 0
    for query in range(len(strand)):
        start, stop = offsets[query], offsets[query + 1]
        for step in range(stop - start):
            at = stop - 1 - step if strand[query] < 0 else start + step
            if aligned[at] >= 0 and data[at] < UNKNOWN:
                columns[count] = aligned[at]
                codes[count] = complement[data[at]] if strand[query] < 0 else data[at]
                count += 1
        ends[query + 1] = count
    return columns[:count], codes[:count], ends


@kernel
def _merge(first: Sites, second: Sites) -> _Arrays:
    size = len(first.codes) + len(second.codes)
    columns, codes = np.empty(size, np.int32), np.empty(size, np.uint8)
    ends = np.zeros(len(first.offsets), np.int64)
    count, past = 0, 1 << 31
    for query in range(len(ends) - 1):
        i, j = first.offsets[query], second.offsets[query]
        while i < first.offsets[query + 1] or j < second.offsets[query + 1]:
            a = first.columns[i] if i < first.offsets[query + 1] else past
            b = second.columns[j] if j < second.offsets[query + 1] else past
            columns[count] = min(a, b)
            codes[count] = first.codes[i] if a <= b else second.codes[j]
            count += a != b or first.codes[i] == second.codes[j]
            i += a <= b
            j += b <= a
        ends[query + 1] = count
    return columns[:count], codes[:count], ends
