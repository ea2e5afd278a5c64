"""Write profile.tsv and its exports."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, UNASSIGNED, Taxonomy
from budwood.formats.biom import format_biom
from budwood.formats.cami import format_cami
from budwood.formats.kraken import format_kraken
from budwood.formats.taxon_counts import clade_counts
from budwood.jobs.multiqc import MULTIQC, write_multiqc
from budwood.jobs.results import PROFILE, UNCLASSIFIED, Abundance, number
from budwood.jobs.samples import Named
from budwood.jobs.store import Store
from budwood.jobs.writers import Tally, rounded

_BIOM, _CAMI = "profile.biom", "profile.cami"
EXPORTS = (_BIOM, _CAMI, *MULTIQC)
KRAKEN = "kraken.kreport"


def write_profile(
    store: Store, taxonomy: Taxonomy, samples: Sequence[Named], tallies: Sequence[Tally]
) -> None:
    counts = np.stack([tally.taxa for tally in tallies], axis=1)
    depths = np.stack([each.taxa if each.depth is None else each.depth for each in tallies], axis=1)
    names = [sample.name for sample in samples]
    with store.open(PROFILE) as stream:
        stream.write("\t".join(Abundance._fields).encode() + b"\n")
        clades = (clade_counts(taxonomy, each).T for each in (counts, depths))
        for name, reads, depth in zip(names, *clades, strict=True):
            stream.write("".join(_rows(name, taxonomy, reads, depth)).encode())
    store.write(_BIOM, format_biom(taxonomy, counts, names, [s.metadata for s in samples]))
    store.write(_CAMI, format_cami(taxonomy, depths, names))
    write_multiqc(store, taxonomy, names, tallies)
    for sample, tally in zip(samples, tallies, strict=True):
        rejected = sum(tally.counts().left_out.values())
        reads = tally.taxa if tally.depth is None else rounded(tally.taxa, 0)
        store.write(sample.prefix + KRAKEN, format_kraken(taxonomy, reads, rejected))


def _rows(
    sample: str, taxonomy: Taxonomy, reads: NDArray[np.float64], depth: NDArray[np.float64]
) -> Iterator[str]:
    """Yield each rank's taxa, the commonest first. A sample with no marker reads has no rows."""
    total, lineages = float(depth[-1]), taxonomy.lineages
    named = [taxon for taxon in np.flatnonzero(depth[:-1]).tolist() if taxonomy.names[taxon]]
    named.sort(key=lambda taxon: (-depth[taxon], lineages[taxon]))
    for level, rank in enumerate(RANKS if total else ()):
        taxa = [taxon for taxon in named if taxonomy.rank[taxon] == level]
        rows = [
            (taxonomy.names[at], taxonomy.taxid[at] or "", lineages[at], reads[at], depth[at])
            for at in taxa
        ]
        count, part = (max(0.0, each[-1] - sum(each[taxa].tolist())) for each in (reads, depth))
        rows.append((UNCLASSIFIED, "", UNASSIGNED, count, part))
        for taxon, taxid, lineage, count, part in rows:
            shown = f"{number(round(count, 9))}\t{part / total:.10g}"
            yield f"{sample}\t{rank}\t{taxon}\t{taxid}\t{lineage}\t{shown}\n"
