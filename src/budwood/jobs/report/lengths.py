"""What branch lengths tell: how far each taxon's reads lie from the reference, and how firmly."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, UNASSIGNED
from budwood.jobs.report.composition import clades
from budwood.jobs.report.study import Study
from budwood.jobs.report.tally import LengthTally

SPECIES = 0.03  # Substitutions per site; in 16S, about where a species ends.
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_BINS = 40
_MOST_GROUPS = 5000  # At one rank; the page lists the fullest.
_STEPS = np.outer(10.0 ** np.arange(-3, 6), [1, 2, 5]).ravel()


def species_length(record: Mapping[str, Any]) -> tuple[float, bool]:
    """Return `SPECIES` as a length on a run's trees, and whether their scale is known."""
    reference = record.get("reference", {})
    scales = [
        each.get("substitutions_per_length") for each in reference.get("markers", [reference])
    ]
    if not all(scales):
        return SPECIES, False
    return float(f"{SPECIES / np.mean(scales):.2g}"), True


def describe_lengths(study: Study, far: float) -> dict[str, Any]:
    """Quantiles by taxon at each rank or, if no read has a lineage, by nearest tip."""
    field, size, groupings = _groupings(study)
    reads = study.total(field, size, lambda own: own["mass"])
    sums = {
        "far": study.total(field, size, lambda own: own["mass"] * (own["distance"] > far)),
        "spread": study.total(field, size, lambda own: own["mass"] * own["spread"]),
        "weight": study.total(field, size, lambda own: own["mass"] * own["weight"]),
    }
    lengths = {"pendant": LengthTally(), "distance": LengthTally()}
    for own in study.variants():
        for name, tally in lengths.items():
            tally.add(own[field], own[name], own["mass"])
    by_rank = {}
    for rank, names in groupings.items():
        numbers = {name: at for at, name in enumerate(dict.fromkeys(names.values()))}
        group = np.zeros(size, np.int64)
        group[list(names)] = [numbers[name] for name in names.values()]
        held = np.bincount(group, reads)
        fullest = np.sort(np.argsort(-held, kind="stable")[:_MOST_GROUPS])
        columns = (
            {"names": np.array(list(numbers), object), "reads": held}
            | {name: (np.bincount(group, each) / held).round(5) for name, each in sums.items()}
            | {name: tally.quantiles(QUANTILES, group) for name, tally in lengths.items()}
        )
        by_rank[rank] = {name: column[fullest] for name, column in columns.items()}
    steps = {name: _step(study, name) for name in (*lengths, "spread")} | {"weight": 1 / _BINS}
    return {
        "ranks": by_rank,
        "histograms": {name: _histogram(study, name, step) for name, step in steps.items()},
        "far": float(sums["far"].sum() / reads.sum()),
    }


def _groupings(study: Study) -> tuple[str, int, Mapping[str, Mapping[int, str]]]:
    """Return a field of the variants, its range and, by rank, the group of each value in use."""
    used = _used(study, "lineage", study.lineages)
    paths = {at: [UNASSIGNED, *clades(lineage)] for at, lineage in used.items()}
    if not (depths := max(map(len, paths.values())) - 1):
        tips = study.paths.tree.tip_names
        return "nearest", len(tips), {"nearest tip": _used(study, "nearest", tips)}
    # A label that stops above a rank makes a group of its own there.
    by_rank = {
        rank: {at: path[: depth + 2][-1] for at, path in paths.items()}
        for depth, rank in enumerate(RANKS[:depths])
    }
    return "lineage", len(study.lineages), by_rank


def _used(study: Study, field: str, names: Sequence[str]) -> dict[int, str]:
    reads = study.total(field, len(names), lambda own: own["mass"])
    return {at: names[at] for at in np.flatnonzero(reads).tolist()}


def _step(study: Study, field: str) -> float:
    """Return the least round width at which the bins hold 95% of the reads."""
    limits = _STEPS[:-1] * _BINS
    within = _shares(study, field, limits).cumsum()
    return float(_STEPS[np.searchsorted(within, 0.95)])


def _histogram(study: Study, field: str, step: float) -> dict[str, Any]:
    """The last bin also takes what lies beyond."""
    return {"step": step, "shares": _shares(study, field, np.arange(1, _BINS) * step).round(6)}


def _shares(study: Study, field: str, limits: NDArray[np.floating]) -> NDArray[np.float64]:
    reads = np.zeros(len(limits) + 1)
    for own in study.variants():
        reads += np.bincount(np.searchsorted(limits, own[field], "right"), own["mass"], len(reads))
    return reads / reads.sum()
