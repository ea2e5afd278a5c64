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


def rows(block: str) -> list[dict[str, str]]:
    """Return the rows of all of a block's tables, each by its own table's headings."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", block, re.MULTILINE):
        lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        header, _, *body = lines
        found += [dict(zip(header, cells, strict=True)) for cells in body]
    return found
