"""What branch lengths tell: how far each taxon's reads lie from the reference, and how firmly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, UNASSIGNED
from budwood.jobs.report.composition import clades
from budwood.jobs.report.study import Study
from budwood.placement.paths import Floats

SPECIES = 0.03  # Substitutions per site; in 16S, about where a species ends.
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_BINS = 40


def describe_lengths(study: Study) -> dict[str, Any]:
    """Quantiles by taxon at each rank or, if no read has a lineage, by nearest tip."""
    measures = {name: study.variants[name].astype(float) for name in ("pendant", "distance")}
    spread, weight = (study.variants[name].astype(float) for name in ("spread", "weight"))
    rising = {name: np.argsort(values, kind="stable") for name, values in measures.items()}
    mass, far = study.mass, measures["distance"] > SPECIES
    by_rank = {}
    for rank, (names, group) in _groupings(study).items():
        reads = np.bincount(group, mass)
        by_rank[rank] = {
            "names": names,
            "reads": reads,
            "far": (np.bincount(group, mass * far) / reads).round(4),
            "spread": (np.bincount(group, mass * spread) / reads).round(5),
            "weight": (np.bincount(group, mass * weight) / reads).round(3),
        } | {
            name: quantiles(values, mass, group, rising[name]).round(4)
            for name, values in measures.items()
        }
    histograms = {
        name: _histogram(values, mass) for name, values in (measures | {"spread": spread}).items()
    }
    return {
        "ranks": by_rank,
        "histograms": histograms | {"weight": _histogram(weight, mass, step=1 / _BINS)},
        "far": float(mass[far].sum() / mass.sum()),
    }


def quantiles(
    values: Floats, mass: Floats, group: NDArray[np.integer], rising: NDArray[np.int64]
) -> Floats:
    """Return (group, quantile). No group is empty, and `rising` sorts the values."""
    order = rising[np.argsort(group[rising], kind="stable")]
    stop = np.bincount(group).cumsum()
    start, summed = np.append(0, stop[:-1]), np.append(0, mass[order].cumsum())
    wanted = summed[start, None] + (summed[stop] - summed[start])[:, None] * QUANTILES
    at = (np.searchsorted(summed, wanted) - 1).clip(start[:, None], stop[:, None] - 1)
    return values[order[at]]


def _groupings(study: Study) -> dict[str, tuple[list[str], NDArray[np.integer]]]:
    used, lineage = np.unique(study.variants["lineage"], return_inverse=True)
    paths = [[UNASSIGNED, *clades(study.lineages[each])] for each in used.tolist()]
    if all(len(path) == 1 for path in paths):
        used, tip = np.unique(study.variants["nearest"], return_inverse=True)
        return {"nearest tip": _group([study.paths.tree.tip_names[row] for row in used], tip)}
    # A label that stops above a rank makes a group of its own there.
    return {
        rank: _group([path[: depth + 2][-1] for path in paths], lineage)
        for depth, rank in enumerate(RANKS[: max(map(len, paths)) - 1])
    }


def _group(names: Sequence[str], index: NDArray[np.int64]) -> tuple[list[str], NDArray[np.integer]]:
    numbers = {name: at for at, name in enumerate(dict.fromkeys(names))}
    narrow = np.min_scalar_type(len(numbers))  # NumPy sorts 16-bit numbers in linear time.
    return list(numbers), np.array([numbers[name] for name in names], narrow)[index]


def _histogram(values: Floats, mass: Floats, step: float | None = None) -> dict[str, Any]:
    """Bins have a round width and hold 98% of the reads; the last takes the rest too."""
    if step is None:
        steps = np.outer(10.0 ** np.arange(-3, 6), [1, 2, 5]).ravel()
        beyond = np.bincount(np.searchsorted(steps * _BINS, values), mass, len(steps)).cumsum()
        step = float(steps[min(np.searchsorted(beyond, 0.98 * beyond[-1]), len(steps) - 1)])
    bins = np.minimum(values / step, _BINS - 1).astype(np.int64)
    return {"step": step, "shares": (np.bincount(bins, mass, _BINS) / mass.sum()).round(6)}
