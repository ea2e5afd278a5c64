"""Read the jplace files of any program."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from budwood import __version__
from budwood.core.errors import InputError
from budwood.core.hashing import hash_texts
from budwood.core.sequences import Spans
from budwood.core.spill import Kept, Spill, fetch_value
from budwood.core.taxonomy import UNASSIGNED, Taxonomy
from budwood.formats.files import FilePath, describe
from budwood.formats.jplace import Jplace
from budwood.jobs.parts import Lineages
from budwood.jobs.placements.lineages import tip_taxonomy
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.report.parts import VARIANT, Variants
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.results import number
from budwood.labels.reach import Labeller
from budwood.placement.nearest import NearestTips, find_nearest_tips
from budwood.placement.paths import Nodes, Paths
from budwood.placement.place import Placements

_SUPPORT = 0.95


def read_foreign(
    pool: PlacementsResult,
    files: Sequence[FilePath],
    reference: FilePath | None,
    taxonomy: Lineages | None,
    spill: Spill,
) -> tuple[dict[str, Any], Study]:
    """Return what stands in for run.json, and the placements. Each file is a sample."""
    paths, taxa = Paths(pool.head.tree), _taxonomy(pool.head, reference, taxonomy)
    nearest, lineages, tips = find_nearest_tips(paths.tree), [UNASSIGNED], []
    if taxa is not None:
        lineages, labeller = taxa.lineages, Labeller(pool.head.tree, taxa, _SUPPORT, False)
        tips = [lineages[at] for at in taxa.of_tip.max(axis=1).tolist()]
    blocks, totals, counted = [], [0.0] * len(pool.samples), False
    names: list[list[Kept]] = [[] for _ in pool.samples]
    done = [0] * len(pool.samples)
    for sample, block in (each for each in pool.blocks() if each[1].names):
        records = _records(block, paths, nearest)
        records["sample"], records["record"] = sample, done[sample] + 1 + np.arange(len(records))
        if taxa is not None:
            found = labeller.label(Placements(block.offsets, *block.columns))
            records["lineage"] = found.taxon % len(lineages)
        blocks.append(spill.keep(records))
        names[sample].append(spill.keep_value([own[0][0] if own else "" for own in block.names]))
        counted |= any(mass != 1 for own in block.names for _, mass in own)
        totals[sample] += float(records["mass"].sum())
        done[sample] += len(records)
    record = {
        "command": "report",
        "version": __version__,
        "inputs": [describe(file) for file in files],
        "placed_by": pool.head.metadata.get("invocation", ""),
        "samples": {
            name: {"input": total, "placed": total, "left_out": {}, "metadata": {}}
            for name, total in zip(pool.samples, map(number, totals), strict=True)
        },
    }

    def fetch(sample: int, records: Nodes) -> dict[int, Letters]:
        ids, wanted = (
            (it for kept in names[sample] for it in fetch_value(kept)),
            {*records.tolist()},
        )
        return {at: Letters(name) for at, name in enumerate(ids, 1) if at in wanted}

    return record, Study("", paths, tips, lineages, counted, spill, blocks, fetch)


def _taxonomy(
    jplace: Jplace, reference: FilePath | None, taxonomy: Lineages | None
) -> Taxonomy | None:
    if reference is not None or taxonomy is not None:
        return tip_taxonomy(jplace.tree, reference, taxonomy)
    if str(jplace.metadata.get("invocation")).startswith("budwood"):
        with suppress(InputError):  # The tree is not the embedded one.
            return tip_taxonomy(jplace.tree, None, None)
    return None


def _records(jplace: Jplace, paths: Paths, nearest: NearestTips) -> Variants:
    best, records = jplace.offsets[:-1], np.zeros(len(jplace.names), VARIANT)
    likelihood, weight, distal, pendant = map(np.nan_to_num, jplace.columns[1:])
    distal, pendant = distal.clip(0, paths.tree.length[jplace.edge]), pendant.clip(min=0)
    where = jplace.edge[best], distal[best], pendant[best]
    rows = np.stack([jplace.edge, likelihood, weight, distal, pendant], axis=1)
    ends = jplace.offsets * rows.strides[0]
    # The file has no sequences, so queries whose every placement is the same count as one.
    records["key"] = hash_texts(Spans(rows.ravel().view(np.uint8), ends[:-1], ends[1:]))
    records["mass"] = [sum(mass for _, mass in names) for names in jplace.names]
    records["edge"], records["distal"], records["pendant"] = where
    records["weight"] = weight[best]
    records["spread"] = paths.spread(jplace.offsets, jplace.edge, distal, weight)
    records["nearest"], records["distance"] = nearest.of(*where)
    return records
