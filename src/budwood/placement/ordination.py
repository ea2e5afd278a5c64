"""Samples as points on a few axes: principal coordinates, and edge principal components."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budwood.placement.diversity import Points, Sample, shares_below
from budwood.placement.paths import Floats, Paths

AXES = 5


class Ordination(NamedTuple):
    coordinates: Floats  # (sample, axis); an axis that the samples do not span is 0.
    explained: Floats  # Each axis's share of the variance.


def principal_coordinates(distances: Floats) -> Ordination:
    squares = distances**2 / -2
    means = squares.mean(axis=0)
    return _ordinate(squares - means - means[:, None] + means.mean())


def edge_pca(paths: Paths, points: Points, samples: Sequence[Sample]) -> tuple[Ordination, Floats]:
    """Also return the (edge, axis) loadings: positive where high scores have more reads below."""
    pooled = np.concatenate([sample.point for sample in samples])
    edges = np.flatnonzero(shares_below(paths, points, Sample(pooled, np.ones(len(pooled)))))
    imbalance = np.array([shares_below(paths, points, sample)[edges] for sample in samples])
    imbalance -= imbalance.mean(axis=0)
    imbalance *= 2  # The share below an edge, less the rest.
    found = _ordinate(imbalance @ imbalance.T)
    variance = (found.coordinates**2).sum(axis=0)
    loadings = np.zeros((len(paths.tree), AXES))
    loadings[edges] = imbalance.T @ found.coordinates / np.where(variance > 0, variance, 1)
    return found, loadings


def _ordinate(products: Floats) -> Ordination:
    values, vectors = np.linalg.eigh(products)
    values = np.where(values > max(values[-1] * 1e-10, 1e-20), values, 0)[::-1]
    coordinates, explained = np.zeros((len(values), AXES)), np.zeros(AXES)
    kept = min(AXES, np.count_nonzero(values))
    vectors = vectors[:, ::-1][:, :kept]
    # An eigenvector's sign is arbitrary, so the farthest sample is put on the positive side.
    signs = np.sign(vectors[np.abs(vectors).round(9).argmax(axis=0), np.arange(kept)])
    coordinates[:, :kept] = vectors * signs * np.sqrt(values[:kept])
    explained[:kept] = values[:kept] / values.sum()
    return Ordination(coordinates, explained)
