"""The report's tables. Cells are never quoted, so names stay as they are."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan

from budwood.placement.paths import Floats


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Iterator[str]:
    return ("\t".join(map(_cell, row)) + "\n" for row in (header, *rows))


def format_matrix(header: Sequence[str], names: Iterable[object], values: Floats) -> Iterator[str]:
    """Like `format_table`, for named rows of many numbers."""
    yield from format_table(header, [])
    form = "\t%.10g" * values.shape[1] + "\n"
    for name, row in zip(names, values, strict=True):
        yield str(name) + (form % tuple(row.tolist())).replace("nan", "")


def _cell(value: str | float) -> str:
    return value if isinstance(value, str) else "" if isnan(value) else f"{value:.10g}"
