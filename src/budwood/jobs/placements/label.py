"""Give lineages to the placements of any program."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.memory import Memory, memory_budget
from budwood.core.spill import Kept, Spill, fetch_value
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.formats.jplace import Jplace
from budwood.formats.table import format_rows
from budwood.jobs import display
from budwood.jobs.options import check_share
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.parts import Lineages
from budwood.jobs.placements.inputs import Inputs, Names, find_sources, protect_sources
from budwood.jobs.placements.lineages import tip_taxonomy
from budwood.jobs.placements.loading import open_stream
from budwood.jobs.results import number
from budwood.labels.reach import Labeller
from budwood.placement.place import Placements

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    id: str
    lineage: str
    support: float  # The placement weight inside the taxon; it is not calibrated.
    taxid: int | None
    edge: int  # As the first input numbers it.
    weight: float
    pendant_length: float
    nearest_tip: str
    tip_distance: float
    sample: str
    reads: float


@dataclass(frozen=True, eq=False)
class LabelResult:
    """Iterate over it for each sequence's row, in the order given."""

    sequences: int
    labelled: int  # Those with a lineage.
    _blocks: Sequence[Kept] = field(repr=False)  # The columns of each.

    def __iter__(self) -> Iterator[Labelled]:
        for block in self._blocks:
            yield from map(Labelled, *fetch_value(block))

    @cached_property
    def rows(self) -> list[Labelled]:
        return list(self)

    @property
    def table(self) -> str:
        return "".join(self.lines())

    def lines(self) -> Iterator[str]:
        """Yield the table in pieces."""
        yield format_rows([Labelled._fields])
        yield from (format_rows(zip(*fetch_value(block), strict=True)) for block in self._blocks)

    def to_pandas(self) -> "DataFrame":
        return display.frame(Labelled._fields, self).astype({"taxid": "Int64"})

    def _repr_html_(self) -> str:
        facts = {"Sequences": self.sequences, "With a lineage": self.labelled}
        table = display.table_html(Labelled._fields, self, self.sequences)
        return display.summary_html("Labels", facts, table)


def label(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    reference: FilePath | None = None,
    taxonomy: Lineages | None = None,
    support: float = 0.95,
    any_distance: bool = False,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> LabelResult:
    """Name the taxon that holds each sequence's best placements, up to `support` of the weight.

    A rank is left out if the sequence is farther from the nearest tip than tips of one taxon are
    from each other, unless `any_distance`. Lineages come from `taxonomy`, else from `reference`,
    else from the embedded reference.
    """
    check_share("--support", support)
    check_files(output, force=force)
    sources = find_sources(inputs, sample, marker)
    protect_sources([output], sources, taxonomy)
    stream = open_stream(sources, prefix, memory_budget(memory))
    taxa = tip_taxonomy(stream.tree, reference, taxonomy)
    table = _Table(stream.tree, taxa, Labeller(stream.tree, taxa, support, any_distance))
    for at, block in stream.blocks:
        if block.names:
            table.add(block, stream.samples[at])
    result = LabelResult(table.sequences, table.labelled, table.blocks)
    write_files({output: result.lines()})
    log.info("Labelled %s of %s sequences", f"{result.labelled:,}", f"{result.sequences:,}")
    return result


class _Table:
    def __init__(self, tree: Tree, taxa: Taxonomy, labeller: Labeller) -> None:
        self._labeller, self._spill = labeller, Spill()
        self._lineages, self._tips = (
            np.array(taxa.lineages, object),
            np.array(tree.tip_names, object),
        )
        self._taxids = np.array([taxid or None for taxid in [*taxa.taxid.tolist(), 0]], object)
        self.blocks: list[Kept] = []
        self.sequences = self.labelled = 0

    def add(self, block: Jplace, sample: str) -> None:
        found = self._labeller.label(Placements(block.offsets, *block.columns))
        best = block.offsets[:-1]
        columns: tuple[NDArray[Any], ...] = (
            self._lineages[found.taxon],
            found.support.round(4),
            self._taxids[found.taxon],
            block.numbers[block.edge[best]],
            block.weight[best],
            block.pendant[best],
            self._tips[found.nearest_tip],
            found.tip_distance.round(6),
        )
        entry = np.repeat(np.arange(len(best)), list(map(len, block.names)))
        ids = [name for own in block.names for name, _ in own]
        reads = [number(mass) for own in block.names for _, mass in own]
        cells = [ids, *(column[entry].tolist() for column in columns), [sample] * len(ids), reads]
        self.blocks.append(self._spill.keep_value(cells))
        self.sequences += len(ids)
        self.labelled += int(np.count_nonzero(found.taxon[entry] != NO_TAXON))
