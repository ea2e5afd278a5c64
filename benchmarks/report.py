"""Markdown tables, and figures held against targets."""

import operator
import textwrap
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
    rule: str = ""  # The targets in a sentence, where the tables hold the figures already.
    details: Sequence[str] = ()  # Tables that are printed, but are too long for the page.

    def in_full(self) -> str:
        return "\n".join([*_listed(self.checks), *self.tables, *self.details])

    def for_page(self, source: str) -> str:
        """Given a rule, list only the unmet checks."""
        unmet = [check for check in self.checks if not check.met]
        caption = f"{source}."
        if self.rule:
            met = f"{len(self.checks) - len(unmet)} of {len(self.checks)} met"
            caption += f" Targets, {met}: {self.rule}."
        caption = textwrap.fill(caption, 100, break_on_hyphens=False) + "\n"
        return "\n".join([caption, *self.tables, *_listed(unmet if self.rule else self.checks)])


def number(value: float) -> str:
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{3 if abs(value) < 1 else 2}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _listed(checks: Sequence[Check]) -> list[str]:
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
    return [table(("Measure", "budwood", "Target", "Result", "Basis"), rows)] if checks else []
