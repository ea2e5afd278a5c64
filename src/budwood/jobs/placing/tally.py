"""What became of a sample's reads."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.formats.taxon_counts import TaxonCounts
from budwood.jobs.placing.outcomes import STATUSES
from budwood.jobs.results import Counts, number


@dataclass(frozen=True)
class Tally:
    statuses: NDArray[np.float64]  # Reads by status.
    handling: Counter[str]  # How many were pairs, were merged, and had primers.
    reads: TaxonCounts  # Placed ones, by the taxon at which their label ends.
    depth: TaxonCounts | None = None  # Of a shotgun sample's taxa, in any unit.

    @property
    def abundance(self) -> TaxonCounts:
        return self.depth or self.reads

    def counts(self) -> Counts:
        return total_counts([self])


def total_counts(tallies: Iterable[Tally]) -> Counts:
    statuses, handling = np.zeros(len(STATUSES)), Counter[str]()
    for tally in tallies:
        statuses += tally.statuses
        handling.update(tally.handling)
    left_out = dict(zip(STATUSES, map(number, statuses), strict=True))
    placed = left_out.pop("placed")
    reasons = {reason: count for reason, count in left_out.items() if count}
    return Counts(number(statuses.sum()), placed, reasons, **handling)


def rounded(counts: NDArray[np.float64], decimals: int) -> NDArray[np.float64]:
    """Round so that the sum stays."""
    return np.diff(np.rint(np.cumsum(counts) * 10**decimals), prepend=0) / 10**decimals
