"""Logistic regression on three outcomes: a label is right, wrong, or the taxon is novel."""

import numpy as np
from numpy.typing import NDArray

from budwood.labels.evidence import FEATURES, PENDANT, SUPPORT

RIGHT, WRONG, NOVEL = range(3)
TERMS = 2 * FEATURES + 1  # Slopes for the features of a rank and of the one above; an intercept.

# What holds where a small reference shows too little: low support means a mix-up, and a long
# pendant branch a novel taxon.
_PRIOR = np.zeros((2, TERMS))
_PRIOR[0, SUPPORT], _PRIOR[1, PENDANT] = -0.8, 1.5
_STIFFNESS = np.append(np.repeat([8.0, 20.0], FEATURES), 0.05)


def fit_outcomes(
    features: NDArray[np.float32], outcome: NDArray[np.integer], weight: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return (2, TERMS): the log odds of WRONG and of NOVEL against RIGHT."""
    centre = np.append(weight @ features / max(weight.sum(), 1e-9), 0)
    design = np.column_stack([features, np.ones(len(features))]) - centre
    observed = np.stack([outcome == WRONG, outcome == NOVEL])
    stiffness = np.diag(np.tile(_STIFFNESS, 2))

    def judge(terms: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = terms @ design.T
        scale = np.logaddexp(0, np.logaddexp(*odds))
        penalty = (_STIFFNESS * (terms - _PRIOR) ** 2).sum() / 2
        return weight @ (scale - (odds * observed).sum(axis=0)) + penalty, np.exp(odds - scale)

    terms = _PRIOR.copy()
    terms[:, -1] = np.log((observed @ weight + 1) / (weight.sum() + 1))
    loss, chance = judge(terms)
    for _ in range(50):
        slope = (weight * (chance - observed)) @ design + _STIFFNESS * (terms - _PRIOR)
        first, second, both = (
            (scaled := design * np.sqrt(weight * spread)[:, None]).T @ scaled
            for spread in (*(chance * (1 - chance)), chance[0] * chance[1])
        )
        curvature = np.block([[first, -both], [-both, second]]) + stiffness
        step = np.linalg.solve(curvature, slope.ravel()).reshape(terms.shape)
        if (slope * step).sum() < 0.05:
            break
        while (trial := judge(terms - step))[0] > loss:
            step /= 2
        terms, (loss, chance) = terms - step, trial
    terms[:, -1] -= terms @ centre
    return terms.astype(np.float32)
