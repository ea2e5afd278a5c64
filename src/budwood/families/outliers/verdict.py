"""What every method of finding outliers returns."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

MIN_SEQUENCES = 5
NO_RESIDUES = "not judged: nothing but gaps and unknown letters"


@dataclass(frozen=True, eq=False)
class Verdict:
    """Everything but `undecided` goes by sequence. NaN stands where there is no number."""

    outlier: NDArray[np.bool_]
    score: NDArray[np.float64]
    threshold: NDArray[np.float64]
    reasons: list[str]
    undecided: str | None = None  # Why the set cannot be judged; then nothing is flagged.

    def take(self, rows: NDArray[np.int64]) -> "Verdict":
        """Pick rows; -1 gives the row of a sequence without residues."""
        reasons = [*self.reasons, NO_RESIDUES]
        return Verdict(
            np.append(self.outlier, False)[rows],
            np.append(self.score, np.nan)[rows],
            np.append(self.threshold, np.nan)[rows],
            [reasons[row] for row in rows.tolist()],
            self.undecided,
        )

    def withheld(self, why: str) -> "Verdict":
        """Flag nothing, but keep the scores, which show where a threshold might lie."""
        return replace(cannot_judge(len(self.score), why), score=self.score)

    def sparing(self, outgroup: NDArray[np.bool_]) -> "Verdict":
        pairs = zip(outgroup.tolist(), self.reasons, strict=True)
        reasons = ["outgroup" if spared else reason for spared, reason in pairs]
        return replace(self, outlier=self.outlier & ~outgroup, reasons=reasons)


def cannot_judge(count: int, why: str) -> Verdict:
    blank = np.full(count, np.nan)
    return Verdict(np.zeros(count, np.bool_), blank, blank, [f"not judged: {why}"] * count, why)


def too_few(count: int, what: str = "sequences") -> str | None:
    why = f"too few {what} ({count}; {MIN_SEQUENCES} are needed)"
    return why if count < MIN_SEQUENCES else None


def by_threshold(
    outlier: NDArray[np.bool_], score: NDArray[np.float64], threshold: float, reason: str
) -> Verdict:
    """Give one reason to all the outliers, and none to the rest."""
    reasons = [reason if flagged else "" for flagged in outlier.tolist()]
    return Verdict(outlier, score, np.full(len(score), threshold), reasons)
