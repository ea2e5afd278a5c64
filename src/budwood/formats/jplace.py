"""jplace: written as version 3 in strict JSON, read in every dialect."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.core.sequences import Batch, Spans, gather, offsets_of, owners
from budwood.core.tree import Tree
from budwood.core.weaving import as_names, pack_names, weave
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.newick import format_newick, parse_tagged_newick
from budwood.formats.number_rows import parse_groups
from budwood.formats.numbers import format_groups, group_spans

FIELDS = ("edge_num", "likelihood", "like_weight_ratio", "distal_length", "pendant_length")
_DECIMALS = (0, 4, 6, 7, 7)
CLOSING = "\n]}\n"
_ROWS_AT_ONCE = 1 << 14
_UNPLACED = -1  # APPLES's edge for a query that it could not place.
_OLD_ROOT_TAG = re.compile(r"\)\[(\d+)\];")  # With no length before it, it reads as a comment.
_PLAIN_ROWS = re.compile(r'"p"\s*:\s*\[\s*\[([^"{}]*)\]\s*\]')
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_DIGITS = 15  # A float holds any number of so many.
_UNESCAPED = bytes(range(32, 127)).translate(None, b'"\\')
_json = json.JSONEncoder(allow_nan=False).encode
_string = json.encoder.encode_basestring_ascii
_compact = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode


def format_placements(
    offsets: NDArray[np.int64],
    edge: NDArray[np.integer],
    likelihood: NDArray[np.floating],
    weight: NDArray[np.floating],
    distal: NDArray[np.floating],
    pendant: NDArray[np.floating],
) -> Spans:
    """Return each query's rows as text for `format_records`; empty if it has none."""
    rows = np.stack([edge, likelihood, weight, distal, pendant], axis=1, dtype=np.float64)
    if not np.isfinite(rows).all():
        raise ValueError("a placement holds a number that is not finite")
    return group_spans(rows, _DECIMALS, offsets, b",", b"],[")


def format_records(ids: Spans, rows: Spans, masses: NDArray[np.float64] | None = None) -> bytes:
    """Return placed queries' records, one a line, with commas between them."""
    if weave(ids).data.tobytes().translate(None, _UNESCAPED):
        ids = pack_names([_string(name)[1:-1] for name in as_names(ids)])
    names: tuple[Spans | bytes, ...] = (b']],"n":["', ids, b'"]},\n')
    if masses is not None:
        numbers = Batch.join([b"%.15g" % mass for mass in masses.tolist()]).spans
        names = (b']],"nm":[["', ids, b'",', numbers, b"]]},\n")
    return weave(b'{"p":[[', rows, *names).data[:-2].tobytes()


def format_opening(tree: str, metadata: Mapping[str, Any], fields: Sequence[str] = FIELDS) -> str:
    """Return what comes before the records. `tree` is Newick with edge numbers."""
    return (
        f'{{"version":3,\n"metadata":{_json(_finite(dict(metadata)))},\n"fields":{_json(fields)},\n'
        f'"tree":{_json(tree)},\n"placements":['
    )


@dataclass(frozen=True, eq=False)
class Jplace:
    """Entry i has the rows `offsets[i]:offsets[i + 1]`, best first; none if it was not placed."""

    tree: Tree
    names: list[list[tuple[str, float]]]  # Each entry's names, with their masses.
    offsets: NDArray[np.int64]
    edge: NDArray[np.int32]  # The node of `tree` below the edge, however the file numbered it.
    likelihood: NDArray[np.float64]  # NaN where the file has none.
    weight: NDArray[np.float64]
    distal: NDArray[np.float64]
    pendant: NDArray[np.float64]
    metadata: dict[str, Any]
    numbers: NDArray[np.int64]  # The file's number for the edge above each node, or -1.
    others: dict[str, NDArray[Any]] = field(default_factory=dict)  # Further fields, by row.

    @property
    def columns(self) -> tuple[NDArray[Any], ...]:
        """The arrays of `FIELDS`."""
        return self.edge, self.likelihood, self.weight, self.distal, self.pendant

    def take(self, entries: NDArray[np.integer], most_rows: int | None = None) -> "Jplace":
        rows, offsets = gather(self.offsets, entries)
        if most_rows is not None:
            kept = np.flatnonzero(np.arange(len(rows)) - offsets[owners(offsets)] < most_rows)
            rows, offsets = rows[kept], np.searchsorted(kept, offsets)
        return replace(
            self,
            names=[self.names[entry] for entry in entries.tolist()],
            offsets=offsets,
            edge=self.edge[rows],
            likelihood=self.likelihood[rows],
            weight=self.weight[rows],
            distal=self.distal[rows],
            pendant=self.pendant[rows],
            others={name: column[rows] for name, column in self.others.items()},
        )


