"""An alignment as the column of each residue, which takes no room for gaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import gather, offsets_of, owners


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


def informative_columns(msa: Msa) -> NDArray[np.bool_]:
    """Mask the columns that are so gappy that they cost a tree search more than they tell it.

    A column needs 1% of the rows. Of very many, the fullest stay: twice the longest row's worth.
    """
    filled, most = msa.occupancy(), 2 * int(np.diff(msa.offsets).max())
    crowded_out = np.sort(filled)[-most - 1] + 1 if msa.width > most else 0
    return filled >= max(min(len(msa), max(2, len(msa) // 100)), crowded_out)
