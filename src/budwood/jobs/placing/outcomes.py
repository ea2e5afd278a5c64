"""Analyse sequences, and keep what is written about each but for its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import Batch, Spans
from budwood.core.taxonomy import NO_TAXON, UNASSIGNED, Taxonomy
from budwood.core.weaving import pack_names, weave
from budwood.formats.jplace import format_placements
from budwood.formats.numbers import cell_spans
from budwood.jobs.options import Options
from budwood.jobs.placing.chunks import Molecules
from budwood.jobs.references import LoadedReference
from budwood.reference.analysis import Analyser, Findings, Settings
from budwood.reference.status import STATUSES as ANALYSED_STATUSES

COLUMNS = (
    *("id", "lineage", "confidence", "status", "taxid", "marker", "strand"),
    *("edge", "weight", "pendant_length", "nearest_tip", "tip_distance", "score"),
)
STATUSES = (*ANALYSED_STATUSES, "no_sequence")  # The last is for a count table's features.
PLACED = STATUSES.index("placed")
FACTS = np.dtype(
    [
        ("taxon", np.int32),
        ("edge", np.int32),  # Of the best placement, as are the two lengths.
        ("distal", np.float32),
        ("pendant", np.float32),
        ("status", np.uint8),
        ("strand", np.int8),  # Of the aligned residues.
    ]
)
RESIDUE = np.dtype([("letter", np.uint8), ("column", np.int32)])
_HEAD = np.dtype([("facts", FACTS), ("sizes", np.int32, 3)])


class Outcomes(NamedTuple):
    """By sequence."""

    facts: NDArray[np.void]
    rows: Spans  # Of reads.tsv, after the id.
    placements: Spans  # Of the jplace file.
    aligned: Spans  # The bytes of its RESIDUEs, if the extended alignment is wanted.

    @classmethod
    def of(cls, records: Sequence[bytes]) -> "Outcomes":
        text, start, _ = Batch.join(records).spans
        heads = weave(Spans(text, start, start + _HEAD.itemsize)).data.view(_HEAD)
        texts, stop = [], start + _HEAD.itemsize
        for sizes in heads["sizes"].T:
            start, stop = stop, stop + sizes
            texts.append(Spans(text, start, stop))
        return cls(heads["facts"], *texts)

    def records(self) -> list[bytes]:
        """Return each outcome as one object, which is the cheapest to keep and to look up."""
        heads, texts = np.empty(len(self.facts), _HEAD), self[1:]
        heads["facts"], heads["sizes"] = self.facts, np.stack([t.lengths for t in texts], axis=1)
        rows = Batch.from_rows(heads.view(np.uint8).reshape(-1, _HEAD.itemsize))
        return weave(rows.spans, *texts).texts()

    def take(self, rows: NDArray[np.int64]) -> "Outcomes":
        return Outcomes(self.facts[rows], *(texts.take(rows) for texts in self[1:]))


class _Cells(NamedTuple):
    """A reference's names; the last of each is for none."""

    lineages: Spans
    taxids: Spans
    tips: Spans
    markers_and_strands: Spans  # By strand: none, forward, reverse.
    statuses: Spans

    @classmethod
    def of(cls, reference: LoadedReference) -> "_Cells":
        taxonomy, marker = reference.taxonomy, " ".join(reference.about.marker.split())
        taxids = taxonomy.taxid.tolist() if taxonomy else []
        return cls(
            pack_names(taxonomy.lineages if taxonomy else [UNASSIGNED]),
            pack_names([str(taxid or "") for taxid in (*taxids, 0)]),
            Batch.concatenate([reference.prepare().tip_names.encoded, Batch.join([b""])]).spans,
            pack_names(["\t", f"{marker}\t+", f"{marker}\t-"]),
            pack_names(list(STATUSES)),
        )


def unplaced_row(status: str) -> bytes:
    return f"\t{UNASSIGNED}\t0\t{status}".encode() + b"\t" * (len(COLUMNS) - 4)


