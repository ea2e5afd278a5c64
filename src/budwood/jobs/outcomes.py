"""Analyse distinct sequences, and keep what is written about each but for its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, UNASSIGNED
from budwood.formats.jplace import format_placements
from budwood.formats.numbers import format_cells
from budwood.jobs.options import Options
from budwood.jobs.references import LoadedReference
from budwood.reference.analysis import Analyser, Findings, Settings
from budwood.reference.status import STATUSES as ANALYSED_STATUSES

COLUMNS = (
    *("id", "lineage", "confidence", "status", "taxid", "marker", "strand"),
    *("edge", "weight", "pendant_length", "nearest_tip", "tip_distance", "score"),
)
STATUSES = (*ANALYSED_STATUSES, "no_sequence")  # The last is for a count table's features.
PLACED = STATUSES.index("placed")
OUTCOME = np.dtype(
    [
        ("row", object),  # Of reads.tsv, after the id.
        ("placement", object),  # Of the jplace file.
        ("aligned", object),  # An AlignedRead, if the extended alignment is wanted.
        ("taxon", np.int32),
        ("edge", np.int32),  # Of the best placement, as are the two lengths.
        ("distal", np.float32),
        ("pendant", np.float32),
        ("status", np.uint8),
    ],
    align=True,
)
Key = bytes | tuple[bytes, bytes]  # A sequence, or mates that did not merge.


class AlignedRead(NamedTuple):
    letters: bytes
    columns: NDArray[np.int32]
    strand: int


def without_sequence() -> NDArray[np.void]:
    row = f"\t{UNASSIGNED}\t0\tno_sequence" + "\t" * (len(COLUMNS) - 4)
    return np.array([(row.encode(), b"", None, NO_TAXON, -1, 0, 0, len(STATUSES) - 1)], OUTCOME)


class Examiner:
    """A pure, thread-safe function from sequences to their outcomes."""

    def __init__(self, reference: LoadedReference, options: Options) -> None:
        prepared, taxonomy = reference.prepare(), reference.taxonomy
        settings = Settings(
            aligned=options.aligned,
            labels=options.labels,
            confidence=options.confidence,
            alignment_support=options.alignment_support,
            placement_support=options.placement_support,
            placement_subset_size=options.placement_subset_size,
        )
        self._analyse = Analyser(
            prepared.tree, reference.alphabet, taxonomy, prepared.index, settings
        )
        self._alphabet = reference.alphabet
        self._keep_alignments = options.extended_alignment
        self._lineages = _cells(taxonomy.lineages if taxonomy else [UNASSIGNED])
        taxids = taxonomy.taxid.tolist() if taxonomy else []
        self._taxids = _cells([str(taxid or "") for taxid in (*taxids, 0)])
        self._statuses = _cells(STATUSES)
        self._tips = _cells([*reference.tip_names, ""])
        marker = " ".join(reference.about.marker.split())
        self._markers_and_strands = _cells(["\t", f"{marker}\t+", f"{marker}\t-"])

    def __call__(self, keys: Sequence[Key]) -> NDArray[np.void]:
        outcomes = np.empty(len(keys), OUTCOME)
        if not keys:
            return outcomes
        text = Batch.join([key[0] if isinstance(key, tuple) else key for key in keys])
        mates = None
        if tuple in set(map(type, keys)):
            mates = Batch.join([key[1] if isinstance(key, tuple) else b"" for key in keys])
            mates = mates.encode(self._alphabet)
        queries = text.encode(self._alphabet)
        found = self._analyse(queries, mates)
        rows, placed = found.placements, found.status == PLACED
        best = rows.offsets[:-1][placed]

        def of_best(values: NDArray[np.number]) -> NDArray[np.float64]:
            column = np.full(len(keys), np.nan)
            column[placed] = values[best]
            return column

        edge, weight, pendant = of_best(rows.edge), of_best(rows.weight), of_best(rows.pendant)
        cells = (
            self._lineages[found.taxon].tolist(),
            format_cells([np.nan_to_num(found.confidence)], [4]),
            self._statuses[found.status].tolist(),
            self._taxids[found.taxon].tolist(),
            self._markers_and_strands[np.where(placed, found.strand, 0)].tolist(),
            format_cells([edge, weight, pendant], [0, 4, 6]),
            self._tips[np.where(placed, found.nearest_tip, -1)].tolist(),
            format_cells([np.where(placed, found.tip_distance, np.nan), found.score], [6, 1]),
        )
        outcomes["row"] = list(map(b"\t".join, zip([b""] * len(keys), *cells, strict=True)))
        outcomes["placement"] = format_placements(
            rows.offsets, rows.edge, rows.likelihood, rows.weight, rows.distal, rows.pendant
        )
        outcomes["taxon"], outcomes["status"] = found.taxon, found.status
        outcomes["edge"] = np.where(placed, edge, -1)
        outcomes["distal"], outcomes["pendant"] = of_best(rows.distal), pendant
        if self._keep_alignments:
            _keep_alignments(outcomes["aligned"], text, queries.data != GAP, found)
            self._show_aligned_mates(keys, outcomes["aligned"])
        return outcomes

    def _show_aligned_mates(self, keys: Sequence[Key], kept: NDArray[np.object_]) -> None:
        """Where a pair was placed by its second read alone, that read stands for it."""
        mates = {
            pair: key[1]
            for pair, (key, first) in enumerate(zip(keys, kept, strict=True))
            if isinstance(key, tuple) and first and first.columns.max(initial=-1) < 0
        }
        for pair, second in zip(mates, self(list(mates.values()))["aligned"], strict=True):
            kept[pair] = second or kept[pair]


def _keep_alignments(
    kept: NDArray[np.object_], text: Batch, is_residue: NDArray[np.bool_], found: Findings
) -> None:
    reads = text.keep(is_residue)
    if found.alignments is None:
        columns = np.flatnonzero(is_residue) % text.offsets[1]
    else:
        columns = found.alignments.columns
    for query in np.flatnonzero(found.status == PLACED).tolist():
        own = columns[reads.offsets[query] : reads.offsets[query + 1]].astype(np.int32)
        kept[query] = AlignedRead(reads[query].tobytes(), own, int(found.strand[query]))


def _cells(texts: Sequence[str]) -> NDArray[np.object_]:
    return np.array([text.encode() for text in texts], object)
