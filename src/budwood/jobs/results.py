"""What the jobs return, and the names of the files that they write."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from budwood.core.taxonomy import RANKS

if TYPE_CHECKING:
    from budwood.jobs.store import Store

READS = "reads.tsv"
JPLACE = "placements.jplace"
ALIGNMENT = "alignment.fasta"
TREE = "grafted.nwk"
PROFILE = "profile.tsv"
REPORT = "report.html"
UNCLASSIFIED = "unclassified"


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


@dataclass(frozen=True)
class PlaceResult:
    """Placed reads. `reads`, `jplace` and the rest are fetched when first asked for."""

    counts: Counts
    model: str
    _store: "Store" = field(repr=False)
    _suffix: str = field(repr=False, default="")

    @property
    def folder(self) -> Path | None:
        return self._store.path()

    @cached_property
    def jplace(self) -> str:
        return self._text(JPLACE)

    @cached_property
    def grafted_tree(self) -> str:
        """Newick text; needs `graft=True`."""
        return self._text(TREE)

    @cached_property
    def extended_alignment(self) -> str:
        """FASTA text; needs `extended_alignment=True`."""
        return self._text(ALIGNMENT)

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        """One for each input sequence or pair, in input order."""
        records = iter(json.loads(self._text(JPLACE))["placements"])
        header, *rows = (line.split("\t") for line in self._text(READS).split("\n")[:-1])
        return tuple(
            _read(cells, next(records)["p"] if cells["status"] == "placed" else [])
            for cells in (dict(zip(header, row, strict=True)) for row in rows)
        )

    def _text(self, name: str) -> str:
        return self._store.read(name + self._suffix).decode()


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
