"""Analyse distinct sequences, and keep what is written about each but for its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, UNASSIGNED, Taxonomy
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
        ("key", object),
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


class _Cells(NamedTuple):
    """A reference's names as bytes; the last of each is for none."""

    lineages: NDArray[np.object_]
    taxids: NDArray[np.object_]
    tips: NDArray[np.object_]
    markers_and_strands: NDArray[np.object_]  # By strand: none, forward, reverse.

    @classmethod
    def of(cls, reference: LoadedReference) -> "_Cells":
        taxonomy, marker = reference.taxonomy, " ".join(reference.about.marker.split())
        taxids = taxonomy.taxid.tolist() if taxonomy else []
        return cls(
            _cells(taxonomy.lineages if taxonomy else [UNASSIGNED]),
            _cells([str(taxid or "") for taxid in (*taxids, 0)]),
            _cells([*reference.tip_names, ""]),
            _cells(["\t", f"{marker}\t+", f"{marker}\t-"]),
        )


def unplaced_row(status: str) -> bytes:
    return f"\t{UNASSIGNED}\t0\t{status}".encode() + b"\t" * (len(COLUMNS) - 4)


def relabelled(row: bytes, taxonomy: Taxonomy, taxon: int, confidence: float) -> bytes:
    _, _, _, status, _, rest = row.split(b"\t", 5)
    taxid = "" if taxon == NO_TAXON else taxonomy.taxid[taxon] or ""
    label = f"\t{taxonomy.lineages[taxon]}\t{round(confidence, 4):g}\t{status.decode()}\t{taxid}\t"
    return label.encode() + rest


def without_sequence() -> NDArray[np.void]:
    blank = b"", None, b"", NO_TAXON, -1, 0, 0, len(STATUSES) - 1
    return np.array([(unplaced_row("no_sequence"), *blank)], OUTCOME)


class Examiner:
    """A pure, thread-safe function from sequences to their outcomes."""

    def __init__(
        self, reference: LoadedReference, options: Options, *, weighs_origins: bool = False
    ) -> None:
        prepared, kept = reference.prepare(), reference.derived
        settings = Settings(
            aligned=options.aligned,
            presume_homology=options.presume_homology,
            labels=options.labels,
            confidence=options.confidence,
            alignment_support=options.alignment_support,
            placement_support=options.placement_support,
            placement_subset_size=options.placement_subset_size,
            weighs_origins=weighs_origins,
        )
        last, analyser = kept.get(Analyser, (None, None))
        if last != settings:
            parts = prepared.tree, reference.alphabet, reference.taxonomy, prepared.index
            kept[Analyser] = _, analyser = settings, Analyser(*parts, settings)
        if _Cells not in kept:
            kept[_Cells] = _Cells.of(reference)
        self._analyse: Analyser = analyser
        self._names: _Cells = kept[_Cells]
        self._alphabet = reference.alphabet
        self._keep_alignments = options.extended_alignment
        self._statuses = _cells(STATUSES)

    def __call__(self, keys: Sequence[Key]) -> NDArray[np.void]:
        return self.examine(keys)[0] if keys else np.empty(0, OUTCOME)

    def examine(
        self, keys: Sequence[Key], turned: NDArray[np.bool_] | bool = False
    ) -> tuple[NDArray[np.void], Findings]:
        """`turned` marks the sequences that were taken from the other strand of their reads."""
        outcomes, names = np.empty(len(keys), OUTCOME), self._names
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
            names.lineages[found.taxon].tolist(),
            format_cells([np.nan_to_num(found.confidence)], [4]),
            self._statuses[found.status].tolist(),
            names.taxids[found.taxon].tolist(),
            names.markers_and_strands[placed * np.where(turned, -1, 1) * found.strand].tolist(),
            format_cells([edge, weight, pendant], [0, 4, 6]),
            names.tips[np.where(placed, found.nearest_tip, -1)].tolist(),
            format_cells([np.where(placed, found.tip_distance, np.nan), found.score], [6, 1]),
        )
        outcomes["row"] = list(map(b"\t".join, zip([b""] * len(keys), *cells, strict=True)))
        outcomes["placement"] = format_placements(
            rows.offsets, rows.edge, rows.likelihood, rows.weight, rows.distal, rows.pendant
        )
        outcomes["key"] = np.fromiter(keys, object, len(keys))
        outcomes["taxon"], outcomes["status"] = found.taxon, found.status
        outcomes["edge"] = np.where(placed, edge, -1)
        outcomes["distal"], outcomes["pendant"] = of_best(rows.distal), pendant
        if self._keep_alignments:
            _keep_alignments(outcomes["aligned"], text, queries.data != GAP, found)
            self._show_aligned_mates(keys, outcomes["aligned"])
        return outcomes, found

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
