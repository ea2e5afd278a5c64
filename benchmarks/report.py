"""Markdown tables, and figures held against targets."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

RELATIONS = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "under": operator.lt,
}


class Check(NamedTuple):
    measure: str
    figure: float
    relation: str
    target: float
    basis: str = ""  # What the figure or the target comes from.

    @property
    def met(self) -> bool:
        return RELATIONS[self.relation](self.figure, self.target)


class Report(NamedTuple):
    checks: list[Check]
    tables: list[str]


def number(value: float) -> str:
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{3 if abs(value) < 1 else 2}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def check_table(checks: Iterable[Check]) -> str:
    rows = (
        (
            check.measure,
            check.figure,
            f"{check.relation} {number(check.target)}",
            "met" if check.met else "**unmet**",
            check.basis,
        )
        for check in checks
    )
    return table(("Measure", "budwood", "Target", "Result", "Basis"), rows)
