"""Tables of how often each sequence was seen in each sample."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.sequences import offsets_of
from budwood.formats.artifacts import TABLE_TYPES, check_type
from budwood.formats.biom import is_biom, parse_biom
from budwood.formats.cell_numbers import CellNumbers
from budwood.formats.files import FilePath, decode, naming, read_bytes
from budwood.formats.table import Row, heading_key, parse_table

_NOT_SAMPLES = {"total", "totals", "grandtotal", "sum", "confidence", "taxid", "length"}
_LOOK_AHEAD = 50  # Rows in which the column of ids is sought.
_NUMBER_LIKE = re.compile(r"[-+]?[\d.,][\d.,'%\s]*")


@dataclass(frozen=True, eq=False)
class CountTable:
    features: list[str]
    samples: list[str]
    counts: Any  # scipy.sparse.csc_array of float64, (features, samples).
    notices: list[str]  # What was skipped or assumed, for the user.

    def sample(self, index: int) -> tuple[NDArray[np.integer], NDArray[np.float64]]:
        """Return the features that one sample holds, and their counts."""
        span = slice(*self.counts.indptr[index : index + 2])
        return self.counts.indices[span], self.counts.data[span]


def read_counts(path: FilePath, ids: Collection[str]) -> CountTable:
    """Read delimited text or BIOM. The sequences' `ids` tell features from samples."""
    check_type(path, TABLE_TYPES)
    data = read_bytes(path)
    known = set(ids)
    notices: list[str] = []
    with naming(path):
        rows, columns, counts = (
            parse_biom(data) if is_biom(data) else _parse_text(decode(data), known, notices)
        )
        in_rows, in_columns = (len(known.intersection(_ids(each))) for each in (rows, columns))
        if not in_rows and not in_columns:
            raise InputError(
                f"no name matches a sequence: the rows are {some(rows, 3)}, the columns are "
                f"{some(columns, 3)} and the sequences are {some(ids, 3)}"
            )
        if in_columns > in_rows:
            rows, columns, counts = columns, rows, counts.T
            notices.append("the count table has its samples in rows")
        features = _ids(rows)
        is_feature = [name in known or heading_key(name) not in _NOT_SAMPLES for name in features]
        is_sample = [heading_key(name) not in _NOT_SAMPLES for name in columns]
        counts = counts.tocsc()[:, np.flatnonzero(is_sample)][np.flatnonzero(is_feature)]
        features = _kept(features, is_feature, "sequence", notices)
        samples = _kept(columns, is_sample, "sample", notices)
        counts.eliminate_zeros()
        counts.sort_indices()
        if not (np.isfinite(counts.data) & (counts.data > 0)).all():
            raise InputError("a count is negative or not a number")
        if (counts.data % 1).any():
            notices.append("the count table holds fractions, which are used as they are")
    return CountTable(features, samples, counts, notices)


def _ids(names: list[str]) -> list[str]:
    """Cut descriptions, as for a FASTA header."""
    return [(name.split() or [""])[0] for name in names]


def _kept(names: list[str], wanted: list[bool], kind: str, notices: list[str]) -> list[str]:
    kept = [name for name, keep in zip(names, wanted, strict=True) if keep]
    if skipped := [name for name, keep in zip(names, wanted, strict=True) if not keep]:
        notices.append(f"skipped {some(skipped)} in the count table: not a {kind}")
    if not kept:
        raise InputError(f"the table has no {kind}")
    if "" in kept:
        raise InputError(f"{kind} number {kept.index('') + 1} has no name")
    if repeated := [name for name, count in Counter(kept).items() if count > 1]:
        raise InputError(f"more than one {kind} is named {some(repeated)}")
    return kept


