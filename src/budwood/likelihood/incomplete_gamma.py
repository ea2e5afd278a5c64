"""The gamma distribution's quantiles, with no SciPy, which a small run would mostly wait for."""

import math

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine

_PRECISION = 1e-16
_MOST_STEPS = 200


@routine
def _log_below(shape: float, log_x: float) -> tuple[float, float]:
    """Return the log of the chance of a value below x, and its derivative by the log of x."""
    x = math.exp(log_x)
    term = total = 1 / shape
    count = shape
    while term > _PRECISION * total:
        count += 1
        term *= x / count
        total += term
    return shape * log_x - x - math.lgamma(shape) + math.log(total), 1 / total


@kernel
def gamma_quantiles(shape: float, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """For shares between 0 and 1, return the quantiles, and the shares of the mean below them."""
    found = np.empty((2, len(shares)))
    for at in range(len(shares)):
        # The chance's logarithm is concave in that of x, so Newton's steps from below never pass.
        log_x = (math.log(shares[at]) + math.lgamma(shape + 1)) / shape
        for _ in range(_MOST_STEPS):
            log_share, slope = _log_below(shape, log_x)
            step = (math.log(shares[at]) - log_share) / slope
            log_x += step
            if step < 1e-9:
                break
        found[0, at], found[1, at] = math.exp(log_x), math.exp(_log_below(shape + 1, log_x)[0])
    return found
