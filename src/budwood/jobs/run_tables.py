"""Read the plain tables of a run's folder. Cells are never quoted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from budwood.formats.files import TextBlocks, naming
from budwood.jobs.keepsakes import TIPS
from budwood.jobs.results import HITS, READS
from budwood.jobs.store import Store

Columns = dict[str, list[str]]
_BLOCK = 5000  # Rows.


def find(store: Store, name: str) -> str | None:
    """Return the name under which a file is stored, compressed or not."""
    return next((stored for stored in (name, f"{name}.gz") if stored in store), None)


def read_text(store: Store, name: str) -> str:
    return store.read(find(store, name) or name).decode()


def lines(store: Store, name: str) -> Iterator[str]:
    """Stream a file that may be far larger than memory."""
    return filter(None, chain.from_iterable(text.split("\n") for text in _texts(store, name)))


def _texts(store: Store, name: str) -> Iterator[str]:
    if (path := store.path(find(store, name) or name)) is None:
        yield read_text(store, name)
        return
    with naming(path):
        yield from TextBlocks(path)


def read_columns(store: Store, name: str) -> Columns:
    header, *rows = lines(store, name)
    return _columns(header, rows)


def _columns(header: str, rows: Sequence[str]) -> Columns:
    names, cells = header.split("\t"), "\t".join(rows).split("\t") if rows else []
    if len(cells) != len(names) * len(rows):
        raise ValueError(f"a row does not have the columns {names}")
    return {name: cells[at :: len(names)] for at, name in enumerate(names)}


def placed_rows(store: Store) -> Iterator[tuple[str, Columns]]:
    """Yield blocks of a sample's rows that have a jplace record, each of one marker, in order."""
    table = lines(store, find(store, HITS) or READS)
    header = next(table, "")
    placed = (line for line in table if "\tplaced\t" in line)
    while rows := list(islice(placed, _BLOCK)):
        cells = _columns(header, rows)
        if len(set(cells["marker"])) == 1 and set(cells["status"]) == {"placed"}:
            yield cells["marker"][0], cells
            continue
        by_marker = defaultdict(list)
        for row, marker, status in zip(rows, cells["marker"], cells["status"], strict=True):
            if status == "placed":
                by_marker[marker].append(row)
        yield from ((marker, _columns(header, own)) for marker, own in by_marker.items())


def tip_lineages(store: Store) -> dict[str, dict[str, str]]:
    """Return them by marker and tip. Older runs, and those without a taxonomy, have none."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    if TIPS in store:
        for marker, tip, lineage in zip(*read_columns(store, TIPS).values(), strict=True):
            found[marker][tip] = lineage
    return found
