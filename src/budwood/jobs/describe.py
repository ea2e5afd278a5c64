"""Say what a reference holds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from budwood.core.errors import some
from budwood.formats.files import FilePath
from budwood.jobs.build.checks import (
    Expectation,
    accuracy_lines,
    count_findings,
    read_expectations,
    read_findings,
)
from budwood.jobs.display import summary_html, table_html
from budwood.jobs.indexes import is_indexed
from budwood.jobs.listing import Kind, Listing, Marker, read_listing
from budwood.jobs.parts import read_marker
from budwood.jobs.references import EMBEDDED
from budwood.likelihood.partition_spec import AnySpec, PartitionSpec
from budwood.likelihood.spec import Part


@dataclass(frozen=True)
class MarkerDescription:
    name: str
    alphabet: str
    tips: int
    columns: int
    model: str | None  # None if it is yet to be fitted, wholly or in part.
    indexed: bool  # In the reference's folder or in the cache.
    taxa: dict[str, int]  # By rank.
    findings: dict[str, int]  # By check.


@dataclass(frozen=True)
class Description:
    name: str
    kind: Kind
    description: str
    single_copy: bool
    checksum: str
    markers: list[MarkerDescription]
    accuracy: list[Expectation]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"accuracy": [row._asdict() for row in self.accuracy]}

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"{self.name}: {self.description}" if self.description else self.name
        copies = "single-copy" if self.single_copy else "not single-copy"
        yield f"A {self.kind} reference, {copies}; checksum {self.checksum}"
        for each in self.markers:
            index = "indexed" if each.indexed else "indexed on first use"
            size = f"{each.tips:,} tips, {each.columns:,} {each.alphabet} columns"
            yield f"\n{each.name}: {size}; {index}"
            yield f"  model     {each.model or 'fitted on first use'}"
            yield f"  taxa      {_counts(each.taxa) or 'none'}"
            if each.findings:
                yield f"  findings  {_counts(each.findings)}"
        if self.accuracy:
            yield ""
            yield from accuracy_lines(self.accuracy)

    def _repr_html_(self) -> str:
        facts = {"kind": self.kind, "description": self.description or None}
        rows = [(e.name, e.alphabet, e.tips, e.columns, _counts(e.taxa)) for e in self.markers]
        columns = ("marker", "alphabet", "tips", "columns", "taxa")
        return summary_html(self.name, facts, table_html(columns, rows, len(rows)))


def describe_reference(reference: FilePath | None = None) -> Description:
    """Read and check every part of a reference; by default, of the embedded one."""
    listing = read_listing(EMBEDDED if reference is None else reference)
    checksum = listing.checksum()
    return Description(
        *(listing.name, listing.kind, listing.description, listing.single_copy, checksum),
        [_describe(listing, marker) for marker in listing.markers],
        [row for each in listing.markers for row in read_expectations(each.files.get("accuracy"))],
    )


def _describe(listing: Listing, marker: Marker) -> MarkerDescription:
    parts, spec = read_marker(listing, marker)
    return MarkerDescription(
        marker.name or parts.marker,
        parts.alphabet.name,
        len(parts.codes),
        parts.codes.shape[1],
        _model_if_whole(spec) if spec else None,
        is_indexed(marker),
        parts.taxonomy.counts() if parts.taxonomy else {},
        count_findings(read_findings(marker.files.get("checks"))),
    )


def _model_if_whole(spec: AnySpec) -> str | None:
    if isinstance(spec, PartitionSpec):
        return f"partitions {some([entry.name for entry in spec.entries])}"
    return None if (spec.free | spec.counted) & ~Part.LENGTHS else str(spec.model)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
