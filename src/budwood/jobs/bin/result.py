"""What `bin` returns, and the names of its files."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from budwood.core.errors import InputError
from budwood.formats.fasta import parse_fasta
from budwood.jobs.display import frame_of_tsv, summary_html, table_html
from budwood.jobs.options import check_choice
from budwood.jobs.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

PSEUDO_EXONS, GRAPH, COUNTS = "pseudo_exons.fasta", "graph.gfa", "counts.tsv"
BINS, SUMMARY, BIN_COUNTS = "bins.tsv", "bin_summary.tsv", "bin_counts.tsv"
CLEANING, READS = "cleaning.tsv", "reads.tsv"
UNBINNED = "unbinned"
Table = Literal["bin_summary", "bin_counts", "bins", "counts", "cleaning", "reads"]
_TEXT = ("id", "bin", "sample", "pseudo_exon", "lineage", "step")


class Bin(NamedTuple):
    """A row of bin_summary.tsv."""

    bin: str
    pseudo_exons: int
    bases: int
    n50: int
    gc: float
    reads: int  # A pair counts once.
    lineage: str
    marker_hits: int


class BinnedRead(NamedTuple):
    id: str
    bin: str | None
    pseudo_exon: str | None
    sample: str


@dataclass(frozen=True)
class BinResult:
    """Bins, the one with the most reads first. The rest is fetched when asked for."""

    samples: tuple[str, ...]
    input: int  # Reads or pairs.
    bins: tuple[Bin, ...] = field(repr=False)
    error_rate: float | None
    _store: Store = field(repr=False)
    _files: tuple[str, ...] = field(repr=False)

    @property
    def folder(self) -> Path | None:
        return self._store.path()

    @property
    def binned(self) -> int:
        return sum(each.reads for each in self.bins)

    @property
    def pseudo_exons(self) -> dict[str, str]:
        text = self._read(PSEUDO_EXONS).decode()
        chunks = parse_fasta([text]) if text else ()
        return {name: row.decode() for own in chunks for name, row in zip(*own, strict=True)}

    def reads(self) -> Iterator[BinnedRead]:
        lines = io.BytesIO(self._read(READS))
        next(lines)
        for line in lines:
            name, own, piece, sample = line[:-1].decode().split("\t")
            yield BinnedRead(name, own or None, piece or None, sample)

    def to_pandas(self, table: Table = "bin_summary") -> "DataFrame":
        check_choice("the table", table, Table)
        by_sample = table in ("counts", "bin_counts")  # A sample may be named like a column.
        text = {"id", "bin"}.difference(self.samples) if by_sample else _TEXT
        return frame_of_tsv(self._read(f"{table}.tsv"), text)

    def _repr_html_(self) -> str:
        is_binned = SUMMARY in self._files
        facts = {
            "Samples": len(self.samples),
            "Reads or pairs": self.input,
            "Error rate": self.error_rate,
            "Bins": len(self.bins) if is_binned else None,
            "In bins": self.binned if is_binned else None,
            "Folder": self.folder,
        }
        if not is_binned:
            return summary_html("Pseudo-exons" if PSEUDO_EXONS in self._files else "k-mers", facts)
        shown = len(Bin._fields) if any(each.lineage for each in self.bins) else -2
        rows = (each[:shown] for each in self.bins)
        return summary_html("Bins", facts, table_html(Bin._fields[:shown], rows, len(self.bins)))

    def _read(self, name: str) -> bytes:
        for written in (name, f"{name}.gz"):
            if written in self._files:
                return self._store.read(written)
        raise InputError(f"this run stopped before it made {name}")
