"""Print tables of numbers without holding the GIL."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Spans

_LIMIT = 1e18  # Of a number's digits, read as an integer.
_CELL = 22  # Most bytes in a cell: sign, digits, point and separator.
_ZERO, _POINT, _MINUS, _NEWLINE = b"0.-\n"


def format_cells(columns: Sequence[ArrayLike], decimals: Sequence[int]) -> list[bytes]:
    """Return each row's cells joined by tabs. Trailing zeros are cut, and NaN is left empty."""
    return _listed(cell_spans(columns, decimals))


def cell_spans(columns: Sequence[ArrayLike], decimals: Sequence[int]) -> Spans:
    values = np.stack(columns, axis=1, dtype=np.float64)
    return group_spans(values, decimals, np.arange(len(values) + 1), b"\t", b"")


def format_groups(
    values: NDArray[np.float64],
    decimals: Sequence[int],
    offsets: NDArray[np.int64],
    between_cells: bytes,
    between_rows: bytes,
) -> list[bytes]:
    """Return one text for each run of rows; `between_cells` is a single byte."""
    return _listed(group_spans(values, decimals, offsets, between_cells, between_rows))


def _listed(lines: Spans) -> list[bytes]:
    return lines.text.tobytes().split(b"\n")[:-1]


def group_spans(
    values: NDArray[np.float64],
    decimals: Sequence[int],
    offsets: NDArray[np.int64],
    between_cells: bytes,
    between_rows: bytes,
) -> Spans:
    """Like `format_groups`; each text is a line of one buffer."""
    places = np.array(decimals, np.int64)
    scaled = np.ascontiguousarray(np.rint(values * 10.0**places))
    if (np.abs(scaled) >= _LIMIT).any():
        raise ValueError("a number is too large to print")
    text = np.empty(scaled.size * _CELL + len(scaled) * len(between_rows) + len(offsets), np.uint8)
    joint = np.array(list(between_rows), np.uint8)
    size = _print(scaled, places, np.array(offsets, np.int64), ord(between_cells), joint, text)
    stop = np.flatnonzero(text[:size] == _NEWLINE)
    return Spans(text[:size], np.append(0, stop + 1)[:-1], stop)


@kernel
def _print(
    scaled: NDArray[np.float64],
    places: NDArray[np.int64],
    offsets: NDArray[np.int64],
    between_cells: int,
    between_rows: NDArray[np.uint8],
    text: NDArray[np.uint8],
) -> int:
    end = 0
    for group in range(len(offsets) - 1):
        for row in range(offsets[group], offsets[group + 1]):
            if row > offsets[group]:
                for index in range(len(between_rows)):
                    text[end] = between_rows[index]
                    end += 1
            for column in range(len(places)):
                if column:
                    text[end] = between_cells
                    end += 1
                value = scaled[row, column]
                if value != value:
                    continue
                if value < 0:
                    text[end] = _MINUS
                    end += 1
                ten = np.uint64(10)
                digits, decimals = np.uint64(abs(value)), places[column]
                while decimals and not digits % ten:
                    digits //= ten
                    decimals -= 1
                count, rest = 1, digits // ten
                while rest or count <= decimals:
                    rest //= ten
                    count += 1
                end += count + (decimals > 0)
                at = end
                for index in range(count):
                    if index and index == decimals:
                        at -= 1
                        text[at] = _POINT
                    at -= 1
                    text[at] = np.uint64(_ZERO) + digits % ten
                    digits //= ten
        text[end] = _NEWLINE
        end += 1
    return end
