"""What a run of `place` or `profile` knows beyond its jplace files."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.jobs.run_tables import Numbering, placed_rows, tip_rows
from budwood.jobs.store import Store


class RunSample(NamedTuple):
    store: Store
    marker: str  # Empty in older runs, which have only one.

    def tip_lineages(self) -> dict[str, str]:
        """Return none if the run kept none."""
        own = (rows for it, rows in tip_rows(replace(self.store, prefix="")) if it == self.marker)
        pairs = (zip(rows.texts("tip"), rows.texts("lineage"), strict=True) for rows in own)
        return {tip: lineage for block in pairs for tip, lineage in block}

    def labels(self, lineages: Numbering) -> Iterator[int]:
        """Yield the number of the lineage of each of the jplace file's records."""
        try:
            for own, rows in placed_rows(self.store):
                if self.marker in (own, ""):
                    yield from lineages.of(rows["lineage"]).tolist()
        except (KeyError, ValueError):
            raise self.mismatch() from None

    def mismatch(self) -> InputError:
        return InputError(
            f"{self.store.path()}: the table of reads does not match the placements; "
            "with --support, their position alone decides"
        )
