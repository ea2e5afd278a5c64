"""What the jobs return, and the names of the files that they write."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from budwood.core.errors import InputError, some
from budwood.core.taxonomy import RANKS
from budwood.jobs.display import frame, frame_of_tsv, skbio_tree, summary_html, table_html

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import TreeNode
    from skbio.table import Table

    from budwood.jobs.store import Store

READS = "reads.tsv"
HITS = "hits.tsv"
JPLACE = "placements.jplace"
ALIGNMENT = "alignment.fasta"
TREE = "grafted.nwk"
PROFILE = "profile.tsv"
REPORT = "report.html"
UNCLASSIFIED = "unclassified"
_SHOWN = 10  # Rows, in a notebook.


def number(value: float) -> float:
    """Show a whole count as a whole number; a count table may hold fractions."""
    return int(value) if value == int(value) else float(value)


@dataclass(frozen=True)
class Counts:
    """What became of the input. A pair counts once."""

    input: float
    placed: float
    left_out: Mapping[str, float]  # By reason.
    pairs: int = 0
    merged: int = 0
    primers_trimmed: int = 0

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        return f"{self.placed:,} of {self.input:,} placed" + (reasons and f"; left out: {reasons}")


class Placement(NamedTuple):
    edge: int
    likelihood: float  # A natural logarithm.
    weight: float
    distal_length: float
    pendant_length: float


class Read(NamedTuple):
    """A row of reads.tsv, with its placements, best first; None where a cell is empty."""

    id: str
    lineage: str
    confidence: float
    status: str
    taxid: int | None
    strand: str | None
    nearest_tip: str | None
    tip_distance: float | None
    score: float | None
    placements: tuple[Placement, ...]
    marker: str | None = None


class Hit(NamedTuple):
    """A row of hits.tsv: one marker in a shotgun read, counted from 1 and with both ends."""

    read: Read
    start: int
    end: int


@dataclass(frozen=True)
class PlaceResult:
    """Placed reads. `reads`, `jplace` and the rest are fetched when first asked for."""

    counts: Counts
    model: str
    _store: "Store" = field(repr=False)
    _suffix: str = field(repr=False)
    _folders: Mapping[str, str] = field(repr=False)  # By marker.
    shotgun: bool = False

    @property
    def folder(self) -> Path | None:
        return self._store.path()

    @property
    def markers(self) -> dict[str, "TreeFiles"]:
        """The files that belong to each marker's tree."""
        return {
            name: TreeFiles(self._store.within(folder), self._suffix)
            for name, folder in self._folders.items()
        }

    @cached_property
    def jplace(self) -> str:
        return self._only.jplace

    @cached_property
    def grafted_tree(self) -> str:
        """Newick text; needs `graft=True`."""
        return self._only.grafted_tree

    @cached_property
    def extended_alignment(self) -> str:
        """FASTA text; needs `extended_alignment=True`."""
        return self._only.extended_alignment

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        """One for each input sequence or pair, in input order."""
        rows = self._rows(READS)
        if not self.shotgun:
            return tuple(self._with_placements(rows))
        best = {_piece(hit.read): hit.read.placements for hit in self.hits}
        reads = (_read(cells, []) for cells in rows)
        return tuple(read._replace(placements=best.get(_piece(read), ())) for read in reads)

    @cached_property
    def hits(self) -> tuple[Hit, ...]:
        """Of shotgun reads: one for each marker that a read holds."""
        rows = list(self._rows(HITS)) if self.shotgun else []
        pairs = zip(self._with_placements(rows), rows, strict=True)
        return tuple(Hit(read, int(cells["start"]), int(cells["end"])) for read, cells in pairs)

    def to_pandas(self, table: Literal["reads", "hits"] = "reads") -> "DataFrame":
        """Return reads.tsv or, of shotgun reads, hits.tsv."""
        content = self._store.read({"reads": READS, "hits": HITS}[table] + self._suffix)
        return frame_of_tsv(content, ("id", "lineage", "status", "marker", "strand", "nearest_tip"))

    def to_skbio(self, marker: str | None = None) -> "TreeNode":
        """Return the tree with each placed query as a tip at its best placement."""
        return (self._only if marker is None else self.markers[marker]).to_skbio()

    def _repr_html_(self) -> str:
        """Of shotgun reads, show those that were placed."""
        name = HITS if self.shotgun else READS
        start = self._store.read(name + self._suffix).decode().split("\n", _SHOWN + 1)[:-1]
        header, *rows = (line.split("\t") for line in start)
        total = self.counts.placed if self.shotgun else self.counts.input
        facts = {"Sequences": str(self.counts), "Model": self.model, "Folder": self.folder}
        return summary_html("Placements", facts, table_html(header, rows, int(total)))

    @property
    def _only(self) -> "TreeFiles":
        first, *others = self.markers.values()
        if others:
            raise InputError(f"each marker has its own tree; see .markers: {some(self._folders)}")
        return first

    def _rows(self, name: str) -> Iterator[dict[str, str]]:
        lines = self._store.read(name + self._suffix).decode().split("\n")[:-1]
        header = lines[0].split("\t")
        return (dict(zip(header, line.split("\t"), strict=True)) for line in lines[1:])

    def _with_placements(self, rows: Iterable[dict[str, str]]) -> Iterator[Read]:
        records = {
            name: iter(json.loads(files.jplace)["placements"])
            for name, files in self.markers.items()
        }
        for cells in rows:
            placed = cells["status"] == "placed"
            yield _read(cells, next(records[cells["marker"]])["p"] if placed else [])


