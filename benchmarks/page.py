"""The generated blocks of a Markdown page, each between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PAGE = REPOSITORY / "docs/benchmarks.md"
_BLOCK = re.compile(r"^<!-- ([\w-]+) -->\n(.*?)^<!-- /\1 -->$", re.MULTILINE | re.DOTALL)


def blocks(page: Path) -> dict[str, str]:
    return dict(_BLOCK.findall(page.read_text()))


def replace(page: Path, name: str, content: str) -> None:
    text = page.read_text()
    for block in _BLOCK.finditer(text):
        if block[1] == name:
            page.write_text(text[: block.start(2)] + content + text[block.end(2) :])
            return
    raise LookupError(f"{page} has no lines <!-- {name} --> and <!-- /{name} -->")


def cell(block: str, row: str, column: str) -> str:
    """Look in all of a block's tables for the row that starts so, under this heading."""
    for table in re.findall(r"(?:^\|.*\n)+", block, re.MULTILINE):
        header, *rows = ([it.strip() for it in ln.split("|")[1:-1]] for ln in table.splitlines())
        for cells in rows:
            if cells[0] == row and column in header:
                return cells[header.index(column)]
    raise LookupError(f"no table has a row {row!r} and a column {column!r}")
