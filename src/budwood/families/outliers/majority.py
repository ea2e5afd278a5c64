"""The default method: find the family that holds most sequences, and flag those outside it."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.families.outliers.distinct import Distinct, known_lengths
from budwood.families.outliers.growth import SURE, THRESHOLD, WHOLE, Family, grow
from budwood.families.outliers.scoring import score_strands
from budwood.families.outliers.verdict import Verdict, cannot_judge
from budwood.families.outliers.words import shared_words

_STARTS = 3
_CANDIDATES = 48  # For the first sequence.
_WITNESSES = 64  # Sequences with which a candidate is compared.
_PIECES = 400  # Fragments of members, at each length.
_SHORTEST, _LONGEST = 8, 500
_MISSED = 0.001, 0.035  # Shares of very short and of nearly whole pieces below the threshold.
_CHANCE = -2.0  # Bits that unrelated sequences often reach.
_FAINT = 20.0  # Bits below which a member is barely recognised.
_FAINT_SHARES = 0.1, 0.25  # Allowed in a small family, and in one whose model has seen more.
_SMALL = 50
_SATURATED = 0.15  # Bits a nucleotide.


def judge_by_majority(
    distinct: Distinct, alphabet: Alphabet, threshold: float | None, exact: bool, threads: int
) -> Verdict:
    """A threshold that is given holds at every length, however faint the family."""
    sequences, copies = distinct.sequences, distinct.copies
    unclaimed, largest = np.ones(len(sequences), np.bool_), 0.0
    for _ in range(_STARTS):
        first = _most_central(sequences, copies * unclaimed, alphabet)
        family = grow(sequences, alphabet, first, exact, threads)
        related, limits = family.score >= THRESHOLD, _thresholds(family)
        held, against = copies[related].sum(), copies[~related & (limits > -np.inf)].sum()
        if held > against and 4 * held > copies.sum():
            if threshold is not None:
                return _verdict(family, copies, np.full(len(limits), threshold), threshold)
            verdict = _verdict(family, copies, limits, THRESHOLD)
            if verdict.outlier.any() and _is_faint(family, related):
                return verdict.withheld("too divergent (many members score little above chance)")
            return verdict
        largest = max(largest, held / copies.sum())
        unclaimed &= ~related
        unclaimed[first] = False
        if 2 * copies[unclaimed].sum() <= copies.sum():
            break
    why = f"no majority (the largest related group found holds {largest:.0%} of the sequences)"
    return cannot_judge(len(sequences), why)


def _most_central(sequences: Batch, copies: NDArray[np.int64], alphabet: Alphabet) -> int:
    """Pick by median likeness, which a tight group of outliers cannot raise."""
    along, lengths = np.cumsum(copies), sequences.lengths
    draws = np.arange(_WITNESSES) * along[-1] // _WITNESSES
    witnesses = sequences.take(np.searchsorted(along, draws, side="right"))
    pool = np.flatnonzero(copies)[: 2 * _CANDIDATES]
    pool = pool[lengths[pool] >= WHOLE * np.quantile(lengths[pool], 0.5)]
    candidates = np.append(pool[:_CANDIDATES], copies.argmax())
    likeness = shared_words(sequences.take(candidates), witnesses, alphabet)
    return int(candidates[np.median(likeness, axis=1).argmax()])


def _thresholds(family: Family) -> NDArray[np.float64]:
    """Ask of a short sequence only what pieces of members reach; -inf if chance does as well."""
    sequences, built = family.sequences, family.built
    lengths = known_lengths(sequences, family.alphabet)
    usual = _whole_length(lengths[built.rows], built.models[0].length)
    sources = built.rows[lengths[built.rows] * WHOLE <= usual]  # Longer ones have foreign flanks.
    whole = min(WHOLE * usual, _LONGEST)
    size = _SHORTEST * 1.25 ** np.floor(np.log(max(lengths.min() / _SHORTEST, 1)) / np.log(1.25))
    sizes, limits = [0.0], [2 * _CHANCE]
    while lengths.min() < whole and size < whole and limits[-1] < THRESHOLD:
        rows = np.resize(sources[lengths[sources] >= size], _PIECES)
        spare = sequences.lengths[rows] - int(size)
        starts = sequences.offsets[rows] + (np.arange(_PIECES) * 0.618034 % 1 * spare).astype(int)
        pieces = Batch.from_rows(sequences.data[starts[:, None] + np.arange(int(size))])
        bits = score_strands(built.models, built.unseen[rows], pieces, family.alphabet)[0]
        missed = _MISSED[0] + _MISSED[1] * (size / whole) ** 5
        sizes.append(size)
        limits.append(min(float(np.quantile(bits, missed)), THRESHOLD))
        size *= 1.25
    found = np.interp(lengths, [*sizes, whole], [*limits, THRESHOLD])
    return np.where(found > _CHANCE, found, -np.inf)


def _whole_length(lengths: NDArray[np.int64], states: int) -> float:
    """Return the median, unless both the model and the long members show it to be a fragment's."""
    median = float(np.quantile(lengths, 0.5, method="higher"))
    full = float(min(states, np.quantile(lengths, 0.9, method="lower")))
    return full if median < WHOLE * full else median


def _is_faint(family: Family, related: NDArray[np.bool_]) -> bool:
    """Tell whether members' scores run down to chance, so that a low one proves nothing."""
    bits, lengths = family.score[related], family.sequences.lengths[related]
    faint = np.full(len(bits), _FAINT)
    if family.alphabet is DNA:
        if np.median(bits / lengths) < _SATURATED and np.quantile(bits, 0.02) < SURE:
            return True
        faint = np.clip(_SATURATED * lengths, _FAINT, SURE)
    whole = lengths >= WHOLE * np.quantile(lengths, 0.75)
    return bool((bits < faint)[whole].mean() > _FAINT_SHARES[len(bits) > _SMALL])


def _verdict(
    family: Family, copies: NDArray[np.int64], limits: NDArray[np.float64], proof: float
) -> Verdict:
    score = family.score
    outlier, proven = score < limits, score >= proof
    mostly_reversed = 2 * copies[family.reversed & proven].sum() > copies[proven].sum()
    reasons = {
        "no homology with the majority": outlier,
        "too short to tell": ~proven,
        "homologous to only a few members": family.fit < proof,
        "homologous, on the other strand": family.reversed ^ mostly_reversed,
    }
    chosen = np.select(list(reasons.values()), list(reasons), "")
    return Verdict(outlier, score, np.where(limits > -np.inf, limits, np.nan), chosen.tolist())
