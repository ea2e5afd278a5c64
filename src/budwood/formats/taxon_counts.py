"""What the exports share.

They take counts with a row for each taxon, of the reads whose label ends there, and a last row
(index `NO_TAXON`) of the reads that were placed but got no label.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, Taxonomy

FIRST_LOCAL_TAXID = 2_000_000_000  # Far above NCBI's, yet within a signed 32-bit integer.


def clade_counts(taxonomy: Taxonomy, counts: NDArray[Any]) -> NDArray[Any]:
    """Sum counts up the taxonomy; the last row becomes all placed reads."""
    clades = counts.copy()
    for rank in reversed(range(len(RANKS))):
        taxa = np.flatnonzero(taxonomy.rank == rank)
        np.add.at(clades, taxonomy.parent[taxa], clades[taxa])
    return clades


def export_taxids(taxonomy: Taxonomy) -> list[int]:
    """Give each taxon its own number: NCBI's where it has one, or else a local one."""
    taxids = FIRST_LOCAL_TAXID + np.arange(len(taxonomy))
    known, first = np.unique(taxonomy.taxid, return_index=True)
    taxids[first[known > 1]] = known[known > 1]  # 0 and 1 mean unclassified and root.
    return taxids.tolist()
