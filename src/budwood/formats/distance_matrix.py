"""Distance matrices, square or triangular, in PHYLIP or as a table."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.formats.cell_numbers import CellNumbers
from budwood.formats.table import Row, format_row, parse_table

_COUNT = re.compile(r"\s*+([0-9]{1,18})[ \t]*+\n")
_LINE = re.compile(r".*\n|.+")
_NUMBER_CELL = re.compile(
    r"""[\t,;| ]"?\d[\d.,]{0,40}(?:[eE][-+]?\d+)?"?(?:[\t,;| ]|$)""", re.MULTILINE
)
_ABSENT = ("", "-", "na", "n/a", "nan", "?")
_ZERO = re.compile(r"-?0([.,]0*)?([eE][-+]?\d+)?")
_STRICT_WIDTH = 10
_TOLERANCE = 1e-5  # Relative; the two halves may have been rounded apart.

# The columns that row i of n holds.
_Layout = Callable[[int, int], range]
_LAYOUTS: tuple[_Layout, ...] = (
    lambda row, count: range(count),
    lambda row, count: range(row),
    lambda row, count: range(row + 1),
    lambda row, count: range(row + 1, count),
    lambda row, count: range(row, count),
)


class DistanceMatrix(NamedTuple):
    names: list[str]
    values: NDArray[np.floating]  # Square.


def resembles_matrix(text: str) -> bool:
    """Tell a matrix from other text that is not an alignment."""
    start = text[:1_000_000]
    if start.startswith("@") or "\n>" in start:  # FASTQ, or FASTA under a title.
        return False
    return bool(_COUNT.match(start) or _NUMBER_CELL.search(start))


def parse_matrix(text: str) -> DistanceMatrix:
    return complete(*(_phylip(text) if _COUNT.match(text) else _table(text)))


def complete(names: list[str], values: NDArray[np.float64]) -> DistanceMatrix:
    """Fill each NaN from across the diagonal, in place; refuse what is not a distance matrix."""
    for row, name in enumerate(names):
        if abs(values[row, row]) > 1e-9:
            raise InputError(
                f"the distance from {name!r} to itself is {values[row, row]:g}, not 0; "
                "similarities must be turned into distances"
            )
        values[row, row] = 0
        across, down = values[row, :row], values[:row, row]
        low, high = np.fmin(across, down), np.fmax(across, down)
        if (wrong := ~((low >= 0) & (low >= high * (1 - _TOLERANCE)) & (high < np.inf))).any():
            other = int(wrong.argmax())
            raise _fault(name, names[other], across[other], down[other])
        values[row, :row] = values[:row, row] = (low + high) / 2
    return DistanceMatrix(names, values)


def _fault(first: str, second: str, there: float, back: float) -> InputError:
    pair, low = f"{second!r} to {first!r}", np.fmin(there, back)
    if np.isnan(low):
        return InputError(f"the distance from {pair} is missing")
    if not 0 <= low < np.inf:
        return InputError(f"the distance from {pair} is {low:g}; it must be finite and 0 or more")
    return InputError(f"the matrix is not symmetric: {pair} is {back:g}, but the reverse {there:g}")


def _numbers(cells: list[str], line: int, reader: CellNumbers) -> NDArray[np.float64]:
    numbers = reader.read(cells, line)
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        if cells[at].lower() not in _ABSENT:
            raise InputError(
                f"line {line}: {cells[at]!r} is not a distance; a row holds a name, then numbers"
            )
    return numbers


def _note_name(lines: dict[str, int], name: str, line: int) -> None:
    if not name:
        raise InputError(f"line {line} does not start with a name")
    if lines.setdefault(name, line) != line:
        raise InputError(f"lines {lines[name]} and {line} are both named {name!r}")


def _relaxed(line: str) -> tuple[str, str]:
    name, *rest = line.split(None, 1)
    return name, "".join(rest)


def _strict(line: str) -> tuple[str, str]:
    return line[:_STRICT_WIDTH].strip(), line[_STRICT_WIDTH:]


def _tabbed(line: str) -> tuple[str, str]:
    name, _, rest = line.strip().partition("\t")
    return name.strip(), rest


def _phylip(text: str) -> tuple[list[str], NDArray[np.float64]]:
    """Take the first layout that fits; if none does, report the one that fitted the most rows."""
    header = _COUNT.match(text)
    assert header
    count = int(header[1])
    if not 0 < count * count <= len(text) * 2:
        raise InputError(f"the header declares {count:,} rows, but the file cannot hold them")
    faults = []
    for split in (_relaxed, _tabbed, _strict):
        for layout in _LAYOUTS:
            numbered = enumerate(_LINE.finditer(text, header.end()), header[0].count("\n") + 1)
            lines = ((number, line[0]) for number, line in numbered if not line[0].isspace())
            named: dict[str, int] = {}
            rows: list[NDArray[np.float64]] = []
            try:
                for row in _phylip_rows(lines, count, split, layout, named):
                    rows.append(row)
            except InputError as error:
                own = [row[at - layout(at, count).start :][:1] for at, row in enumerate(rows)]
                sound = [at not in layout(at, count) or not it.any() for at, it in enumerate(own)]
                faults.append((sum(sound), error))
                continue
            values = np.full((count, count), np.nan)
            for at in reversed(range(count)):
                columns = layout(at, count)
                values[at, columns.start : columns.stop] = rows.pop()
            return list(named), values
    raise max(faults, key=lambda fault: fault[0])[1]


def _phylip_rows(
    lines: Iterator[tuple[int, str]],
    count: int,
    split: Callable[[str], tuple[str, str]],
    layout: _Layout,
    named: dict[str, int],
) -> Iterator[NDArray[np.float64]]:
    reader = CellNumbers(",")
    for row, (number, line) in enumerate(lines):
        if row == count:
            raise InputError(f"line {number}: more follows the {count} rows of the matrix")
        name, rest = split(line)
        cells, wanted = rest.split(), len(layout(row, count))
        while len(cells) < wanted and (later := next(lines, (0, ""))[1].split()):
            if len(cells) + len(later) > wanted:
                break
            cells += later
        if len(cells) != wanted:
            raise InputError(f"{name!r} (line {number}) has {len(cells)} distances, not {wanted}")
        _note_name(named, name, number)
        yield _numbers(cells, number, reader)
    reader.check()
    if len(named) < count:
        raise InputError(f"the header declares {count} rows, but there are {len(named)}")


def _table(text: str) -> tuple[list[str], NDArray[np.float64]]:
    """Match cells to names by their headings, so that any part that covers each pair will do."""
    first, others = parse_table(text)
    lines: dict[str, int] = {}
    rows: dict[str, NDArray[np.float64]] = {}
    reader = CellNumbers(",")
    for row in others:
        if not rows and _lack_names(first, row):
            raise InputError("the matrix holds only numbers; start each row with its name")
        _note_name(lines, row.cells[0], row.line)
        rows[row.cells[0]] = _numbers(row.cells[1 : row.width], row.line, reader)
    if not rows:
        raise InputError("the table has only one row")
    corner, *columns = first.cells[: first.width]
    if corner and len(columns) == len(rows) + 1 and _ZERO.fullmatch(columns[0]):
        lines = {corner: first.line} | lines  # There is no header.
        _note_name(lines, corner, first.line)
        rows = {corner: _numbers(columns, first.line, reader)} | rows
        columns = list(rows)
    elif corner and (corner in rows or max(map(len, rows.values())) > len(columns)):
        columns = [corner, *columns]  # R writes no heading over the names.
    reader.check()
    _check_headings(first, columns, rows)
    names = list(dict.fromkeys([*columns, *rows]))
    if len(names) ** 2 > 4 * len(text):
        raise InputError(f"the table has {len(names):,} names, but not the distances between them")
    index = {name: at for at, name in enumerate(names)}
    values = np.full((len(names), len(names)), np.nan)
    for name, line in lines.items():
        numbers = rows.pop(name)
        if len(numbers) > len(columns):
            raise InputError(
                f"{name!r} (line {line}) has {len(numbers)} distances, not {len(columns)}"
            )
        values[index[name], : len(numbers)] = numbers
    return names, values


def _lack_names(first: Row, second: Row) -> bool:
    """By symmetry, a bare square's first row and column would pass for matching headings."""
    if first.width != second.width or first.cells[1] != second.cells[0]:
        return False
    return bool(_ZERO.fullmatch(first.cells[0]) and _ZERO.fullmatch(second.cells[1]))


