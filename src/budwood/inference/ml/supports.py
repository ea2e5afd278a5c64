"""SH-like local supports (Guindon et al. 2010).

An edge's support is how often, with the columns resampled, chance alone gives the best of its
three arrangements a smaller lead than the one that this arrangement has.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.inference.ml.moves import Effort
from budwood.inference.ml.regions import Loaded
from budwood.inference.ml.search import Search

RESAMPLES = 1000
_EFFORT = Effort(tolerance=0.01, margin=20.0)
_FLOOR = 0.05
_LEAST_LEAD = 0.05  # A smaller one is within the error of the fitted lengths.
_GRAIN = 2.0**-10  # Sums of its multiples are exact, so BLAS may add them in any order.


def local_supports(search: Search) -> NDArray[np.float64]:
    """Return the support of the edge at each slot; NaN if it leads to a tip."""
    search.lay_out(_FLOOR)
    back, tips, counts = search.topology.back, search.topology.tips, search.slabs.counts
    deviations = np.empty((RESAMPLES, len(counts)), np.float32)
    for row in deviations:
        row[:] = search.rng.multinomial(int(counts.sum()), counts / counts.sum()) - counts
    supports = np.full(len(back), np.nan)
    missing = (back >= 3 * tips) & (np.arange(len(back)) >= 3 * tips)

    def work(loaded: Loaded) -> None:
        upward = loaded.slots[3 * loaded.region.topology.tips :: 3]
        inner = 1 + np.flatnonzero(missing[upward[1:]])
        logs = loaded.region.weigh(inner, _EFFORT)
        ends = np.stack([upward[inner], back[upward[inner]]])
        supports[ends], missing[ends] = _sh_like(logs, counts, deviations), False

    lengths = search.topology.length.copy()
    while missing.any():
        search.visit(work, missing.reshape(-1, 3).max(axis=1))
        search.topology.length[:] = lengths
    return supports


def _sh_like(
    logs: NDArray[np.float64], counts: NDArray[np.float64], deviations: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Take (edges, 3, columns), and each resample's counts less the real ones."""
    gains = logs[:, 1:] - logs[:, :1]
    lead = -(gains * counts).sum(axis=2).max(axis=1)
    rounded = (np.rint(gains / _GRAIN) * _GRAIN).astype(np.float32)
    noise = (rounded.reshape(-1, len(counts)) @ deviations.T).reshape(len(logs), 2, RESAMPLES)
    high, low = noise.max(axis=1), noise.min(axis=1)
    chance_lead = np.maximum(high, 0) - np.clip(0, low, high)  # The best less the middle one.
    return (chance_lead < lead[:, None] - _LEAST_LEAD).mean(axis=1)
