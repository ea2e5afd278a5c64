"""Read the placements of a run of `place` or `profile`, a block of reads at a time."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.formats.jplace import FIELDS
from budwood.formats.newick import parse_tagged_newick
from budwood.formats.number_rows import parse_groups
from budwood.jobs.keepsakes import SEQUENCES
from budwood.jobs.report.parts import VARIANT, Variants, pool
from budwood.jobs.report.shelf import Shelf, Shelved
from budwood.jobs.report.study import Letters, Study, shelve
from budwood.jobs.results import JPLACE
from budwood.jobs.run_tables import find, lines, placed_rows, tip_lineages
from budwood.jobs.store import Store
from budwood.placement.paths import Paths

_ROWS_START = len('{"p":[[')


def read_studies(
    store: Store, record: Mapping[str, Any], trees: Mapping[str, Tree], shelf: Shelf
) -> list[Study]:
    """Return one for each marker. A marker's tree is parsed unless it is among `trees`."""
    stores = [store.within(about["folder"]) for about in record.get("samples", {}).values()]
    stores = stores or [store]
    files = record.get("placements") or {" ".join(record["reference"]["marker"].split()): JPLACE}
    lineages: dict[str, int] = defaultdict(count().__next__)
    readers = {marker: _Reader(name, lineages, trees.get(marker)) for marker, name in files.items()}
    blocks: dict[str, list[Shelved]] = {marker: [] for marker in files}
    for sample, own in enumerate(stores):
        for reader in readers.values():
            reader.start(own)
        for marker, cells in placed_rows(own):
            block = readers[marker].read(cells)
            block["sample"] = sample
            blocks[marker].append(shelf.put(block))
    tips = tip_lineages(store)
    return [
        Study(
            marker,
            reader.paths,
            tips[marker],
            list(lineages),
            shelve(shelf, reader.paths, blocks[marker]),
            partial(_fetch, stores, marker, files[marker]),
        )
        for marker, reader in readers.items()
        if reader.paths
    ]


class _Reader:
    """Walks through one marker's jplace files in step with reads.tsv.

    budwood writes a record a line, so identical placements are parsed once.
    """

    def __init__(self, name: str, lineages: dict[str, int], tree: Tree | None) -> None:
        self._name, self._lineages, self._tree = name, lineages, tree
        self.paths: Paths | None = None

    def start(self, store: Store) -> None:
        self._done = 0
        self._lines = lines(store, self._name)
        if self._name != JPLACE and not find(store, self._name):
            return  # The sample has no read of this marker.
        opening = "".join(takewhile(lambda line: line != '"placements":[', self._lines))
        if self.paths is None:
            tree = self._tree or parse_tagged_newick(json.loads(opening[:-1] + "}")["tree"])[0]
            self.paths = Paths(tree)
            self._tip_rows = dict(zip(self.paths.tree.tip_names, count()))

    def read(self, cells: Mapping[str, Sequence[str]]) -> Variants:
        size, weighted = len(cells["id"]), "count" in cells
        texts = [
            line[_ROWS_START : line.index('"', _ROWS_START) - len("]],")]
            for line in islice(self._lines, size)
        ]
        # A count table's features stay apart even where they are placed alike.
        keys = zip(texts, cells["id" if weighted else "lineage"], strict=True)
        records = np.zeros(size, VARIANT)
        records["key"] = np.fromiter(map(hash, keys), np.int64, size)
        records["mass"] = np.array(cells["count"], float) if weighted else 1
        records["record"] = np.arange(size)
        block = pool(records)[0]
        first = block["record"].tolist()
        self._read_rows(block, [texts[row] for row in first])
        block["lineage"] = [self._lineages[cells["lineage"][row]] for row in first]
        block["nearest"] = [self._tip_rows[cells["nearest_tip"][row]] for row in first]
        block["distance"] = [float(cells["tip_distance"][row]) for row in first]
        block["record"] += self._done + 1
        self._done += size
        return block

    def _read_rows(self, block: Variants, texts: Sequence[str]) -> None:
        assert self.paths
        if (parsed := parse_groups(texts, len(FIELDS))) is None:
            raise ValueError(f"a placement in {self._name} is not a row of plain numbers")
        (edge, _, weight, distal, pendant), offsets = parsed[0].T.copy(), offsets_of(parsed[1])
        block["spread"] = self.paths.spread(offsets, edge.astype(np.int32), distal, weight)
        best = offsets[:-1]
        block["edge"], block["weight"] = edge[best], weight[best]
        block["distal"], block["pendant"] = distal[best], pendant[best]


def _fetch(
    stores: Sequence[Store], marker: str, jplace: str, sample: int, records: set[int]
) -> dict[int, Letters]:
    store, name, found = stores[sample], jplace.replace(JPLACE, SEQUENCES), {}
    if find(store, name):
        wanted = set(map(str, records))
        rows = (row for row in lines(store, name) if row[: row.index("\t")] in wanted)
        found = {int(at): Letters(*cells) for at, *cells in (row.split("\t") for row in rows)}
    if missing := records - found.keys():  # Older runs kept no sequences.
        ids = (name for own, cells in placed_rows(store) if own == marker for name in cells["id"])
        found |= {at: Letters(name) for at, name in enumerate(ids, 1) if at in missing}
    return found
