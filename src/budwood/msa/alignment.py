"""An alignment as the column of each residue, which takes no room for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import Batch, gather, offsets_of, owners


@dataclass(frozen=True, slots=True, eq=False)
class Msa:
    """`columns` runs parallel to a batch's data, and rises within each sequence."""

    columns: NDArray[np.int32]
    offsets: NDArray[np.int64]
    width: int

    @classmethod
    def of_rows(cls, rows: NDArray[np.uint8], gap: int = GAP) -> "Msa":
        filled = rows != gap
        columns = np.nonzero(filled)[1].astype(np.int32)
        return cls(columns, offsets_of(filled.sum(1)), rows.shape[1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> NDArray[np.int32]:
        """Return the columns of a row's residues."""
        return self.columns[self.offsets[row] : self.offsets[row + 1]]

    def rows(self, data: NDArray[np.uint8], gap: int = GAP) -> NDArray[np.uint8]:
        """Lay out the batch's codes or letters as a matrix."""
        rows = np.full((len(self), self.width), gap, np.uint8)
        rows[owners(self.offsets), self.columns] = data
        return rows

    def take(self, rows: NDArray[np.integer]) -> "Msa":
        """Return some rows, with every column kept."""
        positions, offsets = gather(self.offsets, rows)
        return Msa(self.columns[positions], offsets, self.width)

    def occupancy(self) -> NDArray[np.int64]:
        return np.bincount(self.columns, minlength=self.width)

    def squeezed(self) -> "Msa":
        """Drop the columns that hold no residue."""
        used = self.occupancy() > 0
        renumbered = (np.cumsum(used) - 1).astype(np.int32)
        return Msa(renumbered[self.columns], self.offsets, int(used.sum()))


def nest(
    whole: Msa, parts: Sequence[Msa], rows: Sequence[NDArray[np.int64]], offsets: NDArray[np.int64]
) -> Msa:
    """Row i of `whole` aligns the columns of `parts[i]`, which holds the batch's `rows[i]`."""
    columns = np.empty(offsets[-1], np.int32)
    for number, (part, own) in enumerate(zip(parts, rows, strict=True)):
        columns[gather(offsets, own)[0]] = whole[number][part.columns]
    return Msa(columns, offsets, whole.width)


def masked_rows(
    sequences: Batch, msa: Msa, mask: NDArray[np.bool_], rows: NDArray[np.int64] | None = None
) -> NDArray[np.uint8]:
    """Lay out some rows, or all, in some columns, and never in the others."""
    rows = np.arange(len(msa)) if rows is None else rows
    place, laid = np.cumsum(mask) - 1, np.full((len(rows), mask.sum()), GAP, np.uint8)
    for line, row in zip(laid, rows.tolist(), strict=True):
        kept = mask[msa[row]]
        line[place[msa[row][kept]]] = sequences[row][kept]
    return laid


def informative_columns(msa: Msa) -> NDArray[np.bool_]:
    """Mask the columns that are so gappy that they cost a tree search more than they tell it.

    A column needs 1% of the rows. Of very many, the fullest stay: twice the longest row's worth.
    """
    filled, most = msa.occupancy(), 2 * int(np.diff(msa.offsets).max())
    crowded_out = np.sort(filled)[-most - 1] + 1 if msa.width > most else 0
    return filled >= max(min(len(msa), max(2, len(msa) // 100)), crowded_out)
