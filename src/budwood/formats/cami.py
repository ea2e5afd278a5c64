"""The CAMI profiling format, version 0.10.0."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.names import fit_names
from budwood.formats.taxon_counts import (
    FIRST_LOCAL_TAXID,
    TaxonCounts,
    clade_counts,
    export_taxids,
    in_any,
)

_RANKS = ("superkingdom", *RANKS[1:])
_UNFIT_IN_NAMES = re.compile(r"[^A-Za-z0-9,.;()_ -]")
_MILLION = 10**6


def format_cami(
    taxonomy: Taxonomy, counts: Sequence[TaxonCounts], samples: Sequence[str]
) -> Iterator[str]:
    """Yield each sample's percentages of placed reads, rounded down as the format demands."""
    taxids, anywhere = export_taxids(taxonomy), clade_counts(taxonomy, in_any(taxonomy, counts))
    present = [taxon for taxon in np.flatnonzero(anywhere[:-1]).tolist() if taxonomy.names[taxon]]
    cells = {taxon: _taxon_cells(taxonomy, taxids, taxon) for taxon in present}
    yield "# Percentages are shares of marker reads; for 16S they are not shares of cells."
    if any(taxids[taxon] >= FIRST_LOCAL_TAXID for taxon in present):
        yield f"\n# Taxids from {FIRST_LOCAL_TAXID} up are local to the reference, not NCBI's."
    for name, own in zip(fit_names(samples, "[^A-Za-z0-9._]"), counts, strict=True):
        clades = clade_counts(taxonomy, own.dense(taxonomy))
        lines = ["", f"@SampleID:{name}", "@Version:0.10.0", f"@Ranks:{'|'.join(_RANKS)}"]
        lines.append("@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE")
        found = np.flatnonzero(clades[:-1])
        found = found[np.lexsort((-clades[found], taxonomy.rank[found]))]
        total, its_unit = float(clades[NO_TAXON]).as_integer_ratio()
        for taxon, count in zip(found.tolist(), clades[found].tolist(), strict=True):
            if taxon in cells:
                reads, unit = count.as_integer_ratio()
                share = 100 * _MILLION * reads * its_unit // (total * unit)
                lines.append(f"{cells[taxon]}\t{share // _MILLION}.{share % _MILLION:06}")
        yield "\n".join(lines) + "\n"


def _taxon_cells(taxonomy: Taxonomy, taxids: list[int], taxon: int) -> str:
    path = taxonomy.path(taxon)
    numbers = "|".join(str(taxids[above]) if taxonomy.names[above] else "" for above in path)
    names = "|".join(_UNFIT_IN_NAMES.sub("_", taxonomy.names[above]) for above in path)
    return f"{taxids[taxon]}\t{_RANKS[taxonomy.rank[taxon]]}\t{numbers}\t{names}"
