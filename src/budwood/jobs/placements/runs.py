"""What a run of `place` or `profile` knows beyond its jplace files."""

from dataclasses import replace
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.jobs.run_tables import placed_rows, tip_lineages
from budwood.jobs.store import Store


class RunSample(NamedTuple):
    store: Store
    marker: str  # Empty in older runs, which have only one.

    def tip_lineages(self) -> dict[str, str]:
        """Return none if the run kept none."""
        return tip_lineages(replace(self.store, prefix=""))[self.marker]

    def labels(self, records: int) -> list[str]:
        """Return the lineage of each of the jplace file's records."""
        try:
            blocks = (cells for own, cells in placed_rows(self.store) if self.marker in (own, ""))
            found = [lineage for cells in blocks for lineage in cells["lineage"]]
        except (KeyError, ValueError):
            found = []
        if len(found) != records:
            raise InputError(
                f"{self.store.path()}: the table of reads does not match the placements; "
                "with --support, their position alone decides"
            )
        return found