def _parse_text(text: str, known: set[str], notices: list[str]) -> tuple[list[str], list[str], Any]:
    from scipy.sparse import csr_array

    header, rest = parse_table(text)
    head = list(islice(rest, _LOOK_AHEAD))
    if not head:
        raise InputError("the table has a header but no counts")
    headings = header.cells[: header.width]
    if head[0].width == header.width + 1 and headings[0]:
        headings.insert(0, "")  # R gives the ids no heading.
    rows: Iterable[Row] = chain(head, rest)
    if column := _id_column(headings, head, known):
        start = 0 if headings[0] else 1  # Skips the row numbers of R and pandas.
        headings = _to_front(headings, column, start)
        rows = (Row(row.line, _to_front(row.cells, column, start)) for row in rows)
    if headings[0] in known:
        raise InputError(f"line {header.line} should be a header that names the samples")
    headings = headings[1:]
    cells = _Cells(headings)
    names, indices, values = [], [], []
    for row in rows:
        if row.width <= 1 and row.cell(0) not in known:
            notices.append(f"skipped line {row.line} of the count table: it has no counts")
            continue
        numbers = cells.numbers(row)
        names.append(row.cells[0])
        indices.append(np.flatnonzero(numbers))
        values.append(numbers[indices[-1]])
    counted = cells.count_columns(notices)
    offsets = offsets_of(np.array([len(each) for each in indices]))
    counts = csr_array(
        (np.concatenate(values), np.concatenate(indices), offsets), (len(names), len(headings))
    )
    return names, [headings[column] for column in counted], counts[:, counted]


def _id_column(headings: list[str], head: list[Row], known: set[str]) -> int:
    """Return the first column, unless the ids are plainly in another."""
    for column in range(len(headings) if known.isdisjoint(headings) else 0):
        found = known.intersection(_ids([row.cell(column) for row in head]))
        if found and not (column and all(map(_NUMBER_LIKE.fullmatch, found))):
            return column
    return 0


def _to_front(cells: list[str], column: int, start: int) -> list[str]:
    return cells[column : column + 1] + cells[start:column] + cells[column + 1 :]


class _Cells:
    """Read rows of numbers, and learn which columns hold text instead."""

    def __init__(self, headings: list[str]) -> None:
        self._headings = headings
        self._has_number = np.zeros(len(headings), bool)
        self._first_text: dict[int, Row] = {}
        self._shortest = Row(0, [""] * (len(headings) + 1))
        self._reader = CellNumbers(".,")

    def numbers(self, row: Row) -> NDArray[np.float64]:
        width = len(self._headings)
        row.check_width(width + 1)
        self._shortest = min(self._shortest, row, key=lambda each: len(each.cells))
        cells = row.cells[1 : width + 1]
        numbers = self._reader.read(cells, row.line)
        missing = np.isnan(numbers)
        for column in np.flatnonzero(missing).tolist():
            if _NUMBER_LIKE.fullmatch(cells[column]):
                raise self._fault(row, column, "write counts in digits, with '.' for decimals")
            if cells[column]:
                self._first_text.setdefault(column, row)
        if (wrong := (numbers < 0) | np.isinf(numbers)).any():
            raise self._fault(row, int(wrong.argmax()), "a count is a number from 0 up")
        self._has_number[: len(cells)] |= ~missing
        numbers[missing] = 0
        return numbers

    def count_columns(self, notices: list[str]) -> list[int]:
        """Once all rows are read, return the columns that hold counts."""
        for column, row in self._first_text.items():
            if self._has_number[column] and heading_key(self._headings[column]) not in _NOT_SAMPLES:
                raise self._fault(row, column, "the rest of the column holds counts")
        if self._has_number[len(self._shortest.cells) - 1 :].any():
            raise InputError(f"line {self._shortest.line} has fewer cells than the header")
        self._reader.check()
        if self._first_text:
            skipped = [self._headings[column] for column in sorted(self._first_text)]
            notices.append(f"skipped {some(skipped)} in the count table: text, not counts")
        counted = [
            column
            for column, heading in enumerate(self._headings)
            if column not in self._first_text and (heading or self._has_number[column])
        ]
        if not self._has_number[counted].any():
            raise InputError("the table has no column of counts")
        return counted

    def _fault(self, row: Row, column: int, reason: str) -> InputError:
        where = f"line {row.line}, column {self._headings[column]!r}"
        return InputError(f"{where}: {row.cells[column + 1]!r} is not a count; {reason}")
