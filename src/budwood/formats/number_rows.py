"""Read the rows of numbers that `format_groups` prints for JSON, many times faster than `json`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel

_EXACT = 1 << 53  # Digits below this, over a power of ten, give the correctly rounded number.
_POWERS = np.array([float(10**power) for power in range(23)])
_ZERO, _NINE, _POINT, _MINUS, _COMMA, _OPEN, _CLOSE, _SPACE, _END = b"09.-,[] ;"


def parse_groups(
    texts: Sequence[str], width: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]] | None:
    """Take texts such as `1,2],[3,4`; return all rows, and how many each text has.

    Return None for anything else, exponents and numbers with too many digits included.
    """
    text = np.frombuffer(";".join([*texts, ""]).encode(errors="replace"), np.uint8)
    return parse_joined(text, len(texts), width)


def parse_joined(
    text: NDArray[np.uint8], count: int, width: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]] | None:
    """Like `parse_groups`, for `count` texts that each end in a semicolon."""
    rows = np.empty((np.count_nonzero(text == _OPEN) + count, width))
    sizes = np.zeros(count, np.int64)
    return (rows, sizes) if _parse(text, _POWERS, rows, sizes) else None


@kernel
def _skip(text: NDArray[np.uint8], at: int) -> int:
    while text[at] <= _SPACE:
        at += 1
    return at


@kernel
def _parse(
    text: NDArray[np.uint8],
    powers: NDArray[np.float64],
    rows: NDArray[np.float64],
    sizes: NDArray[np.int64],
) -> bool:
    """The text ends in `_END`, at which every loop stops."""
    at = row = 0
    for group in range(len(sizes)):
        while True:
            for column in range(rows.shape[1]):
                at = _skip(text, at)
                if column:
                    if text[at] != _COMMA:
                        return False
                    at = _skip(text, at + 1)
                negative = text[at] == _MINUS
                at += negative
                start, point, digits = at, -1, 0
                while _ZERO <= text[at] <= _NINE or (text[at] == _POINT and point < 0):
                    if text[at] == _POINT:
                        point = at
                    else:
                        digits = 10 * digits + (text[at] - _ZERO)
                        if digits >= _EXACT:
                            return False
                    at += 1
                decimals = at - point - 1 if point >= 0 else 0
                if at == start or point == start or point == at - 1 or decimals >= len(powers):
                    return False
                rows[row, column] = (-digits if negative else digits) / powers[decimals]
            row += 1
            sizes[group] += 1
            at = _skip(text, at)
            if text[at] == _END:
                at += 1
                break
            for mark in (_CLOSE, _COMMA, _OPEN):
                at = _skip(text, at)
                if text[at] != mark:
                    return False
                at += 1
    return at == len(text)
