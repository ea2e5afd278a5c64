"""Samples as points on a few axes: principal coordinates, and edge principal components."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.placement.paths import Floats, Nodes, Paths

AXES = 5
_CELLS = 1 << 20  # Of samples by edges, at once.


class Sample(NamedTuple):
    edge: Nodes  # Rising.
    mass: Floats


class Loadings(NamedTuple):
    """Positive where samples that score high have more reads below the edge."""

    edge: NDArray[np.int64]  # The inner edges that have reads on or below them.
    values: Floats  # (edge, axis)


class Ordination(NamedTuple):
    coordinates: Floats  # (sample, axis); an axis that the samples do not span is 0.
    explained: Floats  # Each axis's share of the variance.


def principal_coordinates(distances: Floats) -> Ordination:
    squares = distances**2
    squares /= -2
    return _ordinate(_centred(squares))


def edge_pca(paths: Paths, samples: Callable[[], Iterable[Sample]]) -> tuple[Ordination, Loadings]:
    """Analyse the inner edges. The samples are read many times, as they may not fit in memory."""
    is_used, count = np.zeros(len(paths.tree), np.bool_), 0
    for sample in samples():
        is_used[sample.edge], count = True, count + 1
    used, inner = np.flatnonzero(is_used), np.flatnonzero(paths.tree.row[:-1] < 0)
    edges = inner[_imbalance(paths, inner, used, np.ones(len(used))) > 0]
    products, step = np.zeros((count, count)), 1 + _CELLS // count
    for start in range(0, len(edges), step):
        some = edges[start : start + step]
        block = np.empty((count, len(some)))
        for row, (edge, mass) in zip(block, samples(), strict=True):
            row[:] = _imbalance(paths, some, edge, mass / mass.sum())
        block -= block.mean(axis=0)
        products += block @ block.T
    found = _ordinate(products)
    # The imbalance is linear in the reads, so an axis's loadings are those of one weighted sum.
    weights, variance = np.zeros((len(used), AXES)), (found.coordinates**2).sum(axis=0)
    for scores, (edge, mass) in zip(found.coordinates, samples(), strict=True):
        weights[np.searchsorted(used, edge)] += np.outer(mass / mass.sum(), scores)
    values = np.stack([_imbalance(paths, edges, used, axis) for axis in weights.T], axis=1)
    return found, Loadings(edges, values / np.where(variance > 0, variance, 1))


def _imbalance(paths: Paths, edges: Nodes, used: Nodes, share: Floats) -> Floats:
    """Return the share of the reads below each edge, less the share above it, plus 1."""
    before = np.append(0, share.cumsum())
    start, at, past = (np.searchsorted(used, it) for it in (paths.first[edges], edges, edges + 1))
    return before[at] + before[past] - 2 * before[start]


def _centred(products: Floats) -> Floats:
    means = products.mean(axis=0)
    products -= means
    products -= means[:, None] - means.mean()
    return products


def _ordinate(products: Floats) -> Ordination:
    values, vectors = np.linalg.eigh(products)
    values = np.where(values > max(values[-1] * 1e-10, 1e-20), values, 0)[::-1]
    coordinates, explained = np.zeros((len(values), AXES)), np.zeros(AXES)
    kept = min(AXES, int(np.count_nonzero(values)))
    vectors = vectors[:, ::-1][:, :kept]
    # An eigenvector's sign is arbitrary, so the farthest sample is put on the positive side.
    signs = np.sign(vectors[np.abs(vectors).round(9).argmax(axis=0), np.arange(kept)])
    coordinates[:, :kept] = vectors * signs * np.sqrt(values[:kept])
    explained[:kept] = values[:kept] / values.sum()
    return Ordination(coordinates, explained)
