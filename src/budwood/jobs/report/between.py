"""Diversity within samples and distances between them, as tables and for the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budwood.jobs.report.study import Study
from budwood.jobs.report.tables import format_table
from budwood.placement.diversity import Distances, Diversity, measure
from budwood.placement.ordination import AXES, Ordination, edge_pca, principal_coordinates
from budwood.placement.paths import Floats

DIVERSITY = "diversity.tsv"
DISTANCES = {name: f"distances-{name.replace('_', '-')}.tsv" for name in Distances._fields}
ORDINATION, EDGE_PCA = "ordination.tsv", "edge-pca.tsv"
MOST_COMPARED = 2000  # Samples; the work grows with their square.
_MOST_DRAWN = 200  # Samples in a heat map.
_EDGES_SHOWN = 60
_AXES = [f"axis_{axis + 1}" for axis in range(AXES)]


def between_files(samples: int) -> list[str]:
    compared = [*DISTANCES.values(), ORDINATION, EDGE_PCA]
    return [DIVERSITY, *compared * (1 < samples <= MOST_COMPARED)]


def compare_samples(
    names: Sequence[str], studies: Sequence[Study], threads: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the page's part, and the tables by file name. Markers are averaged."""
    compare = ORDINATION in between_files(len(names))
    present = sorted({sample for study in studies for sample in study.samples})
    alpha, matrices = _means(len(names), present if compare else [], studies, threads)
    rows = ([name, *row] for name, row in zip(names, alpha.tolist(), strict=True))
    files = {DIVERSITY: format_table(["sample", *Diversity._fields], rows)}
    view: dict[str, Any] = {"diversity": dict(zip(Diversity._fields, alpha.T, strict=True))}
    if not compare:
        return view, files
    labels, ordinations = [names[sample] for sample in present], {}
    for metric, matrix in zip(DISTANCES, matrices, strict=True):
        rows = ([name, *row] for name, row in zip(labels, matrix.tolist(), strict=True))
        files[DISTANCES[metric]] = format_table(["", *labels], rows)
        if len(present) > 1:
            # Two samples with no marker in common are drawn as far apart as any.
            filled = np.nan_to_num(matrix, nan=np.nanmax(matrix))
            ordinations[metric] = present, principal_coordinates(filled)
            if len(present) <= _MOST_DRAWN:
                view.setdefault("distances", {})[metric] = matrix.round(5)
    loadings = np.zeros((0, AXES))
    if studies and len((richest := studies[0]).samples) > 1:
        found, loadings = edge_pca(richest.paths, list(richest.on_edges.values()))
        ordinations["edge_pca"] = richest.samples, found
        view["loadings"] = [_strongest(axis) for axis in loadings.T]
    edges = np.flatnonzero(loadings.any(axis=1))
    files[EDGE_PCA] = format_table(
        ["edge", *_AXES], np.c_[edges, loadings[edges].round(9)].tolist()
    )
    files[ORDINATION] = _ordination_table(names, ordinations)
    view["compared"] = present
    view["ordinations"] = {
        method: {"samples": samples} | found._asdict()
        for method, (samples, found) in ordinations.items()
    }
    return view, files


def _means(
    count: int, compared: Sequence[int], studies: Sequence[Study], threads: int
) -> tuple[Floats, Floats]:
    """Return (sample, measure) and (metric, compared, compared), NaN where no marker has reads."""
    alpha, markers = np.zeros((count, len(Diversity._fields))), np.zeros((count, 1))
    common = np.zeros((len(compared), len(compared)))
    beta = np.zeros((len(DISTANCES), *common.shape))
    for study in studies:
        samples, on_edges = study.samples, list(study.on_edges.values())
        parts = ((part.points, part.of(samples)) for part in study.parts())
        diversity, distances = measure(
            study.paths, on_edges, parts, compare=bool(compared), threads=threads
        )
        alpha[samples] += diversity
        markers[samples] += 1
        if distances is not None:
            at = np.searchsorted(compared, samples)
            beta[:, at[:, None], at] += distances
            common[at[:, None], at] += 1
    return alpha / np.where(markers, markers, np.nan), beta / np.where(common, common, np.nan)


def _strongest(loadings: Floats) -> list[tuple[int, float]]:
    """Edges along an unbranched path have one loading; the lowest stands for them."""
    values, edges = np.unique(loadings.round(9), return_index=True)
    best = np.argsort(-np.abs(values), kind="stable")[:_EDGES_SHOWN]
    return [(int(edges[at]), float(values[at])) for at in best if values[at]]


def _ordination_table(
    names: Sequence[str], ordinations: dict[str, tuple[list[int], Ordination]]
) -> str:
    rows = (
        [method, names[sample], *coordinates, *found.explained.tolist()]
        for method, (samples, found) in ordinations.items()
        for sample, coordinates in zip(samples, found.coordinates.round(9).tolist(), strict=True)
    )
    shares = [name.replace("axis", "explained") for name in _AXES]
    return format_table(["method", "sample", *_AXES, *shares], rows)