def relabelled(row: bytes, taxonomy: Taxonomy, taxon: int, confidence: float) -> bytes:
    _, _, _, status, _, rest = row.split(b"\t", 5)
    taxid = "" if taxon == NO_TAXON else taxonomy.taxid[taxon] or ""
    label = f"\t{taxonomy.lineages[taxon]}\t{round(confidence, 4):g}\t{status.decode()}\t{taxid}\t"
    return label.encode() + rest


def without_sequence() -> bytes:
    """Return the record of a count table's feature that has no sequence."""
    facts = np.array([(NO_TAXON, -1, 0, 0, len(STATUSES) - 1, 0)], FACTS)
    texts = (Batch.join([text]).spans for text in (unplaced_row("no_sequence"), b"", b""))
    return Outcomes(facts, *texts).records()[0]


class Examiner:
    """A pure, thread-safe function from molecules to their outcomes."""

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
        self._keeps_alignments = options.extended_alignment

    def __call__(self, molecules: Molecules) -> Outcomes:
        return self.examine(molecules)[0]

    def examine(
        self, molecules: Molecules, turned: NDArray[np.bool_] | bool = False
    ) -> tuple[Outcomes, Findings]:
        """`turned` marks the sequences that were taken from the other strand of their reads."""
        queries, mates = (side.encode(self._alphabet) for side in molecules)
        found, names = self._analyse(queries, mates if len(mates.data) else None), self._names
        rows, placed = found.placements, found.status == PLACED
        best = rows.offsets[:-1][placed]

        def of_best(values: NDArray[np.number]) -> NDArray[np.float64]:
            column = np.full(len(placed), np.nan)
            column[placed] = values[best]
            return column

        edge, weight, pendant = of_best(rows.edge), of_best(rows.weight), of_best(rows.pendant)
        cells = (
            names.lineages.take(found.taxon),
            cell_spans([np.nan_to_num(found.confidence)], [4]),
            names.statuses.take(found.status),
            names.taxids.take(found.taxon),
            names.markers_and_strands.take(placed * np.where(turned, -1, 1) * found.strand),
            cell_spans([edge, weight, pendant], [0, 4, 6]),
            names.tips.take(np.where(placed, found.nearest_tip, -1)),
            cell_spans([np.where(placed, found.tip_distance, np.nan), found.score], [6, 1]),
        )
        facts = np.empty(len(placed), FACTS)
        facts["taxon"], facts["status"], facts["strand"] = found.taxon, found.status, found.strand
        facts["edge"] = np.where(placed, edge, -1)
        facts["distal"], facts["pendant"] = of_best(rows.distal), pendant
        table = weave(*(part for cell in cells for part in (b"\t", cell))).spans
        placements = format_placements(
            rows.offsets, rows.edge, rows.likelihood, rows.weight, rows.distal, rows.pendant
        )
        aligned = table._replace(stop=table.start)
        if self._keeps_alignments:
            aligned = self._aligned(molecules, queries.data != GAP, found, facts)
        return Outcomes(facts, table, placements, aligned), found

    def _aligned(
        self,
        molecules: Molecules,
        is_residue: NDArray[np.bool_],
        found: Findings,
        facts: NDArray[np.void],
    ) -> Spans:
        """Where a pair was placed by its second read alone, that read stands for it."""
        reads, mates = molecules.reads.keep(is_residue), molecules.mates
        residues = np.empty(len(reads.data), RESIDUE)
        residues["letter"] = reads.data
        if found.alignments is None:
            residues["column"] = np.flatnonzero(is_residue) % molecules.reads.offsets[1]
        else:
            residues["column"] = found.alignments.columns
        aligned = Batch(residues.view(np.uint8), reads.offsets * RESIDUE.itemsize).spans
        unaligned = reads.count(residues["column"] >= 0) == 0
        pairs = np.flatnonzero((found.status == PLACED) & (mates.lengths > 0) & unaligned)
        if not len(pairs):
            return aligned
        seconds = self(Molecules.single(mates.take(pairs)))
        placed = np.flatnonzero(seconds.facts["status"] == PLACED)
        facts["strand"][pairs[placed]] = seconds.facts["strand"][placed]
        return aligned.replaced(pairs[placed], seconds.aligned.take(placed))
