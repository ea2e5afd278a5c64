"""What `build` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from budwood.jobs.build.checks import Expectation, Finding
from budwood.jobs.display import frame, summary_html, table_html

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class BuildResult:
    """It is a path, so it can be given as `reference`."""

    folder: Path
    tips: dict[str, int]  # By marker.
    findings: list[Finding] = field(repr=False)
    accuracy: list[Expectation] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def to_pandas(self) -> "DataFrame":
        """Return the findings."""
        return frame(Finding._fields, self.findings)

    def _repr_html_(self) -> str:
        facts = {"folder": self.folder, "markers": len(self.tips), "tips": sum(self.tips.values())}
        return summary_html(
            "A budwood reference",
            facts,
            table_html(Expectation._fields, self.accuracy, len(self.accuracy)),
            table_html(Finding._fields, self.findings, len(self.findings)),
        )
