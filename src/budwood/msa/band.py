"""Confine an alignment of two profiles to near their shared words, or an earlier alignment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.msa.chains import best_chain
from budwood.msa.sparse import Floats, Indices, Sparse

MOST_CELLS = 200_000_000
_REACH = 30  # Residues by which a column may leave its earlier place.
_SLACK = 20  # So many chance words in a row cannot mislead the band.


class Words(NamedTuple):
    """A profile's consensus as words, by the column where each ends; -1 where none does."""

    codes: NDArray[np.int64]
    table: Indices  # By hash: the column of the only such word, or a negative number.


def index_words(letters: NDArray[np.int64], size: int) -> Words:
    """Take a letter below `size` for each column, or -1 for a column to skip."""
    length = int(np.ceil(np.log(600 * len(letters)) / np.log(size)))
    return Words(*_index(letters, size, size**length))


def chain_words(rows: Words, columns: Words) -> Indices:
    """Return the column of each row, or -1, on the longest rising chain of shared words."""
    offsets, shared = _shared(*rows, *columns)
    return best_chain(Sparse(offsets, shared, np.ones(len(shared), np.float32), len(columns.codes)))


def band_along(partner: Indices, width: int) -> Indices:
    """Return the first column that each row may match, and the one after its last."""
    band, height = _around(partner, width), len(partner)
    if area(band) > MOST_CELLS:
        known, reach = np.flatnonzero(partner >= 0), MOST_CELLS // (2 * height)
        middle = np.interp(np.arange(height), [-1, *known, height], [0, *partner[known], width - 1])
        band[:, 0] = np.maximum(band[:, 0], middle - reach)
        band[:, 1] = np.minimum(band[:, 1], middle + reach)
    return band


def area(band: Indices) -> int:
    return int((band[:, 1] - band[:, 0]).sum())


def band_around(
    rows: NDArray[np.integer], columns: NDArray[np.integer], filled: Floats, reach: int = _REACH
) -> Indices:
    """Take where both sides' columns lie in an alignment, and how full the second side's are."""
    passed = np.cumsum(filled)
    # A row reaches to its neighbours' places, so that a path can cross a long gap.
    here = passed[np.minimum(np.searchsorted(columns, rows), len(columns) - 1)]
    band = np.empty((len(rows), 2), np.int32)
    band[:, 0] = np.searchsorted(passed, np.append(here[0], here[:-1]) - reach)
    band[:, 1] = np.searchsorted(passed, np.append(here[1:], here[-1]) + reach)
    return band


@kernel
def _slot(code: int, table: Indices) -> int:
    return (code * 0x9E3779B97F4A7C1 >> 24) & (len(table) - 1)


@kernel
def _index(letters: NDArray[np.int64], size: int, count: int) -> tuple[NDArray[np.int64], Indices]:
    slots = 64
    while slots < 8 * len(letters):
        slots *= 2
    codes, table = np.empty(len(letters), np.int64), np.empty(slots, np.int32)
    for slot in range(slots):
        table[slot] = -1
    code = 0
    for column in range(len(letters)):
        codes[column] = -1
        if letters[column] >= 0:
            codes[column] = code = (code * size + letters[column]) % count
            slot = _slot(code, table)
            table[slot] = column if table[slot] == -1 else -2
    return codes, table


@kernel
def _shared(
    codes: NDArray[np.int64], table: Indices, other_codes: NDArray[np.int64], other_table: Indices
) -> tuple[NDArray[np.int64], Indices]:
    offsets, columns = np.zeros(len(codes) + 1, np.int64), np.empty(len(codes), np.int32)
    for row in range(len(codes)):
        code, count = codes[row], offsets[row]
        columns[count] = column = other_table[_slot(code, other_table)]
        found = column >= 0 and other_codes[column] == code and table[_slot(code, table)] == row
        offsets[row + 1] = count + found
    return offsets, columns[: offsets[-1]]


@kernel
def _around(partner: Indices, width: int) -> Indices:
    marks, count = np.empty(len(partner), np.int32), 0
    for column in partner:
        marks[count] = column
        count += column >= 0
    band, passed = np.empty((len(partner), 2), np.int32), 0
    for row in range(len(partner)):
        passed += partner[row] >= 0
        band[row, 0] = marks[passed - _SLACK] if passed >= _SLACK else 0
        band[row, 1] = marks[passed + _SLACK] if passed + _SLACK < count else width
    return band
