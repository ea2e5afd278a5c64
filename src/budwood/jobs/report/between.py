"""Diversity within samples and distances between them, as tables and for the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budwood.jobs.report.study import Study
from budwood.jobs.report.tables import format_table
from budwood.placement.diversity import Curves, Distances, Diversity, distances, diversity, trace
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
    curves = [trace(each.paths, each.points, list(each.samples.values())) for each in studies]
    alpha = _mean_diversity(len(names), studies, curves)
    rows = ([name, *row] for name, row in zip(names, alpha.tolist(), strict=True))
    files = {DIVERSITY: format_table(["sample", *Diversity._fields], rows)}
    view: dict[str, Any] = {"diversity": dict(zip(Diversity._fields, alpha.T, strict=True))}
    if ORDINATION not in between_files(len(names)):
        return view, files
    present = sorted({sample for study in studies for sample in study.samples})
    labels, ordinations = [names[sample] for sample in present], {}
    for metric, matrix in zip(
        DISTANCES, _mean_distances(present, studies, curves, threads), strict=True
    ):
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
        found, loadings = edge_pca(richest.paths, richest.points, list(richest.samples.values()))
        ordinations["edge_pca"] = list(richest.samples), found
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


def _mean_diversity(count: int, studies: Sequence[Study], curves: Sequence[list[Curves]]) -> Floats:
    total, markers = np.zeros((count, len(Diversity._fields))), np.zeros((count, 1))
    for study, own in zip(studies, curves, strict=True):
        total[list(study.samples)] += [diversity(each) for each in own]
        markers[list(study.samples)] += 1
    return total / np.where(markers, markers, np.nan)


def _mean_distances(
    present: Sequence[int], studies: Sequence[Study], curves: Sequence[list[Curves]], threads: int
) -> Floats:
    markers = np.zeros((len(present), len(present)))
    total = np.zeros((len(DISTANCES), *markers.shape))
    for study, own in zip(studies, curves, strict=True):
        at = np.searchsorted(present, list(study.samples))
        total[:, at[:, None], at] += distances(own, threads)
        markers[at[:, None], at] += 1
    return total / np.where(markers, markers, np.nan)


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
