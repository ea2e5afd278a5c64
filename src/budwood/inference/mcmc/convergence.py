"""How well chains agree, and how many independent draws they are worth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.inference.splits import Hashes

_RARE = 0.1
_BATCHES = 5  # Of a chain.

Doubles = NDArray[np.float64]


def split_spread(chains: Sequence[Sequence[Hashes]]) -> float:
    """Average the standard deviation, between chains, of a split's frequency.

    As in MrBayes, a split counts if it reaches 10% in some chain.
    """
    shares = _shares(chains)
    common = shares.max(axis=0) >= _RARE
    return float(shares[:, common].std(axis=0, ddof=1).mean()) if common.any() else 0.0


def split_error(chains: Sequence[Sequence[Hashes]]) -> float:
    """Return the largest standard error of a split's frequency, from the means of batches.

    An average over splits would hide the few that mix slowly.
    """
    batches = [
        chain[len(chain) * at // _BATCHES : len(chain) * (at + 1) // _BATCHES]
        for chain in chains
        for at in range(_BATCHES)
    ]
    return float(_shares(batches).std(axis=0, ddof=1).max(initial=0) / np.sqrt(len(batches)))


def _shares(runs: Sequence[Sequence[Hashes]]) -> Doubles:
    """Return frequencies by (run, split)."""
    seen = [np.concatenate(list(run)) for run in runs]
    splits = np.unique(np.concatenate(seen))
    counts = [np.bincount(np.searchsorted(splits, it), minlength=len(splits)) for it in seen]
    return np.array(counts) / [[len(run)] for run in runs]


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
