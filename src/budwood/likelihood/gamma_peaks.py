"""Find the best of the peaks that a discrete gamma has on a large tree.

There each column is all but sure of its category, so the likelihood has a ripple for each way to
share the columns out, and a climb stops at the nearest.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from budwood.core.tree import Tree
from budwood.likelihood.model import Gamma, Model
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.pruning import column_log_likelihoods

_NODES = 12
_SHAPES, _SCALES = np.geomspace(0.8, 1.25, 19), np.geomspace(0.8, 1.25, 31)  # Factors.
_LOWEST_RATE = 1e-3  # Any below it count as this.


def highest_peak(
    tree: Tree, patterns: Patterns, model: Model, threads: int = 1
) -> tuple[Tree, Model]:
    """Try a grid of shapes and of factors on all lengths; the model is +G without +I.

    A column's log-likelihood is smooth in the logarithm of its rate, so it is interpolated.
    """
    gamma = model.variation
    assert isinstance(gamma, Gamma)
    models = [replace(model, variation=replace(gamma, shape=gamma.shape * by)) for by in _SHAPES]
    rates = np.array([np.outer(it.rates, _SCALES) for it in models])
    positions = np.log(np.maximum(rates, _LOWEST_RATE))
    middle, reach = (positions.max() + positions.min()) / 2, np.ptp(positions) / 2
    nodes = chebyshev.chebpts1(_NODES)
    logs = [
        column_log_likelihoods(
            tree, patterns.codes, replace(model, variation=None, scale=rate), threads=threads
        )
        for rate in np.exp(middle + reach * nodes).tolist()
    ]
    terms = np.linalg.solve(chebyshev.chebvander(nodes, _NODES - 1), logs)
    values = []
    for grid in (positions - middle) / reach:
        curves = chebyshev.chebvander(grid, _NODES - 1) @ terms  # (rates, scales, columns)
        top = curves.max(axis=0)
        mixed = top + np.log(np.exp(np.maximum(curves - top, -30)).sum(axis=0))
        values.append((mixed * patterns.counts).sum(axis=1))
    shape, scale = np.unravel_index(np.argmax(values), (len(_SHAPES), len(_SCALES)))
    return tree.with_lengths(tree.length * _SCALES[scale]), models[shape]
