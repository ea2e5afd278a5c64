"""Results as one zip file, and tables as spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from budwood.formats.files import read_text
from budwood.web.desk import TooLargeError
from budwood.web.job import Job

_BLOCK = 1 << 20
_LARGEST_TABLE = 20_000_000  # Bytes.
_MOST_ROWS, _MOST_COLUMNS = 1 << 20, 1 << 14  # Excel's.
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e[-+]?\d{1,2})?")
_QUOTED = re.compile(r'"(?:[^"]*"")+[^"]*"')
_NAMES = {
    *("id", "sample", "taxon", "lineage", "marker", "tip", "nearest_tip"),
    *("name", "file", "suggested"),
}


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def zipped(job: Job) -> Iterator[bytes]:
    """Stream the results, in a folder named after the job."""
    pipe = _Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in job.result_names():
            path = job.results / name
            large = path.stat().st_size > 1 << 30
            with (
                path.open("rb") as file,
                archive.open(f"{job.id}/{name}", "w", force_zip64=large) as member,
            ):
                while block := file.read(_BLOCK):
                    member.write(block)
                    yield pipe.drain()
    yield pipe.drain()


def suits_spreadsheet(path: Path) -> bool:
    return path.suffix == ".tsv" and path.stat().st_size <= _LARGEST_TABLE


def spreadsheet(path: Path) -> io.BytesIO:
    """Give each cell a type, so that `=1+1`, `007` and `SEPT2` stay as they are."""
    from xlsxwriter import Workbook

    lines = read_text(path).removesuffix("\n").split("\n")
    header, *rows = (line.split("\t") for line in lines)
    if len(rows) >= _MOST_ROWS or len(header) > _MOST_COLUMNS:
        raise TooLargeError(f"{path.name} has more rows or columns than a spreadsheet can hold")
    counted = {at for at, name in enumerate(header) if at and name not in _NAMES}
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            widest = max(len(row[column]) for row in [header, *rows[:200]] if column < len(row))
            sheet.set_column(column, column, min(widest, 60) + 2)
            sheet.write_string(0, column, _unquoted(name), bold)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if column in counted and _NUMBER.fullmatch(cell):
                    sheet.write_number(number, column, float(cell))
                elif cell:
                    sheet.write_string(number, column, _unquoted(cell))
    content.seek(0)
    return content


def _unquoted(cell: str) -> str:
    """Only some of our tables quote; in the others, a stray quote is part of the name."""
    return next(csv.reader([cell]))[0] if _QUOTED.fullmatch(cell) else cell
