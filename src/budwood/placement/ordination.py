"""Samples as points on a few axes: principal coordinates, and edge principal components."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budwood.placement.diversity import Sample
from budwood.placement.paths import Floats, Paths

AXES = 5


class Ordination(NamedTuple):
    coordinates: Floats  # (sample, axis); an axis that the samples do not span is 0.
    explained: Floats  # Each axis's share of the variance.


def principal_coordinates(distances: Floats) -> Ordination:
    squares = distances**2 / -2
    means = squares.mean(axis=0)
    return _ordinate(squares - means - means[:, None] + means.mean())


def edge_pca(paths: Paths, samples: Sequence[Sample]) -> tuple[Ordination, Floats]:
    """Analyse the inner edges; `samples` count by edge. Also return the (edge, axis) loadings.

    A loading is positive where samples that score high have more reads below the edge.
    """
    pooled = np.concatenate([sample.point for sample in samples])
    varies = _imbalance(paths, Sample(pooled, np.ones(len(pooled)))) > 0
    edges = np.flatnonzero(varies[:-1] & (paths.tree.row[:-1] < 0))
    imbalance = np.array([_imbalance(paths, sample)[edges] for sample in samples])
    imbalance -= imbalance.mean(axis=0)
    found = _ordinate(imbalance @ imbalance.T)
    variance = (found.coordinates**2).sum(axis=0)
    loadings = np.zeros((len(paths.tree), AXES))
    loadings[edges] = imbalance.T @ found.coordinates / np.where(variance > 0, variance, 1)
    return found, loadings


def _imbalance(paths: Paths, sample: Sample) -> Floats:
    """Return the share of the reads below each edge, less the share above it, plus 1."""
    own = np.bincount(sample.point, sample.mass, len(paths.tree)) / sample.mass.sum()
    before = np.append(0, own.cumsum())
    return 2 * (before[:-1] - before[paths.first]) + own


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
