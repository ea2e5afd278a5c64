"""Pick the sequences to which their own run gave a taxon's label."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import UNASSIGNED, Taxonomy
from budwood.formats.jplace import Jplace
from budwood.jobs.parts import Lineages, load_lineages
from budwood.jobs.placements.lineages import find_taxon
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.placements.runs import RunSample
from budwood.jobs.run_tables import Numbering


def select_labelled(
    taxon: str, pool: PlacementsResult, runs: Sequence[RunSample], tips: Lineages | None
) -> PlacementsResult | None:
    """Return None if the runs have no labels.

    A result in memory has no lineages of `tips`, so only the labels' taxa are known.
    """
    lineages = Numbering()
    for run, own in zip(runs, pool.by_sample(), strict=True):
        if sum(1 for _ in run.labels(lineages)) != len(own):
            raise run.mismatch()
    if not (used := [label for label in lineages.texts if label not in ("", UNASSIGNED)]):
        return None
    taxa = Taxonomy.from_lineages(
        load_lineages(tips or dict(zip(used, used, strict=True))).values()
    )
    start = f"{find_taxon(taxon, taxa, 'tip of the tree' if tips else 'sequence')[0]}; "
    inside = np.array([f"{label}; ".startswith(start) for label in lineages.texts])
    labels = (label for run in runs for label in run.labels(lineages))

    def choose(block: Jplace) -> NDArray[np.bool_]:
        return inside[np.fromiter(islice(labels, len(block.names)), np.int64)]

    return pool.select(choose)
