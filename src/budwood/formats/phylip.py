"""PHYLIP alignments: strict or relaxed names, interleaved or sequential rows."""

import re
from collections.abc import Callable
from string import ascii_letters

from budwood.core.errors import InputError

PHYLIP_HEADER = re.compile(r"\s*+([0-9]{1,18})[ \t]++([0-9]{1,18})[ \tA-Za-z]*+\n")
_STRICT_WIDTH = 10
_ROW_LETTERS = f"{ascii_letters}-.~?*".encode()

_Line = tuple[int, str]
_Record = tuple[str, str, int]  # Name, row and first line.
_Splitter = Callable[[str], tuple[str, str]]


def parse_phylip(text: str) -> tuple[list[str], list[bytes], list[int]]:
    """Return names, rows and their first lines, in the layout that gives the declared shape.

    Several may: a sequential file of regular lines has that shape when read as interleaved, too.
    """
    header = PHYLIP_HEADER.match(text)
    assert header
    count, width = int(header[1]), int(header[2])
    numbered = enumerate(text[header.end() :].split("\n"), header[0].count("\n") + 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    readings, fitting = [], []
    for split in (_relaxed, _strict):
        for records in (_interleaved(lines, count, split), _sequential(lines, width, split)):
            wrong = [record for record in records if len(record[1]) != width or not record[0]]
            if len(records) == count and not wrong:
                fitting.append((_oddness(records, dict(lines), split), records))
            readings.append((len(wrong) + abs(len(records) - count), len(records), wrong))
        if fitting and not min(oddness for oddness, _ in fitting):
            break
    if fitting:
        records = min(fitting, key=lambda reading: reading[0])[1]
        return [r[0] for r in records], [r[1].encode() for r in records], [r[2] for r in records]
    _, found, wrong = min(readings, key=lambda reading: reading[0])
    fault = f"there are {found} rows"
    if wrong:
        fault = f"{wrong[0][0]!r} (line {wrong[0][2]}) has {len(wrong[0][1])} columns"
    raise InputError(f"the header declares {count} rows of {width} columns, but {fault}")


def _oddness(records: list[_Record], lines: dict[int, str], split: _Splitter) -> int:
    """Count the signs of a misreading: names within rows, and rows within names."""
    strays = sum(len(row.encode().translate(None, _ROW_LETTERS)) > 0 for _, row, _ in records)
    starts = {len(split(lines[number])[1]) for _, _, number in records}
    letters = set("".join(row[:1000] for _, row, _ in records[:100]))
    rowlike = sum(len(name) >= _STRICT_WIDTH and set(name) <= letters for name, _, _ in records)
    return strays + (len(starts) > 1) + rowlike


def _letters(text: str) -> str:
    return "".join(text.split())


def _relaxed(line: str) -> tuple[str, str]:
    name, *rest = line.split()
    return name, "".join(rest)


def _strict(line: str) -> tuple[str, str]:
    return line[:_STRICT_WIDTH].strip(), _letters(line[_STRICT_WIDTH:])


def _interleaved(lines: list[_Line], count: int, split: _Splitter) -> list[_Record]:
    records = []
    for index, (number, line) in enumerate(lines[:count]):
        name, start = split(line)
        rest = "".join(later for _, later in lines[index + count :: count])
        records.append((name, start and start + _letters(rest), number))
    return records


def _sequential(lines: list[_Line], width: int, split: _Splitter) -> list[_Record]:
    records = []
    remaining = iter(lines)
    for number, line in remaining:
        name, row = split(line)
        while len(row) < width and (later := next(remaining, None)):
            row += _letters(later[1])
        records.append((name, row, number))
    return records
