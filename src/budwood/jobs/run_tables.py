"""Read the plain tables of a run's folder. Cells are never quoted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from budwood.core.hashing import hash_texts
from budwood.core.sequences import Spans
from budwood.core.weaving import as_bytes, as_names, pack_names
from budwood.formats.files import byte_blocks, naming
from budwood.jobs.keepsakes import TIPS
from budwood.jobs.results import HITS, READS
from budwood.jobs.store import Store

Columns = dict[str, list[str]]
_BLOCK = 1 << 20  # Bytes.
_TAB, _NEWLINE = b"\t\n"


def find(store: Store, name: str) -> str | None:
    """Return the name under which a file is stored, compressed or not."""
    return next((stored for stored in (name, f"{name}.gz") if stored in store), None)


def read_text(store: Store, name: str) -> str:
    return store.read(find(store, name) or name).decode()


def line_blocks(store: Store, name: str) -> Iterator[bytearray]:
    """Stream a file that may be far larger than memory, in blocks that end with a line."""
    rest = bytearray()
    for block in _blocks(store, find(store, name) or name):
        cut = block.rfind(b"\n") + 1
        rest += memoryview(block)[: cut or None]
        if cut:
            yield rest.replace(b"\r\n", b"\n") if b"\r" in rest else rest
            rest = bytearray(memoryview(block)[cut:])
    if rest:
        yield rest + b"\n"


def lines(store: Store, name: str) -> Iterator[str]:
    return chain.from_iterable(it.decode().split("\n")[:-1] for it in line_blocks(store, name))


def _blocks(store: Store, name: str) -> Iterator[bytes]:
    if (path := store.path(name)) is None:
        whole = store.read(name)
        yield from (whole[at : at + _BLOCK] for at in range(0, len(whole), _BLOCK))
        return
    with naming(path):
        yield from (block for block, _ in byte_blocks(path, _BLOCK))


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, with no Python object for a cell."""

    columns: Mapping[str, int]
    text: NDArray[np.uint8]
    start: NDArray[np.int64]  # By row.
    stop: NDArray[np.int64]  # By row and column.

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, name: str) -> Spans:
        at = self.columns[name]
        return Spans(
            self.text, self.stop[:, at - 1] + 1 if at else self.start, self.stop[:, at].copy()
        )

    def take(self, rows: NDArray[np.integer | np.bool_]) -> "Rows":
        return replace(self, start=self.start[rows], stop=self.stop[rows])

    def texts(self, name: str) -> list[str]:
        return as_names(self[name])

    def numbers(self, name: str) -> NDArray[np.float64]:
        return np.array(as_bytes(self[name]), float)

    def equal(self, name: str, text: str) -> NDArray[np.bool_]:
        return hash_texts(self[name]) == hash_texts(pack_names([text]))

    def by(self, name: str) -> Iterator[tuple[str, "Rows"]]:
        """Yield the rows of each value of a column."""
        values = Numbering()
        numbers = values.of(self[name])
        if len(values.texts) == 1:
            yield values.texts[0], self
        else:
            yield from ((text, self.take(numbers == at)) for at, text in enumerate(values.texts))


class Numbering:
    """Numbers texts in order of first appearance."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._hashes, self._numbers = np.empty((2, 0), np.int64)  # In order of hash.

    def of(self, spans: Spans) -> NDArray[np.int64]:
        hashes = hash_texts(spans)
        if len(hashes) > 1 and (hashes == hashes[0]).all():
            return self.of(spans.take(slice(1))).repeat(len(hashes))
        at = np.searchsorted(self._hashes, hashes)
        unknown = np.flatnonzero(np.searchsorted(self._hashes, hashes, "right") == at)
        if len(unknown):
            new, first = np.unique(hashes[unknown], return_index=True)
            places = np.searchsorted(self._hashes, new)
            numbers = len(self.texts) + first.argsort().argsort()
            self._hashes = np.insert(self._hashes, places, new)
            self._numbers = np.insert(self._numbers, places, numbers)
            self.texts += as_names(spans.take(unknown[np.sort(first)]))
            at = np.searchsorted(self._hashes, hashes)
        return self._numbers[at]


def read_rows(store: Store, name: str) -> Iterator[Rows]:
    """Yield one block or more."""
    blocks = line_blocks(store, name)
    header, _, first = next(blocks, bytearray()).partition(b"\n")
    columns = {heading: at for at, heading in enumerate(header.decode().split("\t"))}
    for block in chain([first], blocks):
        text = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero(text <= _NEWLINE)
        ends = ends[text[ends] >= _TAB]
        lines = np.flatnonzero(text[ends] == _NEWLINE)
        if (np.diff(lines, prepend=-1) != len(columns)).any():
            raise ValueError(f"a row of {name} does not have the columns {[*columns]}")
        yield Rows(
            columns, text, np.append(0, ends[lines] + 1)[:-1], ends.reshape(-1, len(columns))
        )


def read_columns(store: Store, name: str) -> Columns:
    blocks = list(read_rows(store, name))
    return {it: [cell for rows in blocks for cell in rows.texts(it)] for it in blocks[0].columns}


def placed_rows(store: Store) -> Iterator[tuple[str, Rows]]:
    """Yield blocks of a sample's rows that have a jplace record, each of one marker, in order."""
    for rows in read_rows(store, find(store, HITS) or READS):
        yield from rows.take(rows.equal("status", "placed")).by("marker")


def tip_rows(store: Store) -> Iterator[tuple[str, Rows]]:
    """Yield blocks of tips by marker. Older runs, and those without a taxonomy, have none."""
    for rows in read_rows(store, TIPS) if TIPS in store else ():
        yield from rows.by("marker")
