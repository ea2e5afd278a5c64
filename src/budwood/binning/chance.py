"""Tail probabilities for kernels."""

import math

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import routine


@routine
def within_chance(count: float, mean: float, level: float) -> bool:
    """Tell whether a Poisson count this high has about the probability `level`, or more."""
    if count <= mean:
        return True
    exactly = count * math.log(mean) - mean - math.lgamma(count + 1)
    return exactly - math.log(1 - mean / (count + 1)) >= math.log(level)


@routine
def disagreement(one: NDArray[np.float64], other: NDArray[np.float64], inflation: float) -> float:
    """Test whether two rows of counts are in proportion; return a normal deviate.

    The likelihood ratio is divided by the counts' variance `inflation`, and its chi-square
    distribution made normal by a cube root.
    """
    first = second = 0.0
    for sample in range(len(one)):
        first += one[sample]
        second += other[sample]
    if first <= 0 or second <= 0:
        return 0.0
    share, statistic, freedom = first / (first + second), 0.0, -1
    for sample in range(len(one)):
        both = one[sample] + other[sample]
        freedom += both > 0
        if one[sample] > 0:
            statistic += 2 * one[sample] * math.log(one[sample] / (both * share))
        if other[sample] > 0:
            statistic += 2 * other[sample] * math.log(other[sample] / (both * (1 - share)))
    if freedom < 1:
        return 0.0
    spread = 2 / (9 * freedom)
    return ((max(statistic, 0.0) / inflation / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(spread)
