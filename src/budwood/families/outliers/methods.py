"""One way in to every method that judges sequences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, Alphabet
from budwood.core.choices import OutlierMethod
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.families.outliers.distances import mean_edit_distances, mean_gap_distances
from budwood.families.outliers.distinct import Distinct, shuffle_distinct
from budwood.families.outliers.majority import judge_by_majority
from budwood.families.outliers.verdict import Verdict, by_threshold, cannot_judge, too_few

_MOST_UNALIGNED = 2000  # For gap distances.


@dataclass(frozen=True)
class Settings:
    method: OutlierMethod = "majority"
    threshold: float | None = None
    deviations: float = 2.0
    sample_share: float | None = None  # By default 0.1, or 0.05 for edit distances.
    subset_size: int = 10
    trials: int = 3
    exact_scores: bool = False  # Otherwise those of a large set's sure members are estimates.


_DEFAULTS = Settings()


def find_outliers(
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings = _DEFAULTS,
    *,
    seed: int = 0,
    threads: int = 1,
) -> Verdict:
    """Judge sequences given as codes, on either strand. Only gap distances look at their gaps."""
    distinct = shuffle_distinct(sequences.without_gaps(), alphabet, seed)
    if why := too_few(int(distinct.copies.sum())):
        return cannot_judge(len(sequences), why)
    if settings.method == "majority":
        exact = settings.exact_scores or settings.threshold is not None
        verdict = judge_by_majority(distinct, alphabet, settings.threshold, exact, threads)
        return verdict.take(distinct.row)
    if settings.threshold is None:  # The other methods take a majority for granted.
        majority = judge_by_majority(distinct, alphabet, None, False, threads)
        if majority.undecided:
            return cannot_judge(len(sequences), majority.undecided)
    if settings.method == "gaps":
        return _by_gaps(sequences, distinct, alphabet, settings, threads)
    if settings.method == "edit":
        share = settings.sample_share or 0.05
        edits = mean_edit_distances(distinct.sequences, alphabet, share, threads)
        return _far_off(edits, distinct.copies, settings, "many edits").take(distinct.row)
    from budwood.families.outliers import sampled  # It brings the aligner, and is slow to import.

    subset_size = settings.subset_size if settings.method == "ensemble" else None
    sampling = sampled.Sampling(settings.sample_share or 0.1, settings.trials, subset_size)
    bits = sampled.score_by_samples(distinct.sequences, alphabet, sampling, threads)
    threshold = sampled.THRESHOLD if settings.threshold is None else settings.threshold
    reason = "matches no model of a sample"
    return by_threshold(bits < threshold, bits, threshold, reason).take(distinct.row)


def memory_of_judging(letters: int, sequences: int, settings: Settings = _DEFAULTS) -> int:
    """Count gaps among the `letters` for that method only. The work itself goes in chunks."""
    by_letter = 16 if settings.method == "gaps" else 6
    return by_letter * letters + 600 * sequences + min(100 * letters, 100 << 20)


def _by_gaps(
    sequences: Batch, distinct: Distinct, alphabet: Alphabet, settings: Settings, threads: int
) -> Verdict:
    """Rows of one width are taken as aligned."""
    from budwood.families.outliers import sampled

    known = distinct.row >= 0
    if np.ptp(sequences.lengths) == 0:
        rows = sequences.data.reshape(len(sequences), -1)[known]
    elif len(distinct.copies) <= _MOST_UNALIGNED:
        rows = sampled.aligned_rows(distinct.sequences, alphabet, threads)[distinct.row[known]]
    else:
        raise InputError(
            f"--method gaps aligns at most {_MOST_UNALIGNED:,} sequences; run budwood align first"
        )
    gaps = rows == GAP
    distances = mean_gap_distances(gaps[:, ~gaps.all(0)])
    verdict = _far_off(distances, np.ones(len(rows), np.int64), settings, "many gaps")
    return verdict.take(np.where(known, np.cumsum(known) - 1, -1))


def _far_off(
    distances: NDArray[np.float64], copies: NDArray[np.int64], settings: Settings, unit: str
) -> Verdict:
    threshold = settings.threshold
    if threshold is None:
        every = np.sort(np.repeat(distances, copies))
        threshold = float(every.mean() + settings.deviations * every.std()) + 1e-9  # For rounding.
    return by_threshold(distances > threshold, distances, threshold, f"{unit} away from the others")
