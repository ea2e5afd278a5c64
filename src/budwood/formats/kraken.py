"""Kraken's sample report."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.taxon_counts import clade_counts, export_taxids


def format_kraken(taxonomy: Taxonomy, counts: NDArray[Any], rejected: float = 0) -> str:
    """Write one sample. Rejected reads are `unclassified`; placed ones without a label, `root`."""
    direct = np.rint(counts).astype(np.int64)
    clades = clade_counts(taxonomy, direct)
    children = defaultdict(list)
    present = np.flatnonzero(clades[:-1])
    shown_as = {NO_TAXON: NO_TAXON}  # A rank that the lineage skips has no row.
    for taxon, above in zip(present.tolist(), taxonomy.parent[present].tolist(), strict=True):
        parent = shown_as[above]
        if taxonomy.names[taxon]:
            shown_as[taxon] = taxon
            children[parent].append(taxon)
        else:
            shown_as[taxon] = parent
            direct[parent] += direct[taxon]
    sizes = dict(zip(shown_as, clades[list(shown_as)].tolist(), strict=True))
    rejected = round(rejected)
    total = max(1, sizes[NO_TAXON] + rejected)
    taxids = export_taxids(taxonomy)

    def line(clade: float, own: float, code: str, taxid: int, name: str) -> str:
        return f"{100 * clade / total:6.2f}\t{clade}\t{own}\t{code}\t{taxid}\t{name}\n"

    lines = [line(rejected, rejected, "U", 0, "unclassified")] if rejected else []
    stack = [(NO_TAXON, 0)]
    while stack:
        taxon, depth = stack.pop()
        if taxon == NO_TAXON:
            code, taxid, name = "R", 1, "root"
        else:
            code = RANKS[taxonomy.rank[taxon]][0].upper()
            taxid, name = taxids[taxon], taxonomy.names[taxon]
        lines.append(line(sizes[taxon], int(direct[taxon]), code, taxid, "  " * depth + name))
        smallest_first = sorted(children[taxon], key=lambda child: (sizes[child], -child))
        stack += [(child, depth + 1) for child in smallest_first]
    return "".join(lines)
