"""Read and write the plain tables of a run folder. Cells are never quoted."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan

from budwood.formats.files import TextBlocks, naming
from budwood.jobs.store import Store


def find(store: Store, name: str) -> str | None:
    """Return the name under which a file is stored, compressed or not."""
    return next((stored for stored in (name, f"{name}.gz") if stored in store), None)


def read_text(store: Store, name: str) -> str:
    return store.read(find(store, name) or name).decode()


def lines(store: Store, name: str) -> Iterator[str]:
    """Stream a file that may be far larger than memory."""
    path = store.path(find(store, name) or name)
    if path is None:
        yield from filter(None, read_text(store, name).split("\n"))
        return
    with naming(path):
        for block in TextBlocks(path):
            yield from filter(None, block.split("\n"))


def columns(header: str, rows: Sequence[str]) -> dict[str, list[str]]:
    names, cells = header.split("\t"), "\t".join(rows).split("\t") if rows else []
    if len(cells) != len(names) * len(rows):
        raise ValueError(f"a row does not have the columns {names}")
    return {name: cells[at :: len(names)] for at, name in enumerate(names)}


def read_columns(store: Store, name: str) -> dict[str, list[str]]:
    header, *rows = lines(store, name)
    return columns(header, rows)


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\n" for row in (header, *rows))


def _cell(value: str | float) -> str:
    return value if isinstance(value, str) else "" if isnan(value) else f"{value:.10g}"
