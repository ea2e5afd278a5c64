"""Read the placements of a run of `place` or `profile`, a block of reads at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.formats.jplace import FIELDS
from budwood.formats.newick import parse_tagged_newick
from budwood.jobs.keepsakes import SEQUENCES, TIPS
from budwood.jobs.report.study import VARIANT, Letters, Study, Variants, gather, pool
from budwood.jobs.report.tables import columns, find, lines, read_columns
from budwood.jobs.results import HITS, JPLACE, READS
from budwood.jobs.store import Store
from budwood.placement.paths import Paths

_BLOCK = 20_000
_ROWS_START = len('{"p":[[')


def read_studies(store: Store, record: Mapping[str, Any], trees: Mapping[str, Tree]) -> list[Study]:
    """Return one for each marker. A marker's tree is parsed unless it is among `trees`."""
    stores = [store.within(about["folder"]) for about in record.get("samples", {}).values()]
    stores = stores or [store]
    files = record.get("placements") or {" ".join(record["reference"]["marker"].split()): JPLACE}
    lineages: dict[str, int] = defaultdict(count().__next__)
    readers = {marker: _Reader(name, lineages, trees.get(marker)) for marker, name in files.items()}
    for sample, own in enumerate(stores):
        for reader in readers.values():
            reader.start(own)
        for marker, cells in _placed(own):
            readers[marker].add(cells)
        for reader in readers.values():
            reader.finish(sample)
    tips = _tip_lineages(store)
    return [
        Study(
            marker,
            reader.paths,
            tips[marker],
            list(lineages),
            *gather(reader.paths, reader.samples),
            partial(_fetch, stores, marker, files[marker]),
        )
        for marker, reader in readers.items()
        if reader.paths
    ]


def _placed(store: Store) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Yield blocks of the rows that have a jplace record, each of one marker, as columns."""
    table = lines(store, find(store, HITS) or READS)
    header = next(table, "")
    placed = (line for line in table if "\tplaced\t" in line)
    while rows := list(islice(placed, _BLOCK)):
        cells = columns(header, rows)
        by_marker = defaultdict(list)
        if len(set(cells["marker"])) == 1 and set(cells["status"]) == {"placed"}:
            yield cells["marker"][0], cells
            continue
        for row, marker, status in zip(rows, cells["marker"], cells["status"], strict=True):
            if status == "placed":
                by_marker[marker].append(row)
        yield from ((marker, columns(header, own)) for marker, own in by_marker.items())


class _Reader:
    """Walks through one marker's jplace files in step with reads.tsv.

    budwood writes a record a line, so identical placements are parsed once.
    """

    def __init__(self, name: str, lineages: dict[str, int], tree: Tree | None) -> None:
        self._name, self._lineages, self._tree = name, lineages, tree
        self.paths: Paths | None = None
        self.samples: list[Variants] = []

    def start(self, store: Store) -> None:
        self._blocks, self._done = [np.empty(0, VARIANT)], 0
        self._lines = lines(store, self._name)
        if self._name != JPLACE and not find(store, self._name):
            return  # The sample has no read of this marker.
        opening = "".join(takewhile(lambda line: line != '"placements":[', self._lines))
        if self.paths is None:
            tree = self._tree or parse_tagged_newick(json.loads(opening[:-1] + "}")["tree"])[0]
            self.paths = Paths(tree)
            self._tip_rows = dict(zip(self.paths.tree.tip_names, count()))

    def add(self, cells: Mapping[str, Sequence[str]]) -> None:
        size, weighted = len(cells["id"]), "count" in cells
        texts = [line[_ROWS_START : line.index("]],")] for line in islice(self._lines, size)]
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
        self._blocks.append(block)
        self._done += size

    def _read_rows(self, block: Variants, texts: Sequence[str]) -> None:
        assert self.paths
        offsets = offsets_of(np.array([text.count("[") + 1 for text in texts]))
        rows = "\n".join(texts).replace("],[", "\n").split("\n")
        wanted = [at for at, field in enumerate(FIELDS) if field != "likelihood"]
        edge, weight, distal, pendant = np.loadtxt(rows, delimiter=",", usecols=wanted, ndmin=2).T
        block["spread"] = self.paths.spread(offsets, edge.astype(np.int32), distal, weight)
        best = offsets[:-1]
        block["edge"], block["weight"] = edge[best], weight[best]
        block["distal"], block["pendant"] = distal[best], pendant[best]

    def finish(self, sample: int) -> None:
        self.samples.append(pool(np.concatenate(self._blocks))[0])
        self.samples[-1]["sample"] = sample


def _tip_lineages(store: Store) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    if TIPS in store:
        for marker, tip, lineage in zip(*read_columns(store, TIPS).values(), strict=True):
            found[marker][tip] = lineage
    return found


def _fetch(
    stores: Sequence[Store], marker: str, jplace: str, sample: int, records: set[int]
) -> dict[int, Letters]:
    store, name, found = stores[sample], jplace.replace(JPLACE, SEQUENCES), {}
    if find(store, name):
        wanted = set(map(str, records))
        rows = (row for row in lines(store, name) if row[: row.index("\t")] in wanted)
        found = {int(at): Letters(*cells) for at, *cells in (row.split("\t") for row in rows)}
    if missing := records - found.keys():  # Older runs kept no sequences.
        ids = (name for own, cells in _placed(store) if own == marker for name in cells["id"])
        found |= {at: Letters(name) for at, name in enumerate(ids, 1) if at in missing}
    return found