@dataclass(frozen=True)
class TreeFiles:
    """What was placed on one marker's tree, as text."""

    _store: "Store" = field(repr=False)
    _suffix: str = field(repr=False)

    @property
    def jplace(self) -> str:
        return self._text(JPLACE)

    @property
    def grafted_tree(self) -> str:
        return self._text(TREE)

    @property
    def extended_alignment(self) -> str:
        return self._text(ALIGNMENT)

    def to_skbio(self) -> "TreeNode":
        from budwood.formats.jplace import parse_jplace
        from budwood.jobs.insertion import insertion_tree

        return skbio_tree(insertion_tree(parse_jplace(self.jplace)))

    def _text(self, name: str) -> str:
        return self._store.read(name + self._suffix).decode()


def _piece(read: Read) -> tuple[object, ...]:
    """A shotgun read shares these cells with its best hit."""
    return read.id, read.marker, read.nearest_tip, read.tip_distance, read.score


def _read(cells: dict[str, str], placements: list[list[float]]) -> Read:
    return Read(
        cells["id"],
        cells["lineage"],
        float(cells["confidence"]),
        cells["status"],
        int(cells["taxid"]) if cells["taxid"] else None,
        cells["strand"] or None,
        cells["nearest_tip"] or None,
        float(cells["tip_distance"]) if cells["tip_distance"] else None,
        float(cells["score"]) if cells["score"] else None,
        tuple(map(Placement._make, placements)),
        cells["marker"] or None,
    )


class Abundance(NamedTuple):
    """A row of profile.tsv."""

    sample: str
    rank: str
    taxon: str
    taxid: int | None
    lineage: str
    reads: float
    abundance: float


def parse_profile(text: str) -> Iterator[Abundance]:
    for line in text.split("\n")[1:-1]:
        sample, rank, taxon, taxid, lineage, reads, share = line.split("\t")
        known = int(taxid) if taxid else None
        yield Abundance(sample, rank, taxon, known, lineage, number(float(reads)), float(share))


def abundance_note(reference: Mapping[str, Any]) -> str:
    """Say what an abundance means, given run.json's description of the reference."""
    if reference["single_copy"]:
        return "Abundance is a share of marker reads; with one copy a genome, it estimates cells."
    return (
        "Abundance is a share of marker reads, not of cells: organisms differ in how many copies "
        f"of {'the 16S' if '16S' in reference['marker'] else 'a'} gene they carry."
    )


@dataclass(frozen=True)
class ProfileResult:
    counts: Counts  # Of all samples.
    samples: Mapping[str, PlaceResult]
    variants: PlaceResult | None  # With a count table: each sequence, once.
    _store: "Store" = field(repr=False)

    @property
    def folder(self) -> Path | None:
        return self._store.path()

    @cached_property
    def rows(self) -> tuple[Abundance, ...]:
        return tuple(parse_profile(self._store.read(PROFILE).decode()))

    def abundances(self, sample: str, rank: str = "genus") -> dict[str, float]:
        """Return the share of each taxon, by name, with `unclassified`."""
        if sample not in self.samples or rank not in RANKS:
            raise KeyError(f"the profile has no sample {sample!r} at rank {rank!r}")
        shares: dict[str, float] = {}
        for row in self.rows:
            if (row.sample, row.rank) == (sample, rank):
                shares[row.taxon] = shares.get(row.taxon, 0.0) + row.abundance
        return shares

    def to_pandas(self, rank: str | None = None) -> "DataFrame":
        """Return profile.tsv or, for a rank, abundances with a row for each sample."""
        if rank is None:
            return frame_of_tsv(self._store.read(PROFILE), ("sample", "rank", "taxon", "lineage"))
        shares = [self.abundances(sample, rank) for sample in self.samples]
        taxa = list(dict.fromkeys(taxon for own in shares for taxon in own))
        table = frame(taxa, ([own.get(taxon, 0.0) for taxon in taxa] for own in shares))
        return table.set_axis(list(self.samples)).rename_axis(index="sample", columns=rank)

    def to_skbio(self, rank: str = "genus") -> "Table":
        """Return abundances as a table of taxa by samples, which scikit-bio's methods take."""
        from skbio.table import Table

        shares = self.to_pandas(rank)
        return Table(shares.to_numpy().T, list(shares.columns), list(shares.index))

    def _repr_html_(self) -> str:
        genera = sorted((r for r in self.rows if r.rank == "genus"), key=lambda row: -row.abundance)
        rows = ((row.sample, row.taxon, row.reads, row.abundance) for row in genera)
        table = table_html(("sample", "genus", "reads", "abundance"), rows, len(genera))
        facts = {"Samples": len(self.samples), "Sequences": str(self.counts), "Folder": self.folder}
        return summary_html("Profile", facts, table)
