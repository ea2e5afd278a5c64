"""Markdown tables, and figures held against targets."""

import math
import operator
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

UNMET = "**unmet**"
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

    @property
    def title(self) -> str:
        return self.measure + (f" ({self.basis})" if self.basis else "")

    @property
    def goal(self) -> str:
        whole = float(self.target).is_integer()
        return f"{self.relation} {number(int(self.target) if whole else self.target)}"


class Report(NamedTuple):
    checks: list[Check]
    tables: list[str]
    rule: str = ""  # The targets in a sentence, where the tables hold the figures already.
    details: Sequence[str] = ()  # Tables that are printed, but are too long for the page.
    files: Mapping[str, str] = MappingProxyType({})  # Pictures for docs/, by name.

    def in_full(self) -> str:
        return "\n".join([*_listed(self.checks), *self.tables, *self.details])

    def for_page(self, source: str) -> str:
        """Given a rule, name only the unmet checks."""
        if not self.rule:
            return "\n".join([wrapped(f"{source}."), *self.tables, *_listed(self.checks)])
        unmet = "".join(
            f"- {UNMET}: {check.title}: {number(check.figure)}, against {check.goal}\n"
            for check in self.checks
            if not check.met
        )
        caption = f"{source}. Targets{'' if unmet else ', all met'}: {self.rule}."
        return "\n".join(filter(None, [wrapped(caption), *self.tables, unmet]))


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def number(value: float) -> str:
    """Give three significant digits, or fewer below a tenth."""
    if isinstance(value, int) or abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    if abs(value) < 0.001:
        return f"{value:.{1 - math.floor(math.log10(abs(value)))}f}"
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def slashed(values: Iterable[float], style: str = "") -> str:
    """Put several figures in one cell."""
    return " / ".join(format(value, style) if style else number(value) for value in values)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Cells are text or numbers."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _listed(checks: Sequence[Check]) -> list[str]:
    rows = ((it.title, it.figure, it.goal, "met" if it.met else UNMET) for it in checks)
    return [table(("Measure", "budwood", "Target", "Result"), rows)] if checks else []
