"""Diversity within samples and distances between them, as tables and for the page."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from budwood.core.spill import Kept, Spill, fetch
from budwood.jobs.report.study import Study
from budwood.jobs.report.tables import format_matrix, format_table
from budwood.placement.diversity import Counts, Distances, Diversity, measure
from budwood.placement.ordination import AXES, Loadings, Ordination, edge_pca, principal_coordinates
from budwood.placement.paths import Floats, Nodes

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
) -> tuple[dict[str, Any], dict[str, Iterable[str]]]:
    """Return the page's part, and the tables by file name. Markers are averaged."""
    compare = ORDINATION in between_files(len(names))
    present = sorted({sample for study in studies for sample in study.samples})
    alpha, matrices = _means(len(names), present if compare else [], studies, threads)
    files: dict[str, Iterable[str]] = {
        DIVERSITY: format_matrix(["sample", *Diversity._fields], names, alpha)
    }
    view: dict[str, Any] = {
        "diversity": dict(zip(Diversity._fields, alpha.T, strict=True)),
        "denoised": all(study.denoised for study in studies),
    }
    if not compare:
        return view, files
    labels, ordinations = [names[sample] for sample in present], {}
    spill = Spill()
    for metric, name in DISTANCES.items():
        matrix = matrices.pop(0)
        files[name] = _distance_table(labels, spill.keep(matrix.ravel()))
        if len(present) > 1:
            # Two samples with no marker in common are drawn as far apart as any.
            filled = np.nan_to_num(matrix, nan=np.nanmax(matrix)) if len(studies) > 1 else matrix
            ordinations[metric] = present, principal_coordinates(filled)
            if len(present) <= _MOST_DRAWN:
                view.setdefault("distances", {})[metric] = matrix.round(5)
    loadings = Loadings(np.empty(0, np.int64), np.empty((0, AXES)))
    if studies and len((richest := studies[0]).samples) > 1:
        found, loadings = edge_pca(richest.paths, richest.on_edges)
        ordinations["edge_pca"] = richest.samples, found
        view["loadings"] = [_strongest(loadings.edge, axis) for axis in loadings.values.T]
    values = loadings.values.round(9) + 0.0  # Without negative zeros.
    used = values.any(axis=1)
    files[EDGE_PCA] = format_matrix(["edge", *_AXES], loadings.edge[used].tolist(), values[used])
    files[ORDINATION] = _ordination_table(names, ordinations)
    view["compared"], view["files"] = present, DISTANCES
    view["ordinations"] = {
        method: {"samples": samples} | found._asdict()
        for method, (samples, found) in ordinations.items()
    }
    return view, files


def _distance_table(labels: Sequence[str], kept: Kept) -> Iterator[str]:
    yield from format_matrix(["", *labels], labels, fetch(kept).reshape(len(labels), len(labels)))


def _means(
    count: int, compared: Sequence[int], studies: Sequence[Study], threads: int
) -> tuple[Floats, list[Floats]]:
    """Return (sample, measure), and a matrix for each metric; NaN where no marker has reads."""
    alpha, markers = np.zeros((count, len(Diversity._fields))), np.zeros((count, 1))
    common = np.zeros((len(compared),) * 2, np.int16)
    beta = [np.zeros(common.shape) for _ in DISTANCES]
    for study in studies:
        diversity, distances = _measure(study, bool(compared), threads)
        alpha[study.samples] += np.stack(diversity, axis=1)
        markers[study.samples] += 1
        if distances is not None and len(studies) == 1:
            beta, common[:] = list(distances), 1
        elif distances is not None:
            at = np.ix_(*[np.searchsorted(compared, study.samples)] * 2)
            common[at] += 1
            for total, matrix in zip(beta, distances, strict=True):
                total[at] += matrix
    for matrix in beta:
        matrix /= np.where(common, common, np.float32(np.nan))
    return alpha / np.where(markers, markers, np.nan), beta


def _measure(study: Study, compare: bool, threads: int) -> tuple[Diversity, Distances | None]:
    samples, reads = study.samples, np.array([own.mass.sum() for own in study.on_edges()])
    parts = (
        (part.points, Counts(np.searchsorted(samples, own["sample"]), own["variant"], own["mass"]))
        for part in study.parts()
        for own in [part.counts]
    )
    options = {"compare": compare, "denoised": study.denoised}
    return measure(study.paths, reads, parts, **options, threads=threads)


def _strongest(edges: Nodes, loadings: Floats) -> list[tuple[int, float]]:
    """Edges along an unbranched path have one loading; the lowest stands for them."""
    values, first = np.unique(loadings.round(9), return_index=True)
    best = np.argsort(-np.abs(values), kind="stable")[:_EDGES_SHOWN]
    return [(int(edges[first[at]]), float(values[at])) for at in best if values[at]]


def _ordination_table(
    names: Sequence[str], ordinations: dict[str, tuple[list[int], Ordination]]
) -> Iterator[str]:
    rows = (
        [method, names[sample], *coordinates, *found.explained.tolist()]
        for method, (samples, found) in ordinations.items()
        for sample, coordinates in zip(samples, found.coordinates.round(9).tolist(), strict=True)
    )
    shares = [name.replace("axis", "explained") for name in _AXES]
    return format_table(["method", "sample", *_AXES, *shares], rows)
