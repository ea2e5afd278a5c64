"""Turn the lines of budwood's own jplace files into variants."""

import json
from collections.abc import Iterator
from copy import copy
from itertools import chain

import numpy as np

from budwood.core.hashing import hash_texts
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.tree import Tree
from budwood.core.weaving import pack_names, weave
from budwood.formats.jplace import FIELDS
from budwood.formats.newick import parse_tagged_newick
from budwood.formats.number_rows import parse_joined
from budwood.jobs.report.parts import VARIANT, Variants, pool
from budwood.jobs.run_tables import (
    Numbering,
    Rows,
    line_blocks,
)
from budwood.jobs.store import Store
from budwood.placement.paths import Nodes, Paths

_OPENING_END = b'\n"placements":[\n'
_BEFORE_ROWS, _AFTER_ROWS = len('{"p":[['), len("]],")
_NEWLINE, _QUOTE = b'\n"'


class RecordReader:
    """Walks through one marker's jplace files in step with reads.tsv.

    budwood writes a record a line, so identical placements are parsed once.
    """

    def __init__(self, name: str, lineages: Numbering, tree: Tree | None) -> None:
        self._name, self._lineages, self._tree = name, lineages, tree
        self.paths: Paths | None = None

    def numbering(self, lineages: Numbering) -> "RecordReader":
        twin = copy(self)
        twin._lineages = lineages
        return twin

    def start(self, store: Store) -> None:
        """Go on to the next sample. Its file stays shut until it is needed, if ever."""
        self._done, self._records = 0, self._read_file(store)
        self._waiting = Batch.join([]).spans

    def read(self, rows: Rows) -> Variants:
        blocks, done = [], 0
        while done < len(rows):
            if not len(self._waiting.start):
                if (texts := next(self._records, None)) is None:
                    raise ValueError(f"{self._name} has too few records")
                self._waiting = texts
            size = min(len(self._waiting.start), len(rows) - done)
            own = rows.take(np.arange(done, done + size))
            blocks.append(self._read_records(own, self._waiting.take(slice(size))).view(np.uint8))
            self._waiting, done = self._waiting.take(slice(size, None)), done + size
        return np.concatenate(blocks).view(VARIANT)

    def _read_file(self, store: Store) -> Iterator[Spans]:
        """Yield the text of each record's rows."""
        blocks, opening = line_blocks(store, self._name), bytearray()
        for block in blocks:
            before, found, rest = (b"\n" + block).partition(_OPENING_END)
            if not (self.paths or self._tree):
                opening += before
            if found:
                break
        else:
            return
        if self.paths is None:
            self.set_tree(
                self._tree or parse_tagged_newick(json.loads(opening[:-1] + b"}")["tree"])[0]
            )
        del opening, before
        yield from map(_row_texts, chain([bytearray(rest)], blocks))

    def set_tree(self, tree: Tree) -> None:
        self.paths = Paths(tree)
        hashes = hash_texts(pack_names(tree.tip_names))
        self._tip_rows = np.argsort(hashes)
        self._tip_hashes = hashes[self._tip_rows]

    def _read_records(self, rows: Rows, texts: Spans) -> Variants:
        size, counted = len(rows), "count" in rows.columns
        records = np.zeros(size, VARIANT)
        # A count table's features stay apart even where they are placed alike.
        records["key"] = hash_texts(texts) + 3 * hash_texts(rows["id" if counted else "lineage"])
        records["mass"] = rows.numbers("count") if counted else 1
        records["record"] = np.arange(size)
        block = pool(records)[0]
        rows = rows.take(block["record"])
        self._read_placements(block, texts.take(block["record"]))
        block["lineage"] = self._lineages.of(rows["lineage"])
        block["nearest"] = self._rows_of_tips(rows["nearest_tip"])
        block["distance"] = rows.numbers("tip_distance")
        block["record"] += self._done + 1
        self._done += size
        return block

    def _rows_of_tips(self, names: Spans) -> Nodes:
        hashes = hash_texts(names)
        at = np.searchsorted(self._tip_hashes[:-1], hashes)
        if (self._tip_hashes[at] != hashes).any():
            raise ValueError(f"a nearest tip is not in the tree of {self._name}")
        return self._tip_rows[at]

    def _read_placements(self, block: Variants, texts: Spans) -> None:
        assert self.paths
        parsed = parse_joined(weave(texts, b";").data, len(block), len(FIELDS))
        if parsed is None:
            raise ValueError(f"a placement in {self._name} is not a row of plain numbers")
        (edge, _, weight, distal, pendant), offsets = parsed[0].T.copy(), offsets_of(parsed[1])
        if not 0 <= edge.min() <= edge.max() < len(self.paths.tree):
            raise ValueError(f"a placement in {self._name} is on an edge that the tree lacks")
        block["spread"] = self.paths.spread(offsets, edge, distal, weight)
        best = offsets[:-1]
        block["edge"], block["weight"] = edge[best], weight[best]
        block["distal"], block["pendant"] = distal[best], pendant[best]


def _row_texts(lines: bytearray) -> Spans:
    """The file's last line is too short to be a record."""
    text = np.frombuffer(lines, np.uint8)
    ends, quotes = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == _QUOTE)
    start = np.append(0, ends + 1)[:-1] + _BEFORE_ROWS
    start = start[start < ends]
    stop = quotes[np.searchsorted(quotes, start)] - _AFTER_ROWS
    return Spans(text, start, np.maximum(stop, start))