def format_jplace(head: Jplace, blocks: Iterable[Jplace], on_root: bool) -> Iterator[str]:
    """Yield version 3 in pieces, with every field and digit, and edges numbered in post-order.

    The entries are those of `blocks`, which have the fields of `head`. `on_root` tells whether
    any lies above the root.
    """
    tree = format_newick(head.tree, edge_numbers=True)
    if on_root:
        tree = f"{tree[:-1]}{{{head.tree.root}}};"
    yield format_opening(tree, head.metadata, [*FIELDS, *head.others])
    for number, block in enumerate(block for block in blocks if block.names):
        texts = _row_texts([*block.columns, *block.others.values()], block.offsets)
        entries = (
            f'{{"p":{text},"n":[{_string(names[0][0])}]}}'
            if len(names) == 1 and names[0][1] == 1
            else f'{{"p":{text},"nm":{_compact(names)}}}'
            for text, names in zip(texts, block.names, strict=True)
        )
        yield "," * (number > 0) + "\n" + ",\n".join(entries)
    yield CLOSING


def _row_texts(columns: Sequence[NDArray[Any]], offsets: NDArray[np.int64]) -> list[str]:
    """Return each entry's rows as JSON. The kernel prints them if it would lose no digit."""
    if len(columns) == len(FIELDS) and np.diff(offsets).all():
        values = np.stack(columns, axis=1, dtype=np.float64)
        if (largest := np.abs(values).max(axis=0, initial=1)).max() < 10**_DIGITS:
            decimals = _DIGITS - 1 - np.log10(largest).astype(np.int64)
            if np.array_equal(np.rint(values * 10.0**decimals) / 10.0**decimals, values):
                texts = format_groups(values, decimals.tolist(), offsets, b",", b"],[")
                return [f"[[{text.decode()}]]" for text in texts]
    rows = list(zip(*map(_with_nulls, columns), strict=True))
    return [_compact(rows[start:stop]) for start, stop in pairwise(offsets.tolist())]


