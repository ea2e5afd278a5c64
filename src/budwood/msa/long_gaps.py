"""Compare two sides near their shared words, across introns and other very long gaps too.

The usual long gap costs more than a short exon gains, so the exon is lost. Where shared words show
that, the sides are compared again with gaps that are cheap to extend, and the better fit is kept.
"""

import numpy as np

from budwood.msa.band import Words, area, band_along, chain_words
from budwood.msa.pair_hmm import CLOSE, LONG, SKIP, Side, Striped, posteriors, stripe
from budwood.msa.sparse import Indices, Sparse

_RUN, _DRIFT = 4, 10  # So many words on nearly one diagonal are seldom chance.
_FAR = 100  # Between the diagonals of such runs.
_LENGTHENING = 50
_BETTER = 10.0  # In log odds.


def match_sides(
    rows: Side,
    columns: Side,
    striped: Striped,
    words: tuple[Words | None, Words | None],
    known: Indices | None = None,
) -> tuple[Sparse, float]:
    """Return the posteriors and the log odds of homology. `striped` is made from `columns`.

    A `known` band serves where the words give no narrower one.
    """
    if words[0] is None or words[1] is None:
        return posteriors(rows, striped, known)
    partner = chain_words(words[0], words[1])
    band = band_along(partner, striped.width)
    if known is not None:
        band = min(band, known, key=area)
    found, score = posteriors(rows, striped, band)
    if _misses_a_run(found, partner):
        again = posteriors(_lengthened(rows), stripe(_lengthened(columns)), band)
        if again[1] > score + _BETTER:
            return again
    return found, score


def _misses_a_run(found: Sparse, partner: Indices) -> bool:
    rows = np.flatnonzero(partner >= 0)
    diagonals = partner[rows] - rows
    runs = np.flatnonzero(np.abs(diagonals[_RUN - 1 :] - diagonals[: 1 - _RUN]) <= _DRIFT)
    if not len(runs) or np.ptp(diagonals[runs]) < _FAR:
        return False
    matched, owners = np.zeros(len(partner), np.bool_), found.rows
    matched[owners[found.columns == partner[owners]]] = True
    return not (matched[rows[runs]] | matched[rows[runs + _RUN - 1]]).all()


def _lengthened(side: Side) -> Side:
    gaps = side.gaps.copy()
    gaps[:, SKIP + LONG] = 1 - (1 - gaps[:, SKIP + LONG]) / _LENGTHENING
    gaps[:, CLOSE + LONG] /= _LENGTHENING
    return Side(side.states, gaps)
