"""Read the placements of a run of `place` or `profile`, a block of reads at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from budwood.core.output import SEAL
from budwood.core.spill import Kept, Spill
from budwood.core.tree import Tree
from budwood.core.weaving import pack_names
from budwood.core.workers import Workers
from budwood.jobs.keepsakes import SEQUENCES
from budwood.jobs.report.parts import Variants
from budwood.jobs.report.records import RecordReader
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.results import JPLACE
from budwood.jobs.run_tables import (
    Numbering,
    find,
    placed_rows,
    read_rows,
    tip_rows,
)
from budwood.jobs.store import Store
from budwood.placement.paths import Nodes

_MOST_SENT = 1_000_000  # Reads of a sample that a worker returns at once.
_Block = tuple[str, Variants, bool]  # Its marker, and whether its rows have counts.


def read_studies(
    store: Store,
    record: Mapping[str, Any],
    trees: Mapping[str, Tree],
    spill: Spill,
    workers: Workers | None = None,
) -> list[Study]:
    """Return one for each marker. A marker's tree is parsed unless it is among `trees`.

    Given all trees, a cluster's `workers` read the samples that they see.
    """
    stores = [store.within(about["folder"]) for about in record.get("samples", {}).values()]
    stores = stores or [store]
    files = record.get("placements") or {" ".join(record["reference"]["marker"].split()): JPLACE}
    lineages, counted = Numbering(), False
    readers = {
        marker: RecordReader(name, lineages, trees.get(marker)) for marker, name in files.items()
    }
    elsewhere: Iterable[tuple[list[str], list[_Block]] | None] = [None] * len(stores)
    if workers and workers.remote and store.folder and len(stores) > 1:
        for marker, reader in readers.items():
            reader.set_tree(trees[marker])
        sizes = (about["placed"] for about in record["samples"].values())
        whole = (
            replace(own, folder=store.folder.absolute()) if size <= _MOST_SENT else None
            for own, size in zip(stores, sizes, strict=True)
        )
        elsewhere = workers.map(_read_whole, readers, whole)
    blocks: dict[str, list[Kept]] = {marker: [] for marker in files}
    for sample, (own, found) in enumerate(zip(stores, elsewhere, strict=True)):
        numbers = lineages.of(pack_names(found[0])) if found else None
        for marker, block, has_counts in found[1] if found else _read_sample(readers, own):
            if numbers is not None:
                block["lineage"] = numbers[block["lineage"]]
            block["sample"], counted = sample, has_counts
            blocks[marker].append(spill.keep(block))
    tips = _tip_lineages(store)
    return [
        Study(
            *(marker, reader.paths, tips.get(marker, []), lineages.texts, counted),
            *(spill, blocks[marker], partial(_fetch, stores, marker, files[marker])),
        )
        for marker, reader in readers.items()
        if reader.paths
    ]


def _read_sample(readers: Mapping[str, RecordReader], store: Store) -> Iterator[_Block]:
    for reader in readers.values():
        reader.start(store)
    for marker, rows in placed_rows(store):
        yield marker, readers[marker].read(rows), "count" in rows.columns


def _read_whole(
    readers: Mapping[str, RecordReader], store: Store | None
) -> tuple[list[str], list[_Block]] | None:
    """On a worker, return a sample's blocks, and the lineages that their numbers stand for."""
    if store is None or SEAL not in store:
        return None
    lineages = Numbering()
    own = {marker: reader.numbering(lineages) for marker, reader in readers.items()}
    return lineages.texts, list(_read_sample(own, store))


def _tip_lineages(store: Store) -> dict[str, list[str]]:
    """Tips that have one lineage share its text."""
    lineages, found = Numbering(), dict[str, list[str]]()
    for marker, rows in tip_rows(store):
        numbers = lineages.of(rows["lineage"]).tolist()
        found.setdefault(marker, []).extend(map(lineages.texts.__getitem__, numbers))
    return found


def _fetch(
    stores: Sequence[Store], marker: str, jplace: str, sample: int, records: Nodes
) -> dict[int, Letters]:
    store, name = stores[sample], jplace.replace(JPLACE, SEQUENCES)
    found: dict[int, Letters] = {}
    for rows in read_rows(store, name) if find(store, name) else ():
        numbers = rows.numbers("record").astype(np.int64)
        wanted = np.isin(numbers, records)
        cells = map(rows.take(wanted).texts, ("id", "sequence", "mate"))
        found.update(zip(numbers[wanted].tolist(), map(Letters, *cells), strict=True))
    if missing := set(records.tolist()) - found.keys():  # Older runs kept no sequences.
        ids = (it for own, rows in placed_rows(store) if own == marker for it in rows.texts("id"))
        found |= {at: Letters(name) for at, name in enumerate(ids, 1) if at in missing}
    return found
