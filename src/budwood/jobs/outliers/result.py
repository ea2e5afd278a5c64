"""What `outliers` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from budwood.core.choices import OutlierMethod
from budwood.families.outliers import Verdict
from budwood.jobs.display import frame, summary_html, table_html
from budwood.jobs.outputs import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = ("id", "outlier", "score", "reason", "threshold", "length", "file")
UNITS = dict.fromkeys(("majority", "ensemble", "hmm"), "bits") | {
    "edit": "edits",
    "gaps": "gap cost",
    "branches": "branch length",
}

Row = tuple[str, bool, float, str, float, int | None, str]


@dataclass(frozen=True, eq=False)
class JudgedSet:
    """One set of sequences, or one tree. `lengths` and the verdict go by `ids`."""

    name: str
    ids: list[str]
    lengths: list[int] | None
    verdict: Verdict

    @property
    def outliers(self) -> list[str]:
        return [self.ids[row] for row in np.flatnonzero(self.verdict.outlier)]

    @property
    def undecided(self) -> str | None:
        """Why the set could not be judged, if so; then it has no outliers."""
        return self.verdict.undecided

    def rows(self) -> Iterator[Row]:
        count, verdict = len(self.ids), self.verdict
        return zip(
            self.ids,
            verdict.outlier.tolist(),
            verdict.score.tolist(),
            verdict.reasons,
            verdict.threshold.tolist(),
            self.lengths or repeat(None, count),
            [self.name] * count,
            strict=True,
        )


@dataclass(frozen=True, eq=False)
class OutliersResult:
    method: OutlierMethod
    sets: list[JudgedSet]

    @property
    def outliers(self) -> list[str]:
        """The ids of the outliers of all sets."""
        return [name for judged in self.sets for name in judged.outliers]

    @property
    def undecided(self) -> dict[str, str]:
        """The sets that could not be judged, each with the reason."""
        return {judged.name: judged.undecided for judged in self.sets if judged.undecided}

    @property
    def tsv(self) -> str:
        rows = (
            (name, str(outlier).lower(), _number(score), reason, _number(threshold), *rest)
            for name, outlier, score, reason, threshold, *rest in self.rows()
        )
        return format_table(COLUMNS, rows)

    def rows(self) -> Iterator[Row]:
        """Yield the table's rows, in the input's order."""
        return (row for judged in self.sets for row in judged.rows())

    def to_pandas(self) -> "DataFrame":
        return frame(COLUMNS, self.rows())

    def _repr_html_(self) -> str:
        flagged = [row for row in self.rows() if row[1]]
        facts = {
            "Method": self.method,
            "Sequences": sum(len(judged.ids) for judged in self.sets),
            "Outliers": len(flagged),
            "Not judged": "; ".join(map(": ".join, self.undecided.items())) or None,
        }
        return summary_html("Outliers", facts, table_html(COLUMNS, flagged, len(flagged)))


def _number(value: float) -> str:
    return "" if isnan(value) else f"{value:.5g}"
