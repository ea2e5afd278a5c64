"""What the exports share.

They take counts by taxon, of the reads whose label ends there. The last count (index `NO_TAXON`)
is of the reads that were placed but got no label.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, Taxonomy

FIRST_LOCAL_TAXID = 2_000_000_000  # Far above NCBI's, yet within a signed 32-bit integer.


class TaxonCounts(NamedTuple):
    """A sample's counts without the zeros, since a study of thousands is held in memory."""

    taxa: NDArray[np.int32]
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, dense: NDArray[Any]) -> "TaxonCounts":
        taxa = np.flatnonzero(dense).astype(np.int32)
        return cls(taxa, dense[taxa].astype(np.float64))

    def dense(self, taxonomy: Taxonomy) -> NDArray[np.float64]:
        return np.bincount(self.taxa, self.counts, len(taxonomy) + 1).astype(np.float64)


def in_any(taxonomy: Taxonomy, samples: Iterable[TaxonCounts]) -> NDArray[np.bool_]:
    counted = np.zeros(len(taxonomy) + 1, np.bool_)
    for sample in samples:
        counted[sample.taxa] = True
    return counted


def clade_counts(taxonomy: Taxonomy, counts: NDArray[Any]) -> NDArray[Any]:
    """Sum counts up the taxonomy; the last becomes all placed reads."""
    clades = counts.copy()
    for rank in reversed(range(len(RANKS))):
        taxa = np.flatnonzero((taxonomy.rank == rank) & (clades[:-1] != 0))
        np.add.at(clades, taxonomy.parent[taxa], clades[taxa])
    return clades


@lru_cache(maxsize=1)  # Every sample of a run asks.
def export_taxids(taxonomy: Taxonomy) -> list[int]:
    """Give each taxon its own number: NCBI's where it has one, or else a local one."""
    taxids = FIRST_LOCAL_TAXID + np.arange(len(taxonomy))
    known, first = np.unique(taxonomy.taxid, return_index=True)
    taxids[first[known > 1]] = known[known > 1]  # 0 and 1 mean unclassified and root.
    return taxids.tolist()
