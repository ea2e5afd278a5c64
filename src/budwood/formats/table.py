"""Delimited text as people, scripts and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.formats.files import in_blocks

_DELIMITERS = "\t,;| "  # In order of preference.
_NOT_CONTENT = re.compile(r"\x00|\x1b\[[\d;]*m|^```.*", re.MULTILINE)  # Padding, colour, fences.
_LOOK_AHEAD = 50  # Rows from which the layout is judged.


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def width(self) -> int:
        """Count the cells up to the last that is filled."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    def find(self, headings: Collection[str]) -> int | None:
        """Return the column under the first of these headings that the row has."""
        keys = [heading_key(cell) for cell in self.cells]
        return next((keys.index(heading) for heading in headings if heading in keys), None)

    def check_width(self, limit: int) -> None:
        if len(self.cells) > limit and self.width > limit:
            raise InputError(
                f"line {self.line} has {self.width} cells, but the table has {limit} columns; "
                "a cell that holds the separator needs quotes"
            )


def heading_key(heading: str) -> str:
    """Make `Sample ID`, `sample-id` and `#SampleID` the same."""
    return re.sub(r"[\W_]", "", heading).casefold()


def parse_table(text: str, headings: Collection[str] = ()) -> tuple[Row, Iterator[Row]]:
    """Return the first row and the others, without titles, comments, blank rows and margins.

    Above a row with one of the `headings`, any row with a `#` or an empty cell is a title.
    """
    if not text or text.isspace():
        raise InputError("expected a table, but the file is empty")
    if any(mark in text for mark in "\x00\x1b`"):
        text = _NOT_CONTENT.sub("", text)
    delimiter = max(_DELIMITERS, key=lambda delimiter: _regularity(text, delimiter))
    head = list(islice((row for row in _split(text, delimiter) if row.width > 1), _LOOK_AHEAD))
    filled = [row.cells for row in head if sum(map(bool, row.cells)) > 1]
    margin = min((len(list(takewhile("".__eq__, cells))) for cells in filled), default=0)
    width = _usual([row.width - margin for row in head])[0]
    if not width:
        raise InputError("expected a table of two or more columns, separated by tabs or commas")
    rows = (
        row
        for row in _split(text, delimiter, margin)
        if not (row.cells[0].startswith("#") and _is_comment(row, width))
    )
    # R leaves out the heading of the first column, so a header may be one cell short.
    first = next((row for row in rows if row.width >= max(2, width - 1)), None)
    if first is None:
        raise InputError("the table holds only comments")
    top = [first, *islice(rows, _LOOK_AHEAD)]
    titles = len(list(takewhile(lambda row: _may_be_title(row, headings), top)))
    if titles == len(top) or top[titles].find(headings) is None:
        titles = 0
    first, *below = top[titles:]
    return first, (row for row in chain(below, rows) if row.cells != first.cells)


def format_row(cells: Sequence[object]) -> str:
    """Join cells by tabs, quoting those that hold a tab or a quote."""
    return format_rows([cells])


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    lines = io.StringIO()
    csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _may_be_title(row: Row, headings: Collection[str]) -> bool:
    return (row.cells[0].startswith("#") or "" in row.cells) and row.find(headings) is None


def _is_comment(row: Row, width: int) -> bool:
    spaced = row.cells[0].startswith("# ") and row.width != width
    return row.width == 1 or spaced or row.cells[0].startswith("#q2:")


def _split(text: str, delimiter: str, margin: int = 0) -> Iterator[Row]:
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells[margin:]))):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} has a stray quote or an overlong cell ({error})") from error


def _lines(text: str) -> Iterator[str]:
    return chain.from_iterable(map(io.StringIO, in_blocks(text)))


def _usual(widths: list[int]) -> tuple[int, int]:
    """Return the commonest width above 1 (the larger of a tie), and how many rows have it."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _regularity(text: str, delimiter: str) -> float:
    """Score a delimiter by the number of rows that it cuts into equally many clean cells."""
    content = (line for line in _lines(text) if line.strip() and not line.startswith(("# ", "##")))
    lines = list(islice(content, _LOOK_AHEAD))
    tabbed = [line for line in lines if "\t" in line]
    if (
        delimiter == "\t"
        and 2 * len(tabbed) >= len(lines)
        and any("\t" in t.strip() for t in tabbed)
    ):
        return float("inf")  # Text holds commas and semicolons, but hardly ever tabs.
    rows = [
        next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
        for line in lines
    ]
    clean = [len(cells) for cells in rows if not any(cell.count('"') % 2 for cell in cells)]
    return _usual(clean)[1] / (len(lines) + 1 if delimiter == " " else 1)
