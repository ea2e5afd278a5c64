"""The CAMI profiling format, version 0.10.0."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.names import fit_names
from budwood.formats.taxon_counts import FIRST_LOCAL_TAXID, clade_counts, export_taxids

_RANKS = ("superkingdom", *RANKS[1:])
_MILLION = 10**6


def format_cami(taxonomy: Taxonomy, counts: NDArray[Any], samples: Sequence[str]) -> str:
    """Write each sample's percentages of placed reads, rounded down as the format demands."""
    clades = clade_counts(taxonomy, counts)
    taxids = export_taxids(taxonomy)
    present = [
        taxon for taxon in np.flatnonzero(clades[:-1].any(axis=1)).tolist() if taxonomy.names[taxon]
    ]
    cells = {taxon: _taxon_cells(taxonomy, taxids, taxon) for taxon in present}
    lines = ["# Percentages are shares of marker reads; for 16S they are not shares of cells."]
    if any(taxids[taxon] >= FIRST_LOCAL_TAXID for taxon in present):
        lines.append(
            f"# Taxids from {FIRST_LOCAL_TAXID} up are local to the reference, not NCBI's."
        )
    for name, column in zip(fit_names(samples, "[^A-Za-z0-9._]"), clades.T, strict=True):
        reads = column.tolist()
        lines += [f"@SampleID:{name}", "@Version:0.10.0", f"@Ranks:{'|'.join(_RANKS)}"]
        lines.append("@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE")
        found = [taxon for taxon in present if reads[taxon]]
        for taxon in sorted(found, key=lambda taxon: (taxonomy.rank[taxon], -reads[taxon])):
            share = 100 * _MILLION * Fraction(reads[taxon]) // Fraction(reads[NO_TAXON])
            lines.append(f"{cells[taxon]}\t{share // _MILLION}.{share % _MILLION:06}")
        lines.append("")
    return "\n".join(lines)


def _taxon_cells(taxonomy: Taxonomy, taxids: list[int], taxon: int) -> str:
    path = taxonomy.path(taxon)
    numbers = "|".join(str(taxids[above]) if taxonomy.names[above] else "" for above in path)
    names = "|".join(taxonomy.names[above].replace("|", "_") for above in path)
    return f"{taxids[taxon]}\t{_RANKS[taxonomy.rank[taxon]]}\t{numbers}\t{names}"