def _with_nulls(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind != "O" and np.isfinite(column).all():
        return column.tolist()
    return _finite(column.tolist())


def _finite(value: Any) -> Any:
    """Put None for NaN and infinity, at any depth."""
    return json.loads(json.dumps(value), parse_constant=_null)


def read_jplace(path: FilePath) -> Jplace:
    text = read_text(path)
    with naming(path):
        return parse_jplace(text)


def parse_jplace(text: str) -> Jplace:
    with explaining_jplace():
        return interpret(*parse_entries(text))


@contextmanager
def explaining_jplace() -> Iterator[None]:
    """Turn whatever goes wrong with a file's JSON into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not a jplace file: {error} is missing") from error
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError("not a jplace file: it is empty") from error
        raise InputError(f"not a jplace file: its JSON is broken or cut short ({error})") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"not a jplace file: {error}") from error


def parse_entries(text: str) -> tuple[dict[str, Any], "Entries"]:
    """Return the document, with None in the place of each entry, and the entries."""
    document, entries = _parse_plain(text) or _parse_any(text)
    if not isinstance(document, dict):
        raise InputError("not a jplace file: expected an object with 'tree' and 'placements'")
    return document, entries


def _parse_any(text: str) -> tuple[dict[str, Any], "Entries"]:
    entries = Entries()
    return json.loads(text, strict=False, object_hook=entries.add, parse_constant=_null), entries


def _parse_plain(text: str) -> tuple[dict[str, Any], "Entries"] | None:
    """If every row is five plain numbers, as most programs write, leave only the rest to `json`."""
    pieces = _PLAIN_ROWS.split(text)
    rest, texts, blocks = '"p":[]'.join(pieces[::2]), pieces[1::2], []
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        if (block := parse_groups(texts[start : start + _ROWS_AT_ONCE], len(FIELDS))) is None:
            return None
        blocks.append(block)
    count = len(texts)
    del pieces, texts
    try:
        document, entries = _parse_any(rest)
    except json.JSONDecodeError:  # Its line and column should be those of the whole text.
        return None
    if len(entries.sizes) != count or any(entries.sizes):
        return None
    entries.fill(blocks)
    return document, entries


def _null(_: str) -> None:
    """Stand in for NaN and Infinity, which strict JSON lacks."""


class Entries:
    """Packs entries into arrays while they are parsed, as lists would take ten times the room."""

    def __init__(self) -> None:
        self.names: list[list[tuple[str, float]]] = []
        self.sizes: list[int] = []
        self._rows: list[list[Any]] = []
        self._packed: list[list[NDArray[Any]]] = []

    def add(self, entry: dict[str, Any]) -> dict[str, Any] | None:
        if not isinstance(entry.get("p"), list):
            return entry
        self.names.append(_names(entry))
        self.sizes.append(len(entry["p"]))
        self._rows += entry["p"]
        if len(self._rows) >= _ROWS_AT_ONCE:
            self._pack()
        return None

    def fill(self, blocks: Sequence[tuple[NDArray[np.float64], NDArray[np.int64]]]) -> None:
        """Give the entries, which have no rows, those from `parse_groups`."""
        self.sizes = [size for _, sizes in blocks for size in sizes.tolist()]
        self._packed = [list(rows.T) for rows, _ in blocks]

    def columns(self, count: int) -> list[NDArray[Any]]:
        self._pack()
        if any(len(columns) != count for columns in self._packed):
            raise InputError(f"a placement does not have a value for each of the {count} fields")
        return [*map(np.concatenate, zip(*self._packed, strict=True))] or [np.zeros(0)] * count

    def _pack(self) -> None:
        if len(set(map(len, self._rows))) > 1:
            self._packed.append([])
        elif self._rows:
            self._packed.append([_column(cells) for cells in zip(*self._rows, strict=True)])
        self._rows = []


def _column(cells: Sequence[Any]) -> NDArray[Any]:
    if set(map(type, cells)) <= {int, float}:
        return np.array(cells)
    return np.fromiter(cells, object, len(cells))


def _names(entry: dict[str, Any]) -> list[tuple[str, float]]:
    if "nm" in entry:
        return [(str(name), float(mass)) for name, mass in entry["nm"]]
    names = entry["n"] if isinstance(entry["n"], list) else [entry["n"]]
    mass = float(entry["m"]) / len(names) if "m" in entry and names else 1.0
    return [(str(name), mass) for name in names]


def _whole(text: str) -> str:
    """JSON can spell half of a character, which no output could hold."""
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise InputError(f"a name holds {half[0]!r}, which is not a character")
    return text


def _check_names(names: list[list[tuple[str, float]]], before: int) -> None:
    pairs = list(chain.from_iterable(names))
    _whole("".join(map(itemgetter(0), pairs)))
    masses = np.fromiter(map(itemgetter(1), pairs), np.float64, len(pairs))
    if len(odd := np.flatnonzero(~((masses >= 0) & (masses < np.inf)))):
        entry = np.searchsorted(np.cumsum(list(map(len, names))), odd[0], side="right")
        raise InputError(
            f"placement {before + entry + 1} gives {pairs[odd[0]][0]!r} the mass "
            f"{masses[odd[0]]:g}; it must be finite and 0 or more"
        )


@lru_cache(maxsize=1)  # The samples of one run share their tree.
def _numbered_tree(text: str) -> tuple[Tree, NDArray[np.int64], NDArray[np.int32]]:
    """Return the tree, each node's edge number, and the nodes in order of that number."""
    tree, numbers = parse_tagged_newick(_OLD_ROOT_TAG.sub(r"){\1};", _whole(text)))
    return tree, numbers, np.argsort(numbers).astype(np.int32)


def interpret(document: dict[str, Any], entries: Entries, before: int = 0) -> Jplace:
    """Read entries by the document's fields and tree. The file has `before` earlier ones."""
    tree, numbers, by_number = _numbered_tree(document["tree"])
    if document["placements"] != [None] * len(entries.names):
        raise InputError("not a jplace file: each placement needs its rows in 'p'")
    fields = list(document["fields"])
    if missing := [name for name in FIELDS if name not in fields and name != "distal_length"]:
        raise KeyError(missing[0])
    if document.get("version") == 1:
        fields = ["marginal_like" if name == "marginal_prob" else name for name in fields]
    columns = dict(zip(fields, entries.columns(len(fields)), strict=True))
    proximal = columns.pop("proximal_length", None)
    from_parent = proximal is not None and "distal_length" not in columns
    if proximal is not None:
        columns.setdefault("distal_length", proximal)
    tag, likelihood, weight, distal, pendant = (columns.pop(name).astype(float) for name in FIELDS)

    entry = owners(offsets_of(np.array(entries.sizes, np.int64)))
    rows = np.flatnonzero(tag != _UNPLACED)
    rows = rows[np.lexsort((-weight[rows], entry[rows]))]
    edge = by_number[np.searchsorted(numbers[by_number], tag[rows]).clip(max=tree.root)]
    if len(lost := rows[numbers[edge] != tag[rows]]):
        where = f"placement {before + entry[lost[0]] + 1} is on edge {tag[lost[0]]:.15g}"
        raise InputError(f"{where}, which the tree lacks")
    if len(blank := rows[~np.isfinite(weight + distal + pendant)[rows]]):
        where = f"placement {before + entry[blank[0]] + 1}"
        raise InputError(f"{where} has no number for a weight or length")
    _check_names(entries.names, before)
    metadata = document.get("metadata")
    return Jplace(
        tree,
        entries.names,
        offsets_of(np.bincount(entry[rows], minlength=len(entries.names))),
        edge,
        likelihood[rows],
        weight[rows],
        np.nan_to_num(tree.length[edge]) - distal[rows] if from_parent else distal[rows],
        pendant[rows],
        metadata if isinstance(metadata, dict) else {},
        numbers,
        {name: column[rows] for name, column in columns.items()},
    )
