"""The report of placed reads: the page's data, and the tables that go with it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.jobs.report.between import between_files, compare_samples
from budwood.jobs.report.composition import Composition
from budwood.jobs.report.lengths import SPECIES, describe_lengths
from budwood.jobs.report.novel import (
    NOVEL,
    NOVEL_SEQUENCES,
    Candidate,
    find_candidates,
    novel_files,
)
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.report.trees import MOST_TIPS, tree_view
from budwood.jobs.results import REPORT, abundance_note
from budwood.placement.novelty import FAR

# What keeps the page small, over all markers.
_MOST_LISTED = 25_000
_MOST_LETTERS = 5_000_000
_OF_AN_EDGE, _OF_A_CANDIDATE = 8, 25


def report_files(samples: int) -> list[str]:
    """Name the files that `write_report` makes for a run of `place` or `profile`."""
    return [REPORT, NOVEL, NOVEL_SEQUENCES, *between_files(samples)]


def samples_of(record: Mapping[str, Any]) -> dict[str, Any]:
    if "samples" in record:
        return dict(record["samples"])
    return {Path(record["inputs"][0]).name if record["inputs"] else "queries": record["sequences"]}


def describe_placements(
    record: Mapping[str, Any], studies: Sequence[Study], composition: Composition, threads: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the page's data, and the other files by name."""
    samples = samples_of(record)
    studies = sorted((each for each in studies if each.samples), key=lambda each: -each.mass.sum())
    between, files = compare_samples(list(samples), studies, threads)
    candidates = find_candidates(studies)
    tips = np.cumsum([len(study.paths.tree.tips) for study in studies])
    drawn = studies[: max(1, int(np.searchsorted(tips, MOST_TIPS, side="right")))]
    letters, markers = {}, []
    for study in studies:
        own = [candidate.rows for candidate in candidates if candidate.study is study]
        listed = _listed(study, own, _MOST_LISTED // len(studies), study in drawn)
        letters[study] = study.letters(np.unique(np.concatenate([listed, *own])))
        budget = _MOST_LETTERS // len(studies)
        markers.append(
            {
                "name": study.marker,
                "reads": study.mass.sum(),
                "sequences": _sequences(study, listed, letters[study], budget),
                "lengths": describe_lengths(study),
            }
            | (_on_tree(study) if study in drawn else {})
        )
    note = abundance_note(record["reference"]) if "reference" in record else ""
    data = {
        "note": record.get("abundance", note),
        "samples": [{"name": name} | about for name, about in samples.items()],
        "composition": composition._asdict(),
        "markers": markers,
        "lineages": studies[0].lineages if studies else [],  # All markers count them alike.
        "far": SPECIES,
        "novelFrom": FAR,
        "novel": [_candidate(each, studies.index(each.study)) for each in candidates],
        "between": between,
    }
    return data, files | novel_files(candidates, letters)


def _listed(
    study: Study, candidates: Sequence[NDArray[np.int64]], most: int, by_edge: bool
) -> NDArray[np.int64]:
    """Choose the variants that the page lists, those that matter most first."""
    order = np.lexsort((-study.mass, study.points.edge))
    edge = study.points.edge[order]
    place = np.arange(len(edge)) - np.searchsorted(edge, edge)
    kept = (place < _OF_AN_EDGE) & by_edge
    worth = np.bincount(study.points.edge, study.mass)[edge] / (place + 1) ** 2
    of_edges = order[kept][np.argsort(-worth[kept], kind="stable")]
    rows = np.concatenate([*(own[:_OF_A_CANDIDATE] for own in candidates), of_edges[:most]])
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _sequences(
    study: Study, rows: NDArray[np.int64], letters: Mapping[int, Letters], budget: int
) -> dict[str, Any]:
    own, found = study.variants[rows], [letters[row] for row in rows.tolist()]
    fitting = np.searchsorted(np.cumsum([len(one + two) for _, one, two in found]), budget)
    return {
        "row": rows,
        "id": [each.id for each in found],
        "letters": [each[1:] for each in found[:fitting]],
        **{name: own[name] for name in ("edge", "mass", "lineage")},
        **{name: own[name].astype(float).round(4) for name in ("distance", "pendant", "weight")},
    }


def _on_tree(study: Study) -> dict[str, Any]:
    """Each edge with reads, their mean distance to the nearest tip, and each sample's reads."""
    edges, group = np.unique(study.points.edge, return_inverse=True)
    reads = np.bincount(group, study.mass)
    by_sample = {}
    for at, sample in study.samples.items():
        mass = np.bincount(group[sample.point], sample.mass)
        used = np.flatnonzero(mass)
        by_sample[at] = {"steps": np.diff(used, prepend=0), "reads": mass[used]}
    return {
        "tree": tree_view(study.paths.tree, study.tip_lineages),
        "edges": edges,
        "variants": np.bincount(group),
        "distance": (np.bincount(group, study.mass * study.variants["distance"]) / reads).round(4),
        "bySample": by_sample,
    }


def _candidate(candidate: Candidate, marker: int) -> dict[str, Any]:
    fields = {name: value for name, value in candidate._asdict().items() if name != "study"}
    return fields | {
        "marker": marker,
        "rows": candidate.rows[:_OF_A_CANDIDATE],
        "nearest_lineage": candidate.nearest_lineage,
    }
