"""Read the jplace files of any program."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from budwood import __version__
from budwood.core.errors import InputError
from budwood.core.taxonomy import UNASSIGNED, Taxonomy
from budwood.formats.files import FilePath, describe
from budwood.formats.jplace import Jplace
from budwood.jobs.parts import Lineages
from budwood.jobs.placements.inputs import load
from budwood.jobs.placements.lineages import tip_taxonomy
from budwood.jobs.report.parts import VARIANT, Variants
from budwood.jobs.report.shelf import Shelf
from budwood.jobs.report.study import Letters, Study, shelve
from budwood.jobs.results import number
from budwood.labels.reach import label_placements
from budwood.placement.nearest import find_nearest_tips
from budwood.placement.paths import Paths
from budwood.placement.place import Placements

_SUPPORT = 0.95


def read_foreign(
    files: Sequence[FilePath], reference: FilePath | None, taxonomy: Lineages | None, shelf: Shelf
) -> tuple[dict[str, Any], Study]:
    """Return what stands in for run.json, and the placements. Each file is a sample."""
    loaded = load(files)
    jplace, paths = loaded.placements, Paths(loaded.placements.tree)
    records, taxa = _records(jplace, paths), _taxonomy(jplace, reference, taxonomy)
    records["sample"] = loaded.sample
    lineages, tips = [UNASSIGNED], {}
    if taxa is not None:
        lineages, deepest = taxa.lineages, taxa.of_tip.max(axis=1).tolist()
        tips = {tip: lineages[at] for tip, at in zip(paths.tree.tip_names, deepest, strict=True)}
        if len(records):
            placements = Placements(jplace.offsets, *jplace.columns)
            found = label_placements(jplace.tree, taxa, placements, _SUPPORT, any_distance=False)
            records["lineage"] = found.taxon % len(lineages)
    totals = map(number, np.bincount(loaded.sample, records["mass"], len(loaded.samples)))
    record = {
        "command": "report",
        "version": __version__,
        "inputs": [describe(file) for file in files],
        "placed_by": jplace.metadata.get("invocation", ""),
        "samples": {
            name: {"input": total, "placed": total, "left_out": {}, "metadata": {}}
            for name, total in zip(loaded.samples, totals, strict=True)
        },
    }

    def fetch(_: int, wanted: set[int]) -> dict[int, Letters]:
        return {at: Letters(jplace.names[at - 1][0][0]) for at in wanted}

    return record, Study(
        "", paths, tips, lineages, shelve(shelf, paths, [shelf.put(records)]), fetch
    )


def _taxonomy(
    jplace: Jplace, reference: FilePath | None, taxonomy: Lineages | None
) -> Taxonomy | None:
    if reference is not None or taxonomy is not None:
        return tip_taxonomy(jplace.tree, reference, taxonomy)
    if str(jplace.metadata.get("invocation")).startswith("budwood"):
        with suppress(InputError):  # The tree is not the embedded one.
            return tip_taxonomy(jplace.tree, None, None)
    return None


def _records(jplace: Jplace, paths: Paths) -> Variants:
    best, records = jplace.offsets[:-1], np.zeros(len(jplace.names), VARIANT)
    likelihood, weight, distal, pendant = map(np.nan_to_num, jplace.columns[1:])
    distal, pendant = distal.clip(0, paths.tree.length[jplace.edge]), pendant.clip(min=0)
    where = jplace.edge[best], distal[best], pendant[best]
    rows = np.c_[jplace.edge, likelihood, weight, distal, pendant]
    # The file has no sequences, so queries whose every placement is the same count as one.
    records["key"] = [hash(rows[a:b].tobytes()) for a, b in pairwise(jplace.offsets.tolist())]
    records["mass"] = [sum(mass for _, mass in names) for names in jplace.names]
    records["record"] = np.arange(len(records)) + 1
    records["edge"], records["distal"], records["pendant"] = where
    records["weight"] = weight[best]
    records["spread"] = paths.spread(jplace.offsets, jplace.edge, distal, weight)
    records["nearest"], records["distance"] = find_nearest_tips(paths.tree).of(*where)
    return records
