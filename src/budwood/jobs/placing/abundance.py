"""Write profile.tsv and its exports, a sample at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, UNASSIGNED, Taxonomy
from budwood.core.workers import Workers
from budwood.formats.biom import format_biom
from budwood.formats.cami import format_cami
from budwood.formats.taxon_counts import clade_counts
from budwood.jobs.placing.multiqc import MULTIQC, write_multiqc
from budwood.jobs.placing.tally import Tally
from budwood.jobs.results import PROFILE, UNCLASSIFIED, Abundance, number
from budwood.jobs.samples import Named
from budwood.jobs.store import Store

_BIOM, _CAMI = "profile.biom", "profile.cami"
EXPORTS = (_BIOM, _CAMI, *MULTIQC)


def write_profile(
    store: Store,
    taxonomy: Taxonomy,
    samples: Sequence[Named],
    tallies: Sequence[Tally],
    workers: Workers,
) -> None:
    names, metadata = [each.name for each in samples], [each.metadata for each in samples]
    workers = workers if workers.remote else Workers(1)  # Threads would only take turns.
    rows = workers.map(_sample_rows, taxonomy, zip(names, tallies, strict=True))
    files: dict[str, Iterator[str]] = {
        PROFILE: chain(["\t".join(Abundance._fields) + "\n"], rows),
        _BIOM: format_biom(taxonomy, [tally.reads for tally in tallies], names, metadata),
        _CAMI: format_cami(taxonomy, [tally.abundance for tally in tallies], names),
    }
    for name, pieces in files.items():
        with store.open(name) as stream:
            stream.writelines(map(str.encode, pieces))
    write_multiqc(store, taxonomy, names, tallies)


def _sample_rows(taxonomy: Taxonomy, sample: tuple[str, Tally]) -> str:
    name, tally = sample
    reads = clade_counts(taxonomy, tally.reads.dense(taxonomy))
    depth = clade_counts(taxonomy, tally.depth.dense(taxonomy)) if tally.depth else reads
    return "".join(_rows(name, taxonomy, reads, depth))


def _rows(
    sample: str, taxonomy: Taxonomy, reads: NDArray[np.float64], depth: NDArray[np.float64]
) -> Iterator[str]:
    """Yield each rank's taxa, the commonest first. A sample with no marker reads has no rows."""
    total, names, lineages = float(depth[-1]), taxonomy.names, taxonomy.lineages
    present = np.flatnonzero(depth[:-1])
    for level, rank in enumerate(RANKS if total else ()):
        taxa = present[taxonomy.rank[present] == level]
        columns = (each.tolist() for each in (taxa, taxonomy.taxid[taxa], reads[taxa], depth[taxa]))
        rows = [
            (names[at], taxid or "", lineages[at], count, part)
            for at, taxid, count, part in zip(*columns, strict=True)
            if names[at]
        ]
        rows.sort(key=lambda row: (-row[4], row[2]))
        count, part = float(reads[-1]) - sum(r[3] for r in rows), total - sum(r[4] for r in rows)
        rows.append((UNCLASSIFIED, "", UNASSIGNED, max(0.0, count), max(0.0, part)))
        for taxon, taxid, lineage, count, part in rows:
            shown = f"{number(round(count, 9))}\t{part / total:.10g}"
            yield f"{sample}\t{rank}\t{taxon}\t{taxid}\t{lineage}\t{shown}\n"
