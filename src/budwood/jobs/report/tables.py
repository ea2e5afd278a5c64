"""The report's tables. Cells are never quoted, so names stay as they are."""

from collections.abc import Iterable, Sequence
from math import isnan


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\n" for row in (header, *rows))


def _cell(value: str | float) -> str:
    return value if isinstance(value, str) else "" if isnan(value) else f"{value:.10g}"