def _check_headings(header: Row, columns: list[str], rows: dict[str, NDArray[np.float64]]) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(columns, 1):
        if seen.setdefault(name, number) != number:
            raise InputError(f"line {header.line}: two columns are named {name!r}")
    over, beside = [it for it in columns if it not in rows], [it for it in rows if it not in seen]
    if not over and not beside:
        return
    # Only a triangle without its diagonal may lack a row and a column.
    count = len(rows) + len(over)
    filled = sum(np.count_nonzero(~np.isnan(numbers)) for numbers in rows.values())
    if max(len(over), len(beside)) > 1 or "" in over or 2 * filled != count * (count - 1):
        raise InputError(
            f"a distance matrix needs the same names over its columns (line {header.line}) as "
            "beside its rows:"
            + (f" no row is named {some(over, 3)}" if over else "")
            + (";" if over and beside else "")
            + (f" no column is named {some(beside, 3)}" if beside else "")
        )


def format_matrix(matrix: DistanceMatrix, *, phylip: bool = False) -> Iterator[str]:
    """Yield the lines of a square matrix, in relaxed PHYLIP or tab-separated."""
    yield f"{len(matrix.names)}\n" if phylip else format_row(["", *matrix.names])
    cells = ("%.7g" + (" " if phylip else "\t")) * len(matrix.names)
    for name, row in zip(matrix.names, matrix.values, strict=True):
        start = f"{name:<{_STRICT_WIDTH}}" if phylip else format_row([name])[:-1]
        joint = " " if phylip and " " not in name else "\t"
        yield f"{start}{joint}{(cells % tuple(row.tolist()))[:-1]}\n"
