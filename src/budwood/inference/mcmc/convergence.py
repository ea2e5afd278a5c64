"""How well chains agree, and how many independent draws they are worth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.inference.splits import Hashes

_RARE = 0.1

Doubles = NDArray[np.float64]


def split_spread(chains: Sequence[Sequence[Hashes]]) -> float:
    """Average the standard deviation, between chains, of a split's frequency.

    As in MrBayes, a split counts if it reaches 10% in some chain.
    """
    seen = [np.concatenate(list(chain)) for chain in chains]
    splits = np.unique(np.concatenate(seen))
    counts = [np.bincount(np.searchsorted(splits, it), minlength=len(splits)) for it in seen]
    shares = np.array(counts) / [[len(chain)] for chain in chains]
    common = shares.max(axis=0) >= _RARE
    return float(shares[:, common].std(axis=0, ddof=1).mean()) if common.any() else 0.0


def effective_size(chains: Doubles) -> float:
    """Add up the rows' effective sample sizes, by Geyer's (1992) initial monotone sequence."""
    count, total = chains.shape[1], 0.0
    for values in chains:
        power = np.abs(np.fft.rfft(values - values.mean(), 2 * count)) ** 2
        covariance = np.fft.irfft(power)[: count - count % 2]
        pairs = np.minimum.accumulate(covariance.reshape(-1, 2).sum(axis=1))
        varies = np.ptp(values) > 0
        total += count / max(2 * pairs[pairs > 0].sum() / covariance[0] - 1 if varies else 1, 1)
    return float(total)


def scale_reduction(chains: Doubles) -> float:
    """Return Gelman and Rubin's (1992) factor, which nears 1 as the rows agree.

    Each row counts as its two halves, so that a drift which the rows share shows too.
    """
    half = chains.shape[1] // 2
    halves = np.vstack([chains[:, :half], chains[:, -half:]])
    if np.ptp(halves) == 0:
        return 1.0
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((half - 1) / half + between / max(within, 1e-12 * between)))
