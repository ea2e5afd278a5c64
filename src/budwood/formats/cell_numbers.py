"""Numbers in cells, as spreadsheets of any country write them."""

import re
from math import nan

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[\s'\u2019]\d{3})++(?:[.,]\d++)?")
_GROUP_MARK = re.compile(r"[\s'\u2019]")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class CellNumbers:
    """Read one table's numbers. Each of `marks` is a decimal mark that might set off thousands."""

    def __init__(self, marks: str) -> None:
        self._unproven = set(marks)  # No cell has yet shown them to be decimal marks.
        self._doubts: dict[str, tuple[int, str]] = {}  # By mark: a line, and a cell like 1,234.

    def read(self, cells: list[str], line: int) -> NDArray[np.float64]:
        """Give NaN for a cell that is not a number."""
        try:
            numbers = np.array(cells, np.float64)
            marks = self._unproven - {","}
        except ValueError:
            numbers = np.array(list(map(_number, cells)))
            marks = set(self._unproven)
        for mark in marks:
            if mark in "".join(cells):
                for at in np.flatnonzero(~np.isnan(numbers)).tolist():
                    if mark in cells[at] and _MAYBE_THOUSANDS.fullmatch(cells[at]):
                        self._doubts.setdefault(mark, (line, cells[at]))
                    elif mark in cells[at]:
                        self._unproven.discard(mark)
        return numbers

    def check(self) -> None:
        """Once all are read, refuse a number that still has two readings."""
        for mark, (line, cell) in self._doubts.items():
            if mark in self._unproven:
                raise InputError(
                    f"line {line}: {cell!r} has two readings, as its {mark!r} may be thousands or "
                    "decimals; write no mark between thousands, and decimals with a fourth digit"
                )


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return _number(_GROUP_MARK.sub("", cell)) if _GROUPED.fullmatch(cell) else nan
