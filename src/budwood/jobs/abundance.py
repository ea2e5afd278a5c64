"""Write profile.tsv and its exports."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, UNASSIGNED, Taxonomy
from budwood.formats.biom import format_biom
from budwood.formats.cami import format_cami
from budwood.formats.kraken import format_kraken
from budwood.formats.taxon_counts import clade_counts
from budwood.jobs.results import PROFILE, UNCLASSIFIED, Abundance, number
from budwood.jobs.samples import Named
from budwood.jobs.store import Store
from budwood.jobs.writers import Tally

EXPORTS = _BIOM, _CAMI = ("profile.biom", "profile.cami")
KRAKEN = "kraken.kreport"


def write_profile(
    store: Store, taxonomy: Taxonomy, samples: Sequence[Named], tallies: Sequence[Tally]
) -> None:
    counts = np.stack([tally.taxa for tally in tallies], axis=1)
    names = [sample.name for sample in samples]
    with store.open(PROFILE) as stream:
        stream.write("\t".join(Abundance._fields).encode() + b"\n")
        for name, clades in zip(names, clade_counts(taxonomy, counts).T, strict=True):
            stream.write("".join(_rows(name, taxonomy, clades)).encode())
    store.write(_BIOM, format_biom(taxonomy, counts, names, [s.metadata for s in samples]))
    store.write(_CAMI, format_cami(taxonomy, counts, names))
    for sample, tally in zip(samples, tallies, strict=True):
        rejected = sum(tally.counts().left_out.values())
        store.write(sample.prefix + KRAKEN, format_kraken(taxonomy, tally.taxa, rejected))


def _rows(sample: str, taxonomy: Taxonomy, clades: NDArray[np.float64]) -> Iterator[str]:
    """Yield each rank's taxa, the commonest first. A sample with no marker reads has no rows."""
    total, lineages = float(clades[-1]), taxonomy.lineages
    named = [taxon for taxon in np.flatnonzero(clades[:-1]).tolist() if taxonomy.names[taxon]]
    named.sort(key=lambda taxon: (-clades[taxon], lineages[taxon]))
    for depth, rank in enumerate(RANKS if total else ()):
        rows = [
            (taxonomy.names[taxon], taxonomy.taxid[taxon] or "", lineages[taxon], clades[taxon])
            for taxon in named
            if taxonomy.rank[taxon] == depth
        ]
        rest = max(0.0, total - sum(reads for *_, reads in rows))
        for taxon, taxid, lineage, reads in (*rows, (UNCLASSIFIED, "", UNASSIGNED, rest)):
            shown = f"{number(round(reads, 9))}\t{reads / total:.10g}"
            yield f"{sample}\t{rank}\t{taxon}\t{taxid}\t{lineage}\t{shown}\n"
