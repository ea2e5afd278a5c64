"""Give lineages to the placements of any program."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from budwood.core.taxonomy import UNASSIGNED
from budwood.formats.files import FilePath
from budwood.jobs import display
from budwood.jobs.options import check_share
from budwood.jobs.parts import Lineages
from budwood.jobs.placements.inputs import Inputs, Names, load
from budwood.jobs.placements.lineages import tip_taxonomy
from budwood.jobs.tree.outputs import check_files, format_table, write_files
from budwood.labels.reach import label_placements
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
    rows: list[Labelled] = field(repr=False)

    @property
    def table(self) -> str:
        return format_table(Labelled._fields, self.rows)

    def to_pandas(self) -> "DataFrame":
        return display.frame(Labelled._fields, self.rows).astype({"taxid": "Int64"})

    def _repr_html_(self) -> str:
        facts = {"Sequences": len(self.rows), "With a lineage": _named(self.rows)}
        table = display.table_html(Labelled._fields, self.rows, len(self.rows))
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
    force: bool = False,
) -> LabelResult:
    """Name the taxon that holds each sequence's best placements, up to `support` of the weight.

    A rank is left out if the sequence is farther from the nearest tip than tips of one taxon are
    from each other, unless `any_distance`. Lineages come from `taxonomy`, else from `reference`,
    else from the embedded reference.
    """
    check_share("--support", support)
    check_files(output, force=force)
    pool = load(inputs, sample=sample, marker=marker, prefix=prefix)
    jplace, tree, best = pool.placements, pool.placements.tree, pool.placements.offsets[:-1]
    taxa = tip_taxonomy(tree, reference, taxonomy)
    result = LabelResult([])
    if len(best):
        placements = Placements(jplace.offsets, *jplace.columns)
        found = label_placements(tree, taxa, placements, support, any_distance=any_distance)
        columns = (
            np.array(taxa.lineages, object)[found.taxon],
            found.support.round(4),
            np.array([taxid or None for taxid in [*taxa.taxid.tolist(), 0]], object)[found.taxon],
            jplace.numbers[jplace.edge[best]],
            jplace.weight[best],
            jplace.pendant[best],
            np.array(tree.tip_names, object)[found.nearest_tip],
            found.tip_distance.round(6),
        )
        cells = list(zip(*(column.tolist() for column in columns), strict=True))
        result.rows.extend(
            Labelled._make((name, *cells[entry], own, reads))
            for entry, name, own, reads in pool.each()
        )
    if output is not None:
        write_files({output: [result.table]})
    log.info("Labelled %s of %s sequences", f"{_named(result.rows):,}", f"{len(result.rows):,}")
    return result


def _named(rows: list[Labelled]) -> int:
    return sum(row.lineage != UNASSIGNED for row in rows)
