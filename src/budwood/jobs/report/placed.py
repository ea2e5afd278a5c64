"""The report of placed reads: the page's data, and the tables that go with it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from budwood.jobs.report.between import between_files, compare_samples
from budwood.jobs.report.composition import Composition
from budwood.jobs.report.lengths import SPECIES, describe_lengths, species_length
from budwood.jobs.report.novel import (
    NOVEL,
    NOVEL_SEQUENCES,
    Candidate,
    find_candidates,
    novel_files,
)
from budwood.jobs.report.parts import VARIANT, Variants, most_abundant
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.report.trees import MOST_TIPS, Drawn, draw, tips_drawn
from budwood.jobs.results import REPORT, abundance_note
from budwood.placement.novelty import FAR
from budwood.placement.paths import Nodes

# What keeps the page small, over all markers.
_MOST_LISTED = 25_000
_MOST_LETTERS = 5_000_000
_MOST_BY_SAMPLE = 800_000  # Pairs of a sample and an edge.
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
) -> tuple[dict[str, Any], dict[str, Iterable[str]]]:
    """Return the page's data, and the other files by name."""
    samples = samples_of(record)
    studies = sorted((each for each in studies if each.samples), key=lambda each: -each.reads)
    between, files = compare_samples(list(samples), studies, threads)
    candidates = find_candidates(studies)
    tips = np.cumsum([tips_drawn(len(study.paths.tree.tips)) for study in studies])
    drawn = {
        study: _draw(study, candidates, between.get("loadings", []) * (study is studies[0]))
        for study in studies[: max(1, int(np.searchsorted(tips, MOST_TIPS, side="right")))]
    }
    for axis in between.get("loadings", []):
        axis[:] = [(drawn[studies[0]].node[edge], loading) for edge, loading in axis]
    letters, markers, rows = {}, [], {}
    far, is_scaled = species_length(record)
    for study in studies:
        own = [candidate.leaders for candidate in candidates if candidate.study is study]
        listed = _listed(study, own, _MOST_LISTED // len(studies), study in drawn)
        if study in drawn:
            listed["edge"] = drawn[study].node[listed["edge"]]
        letters[study] = study.letters(np.concatenate([listed, *own]))
        rows[study] = dict(zip(listed["key"].tolist(), range(len(listed)), strict=True))
        budget = _MOST_LETTERS // len(studies)
        markers.append(
            {
                "name": study.marker,
                "reads": study.reads,
                "sequences": _sequences(listed, letters[study], budget),
                "lengths": describe_lengths(study, far),
            }
            | (
                _on_tree(study, drawn[study], _MOST_BY_SAMPLE // len(drawn))
                if study in drawn
                else {}
            )
        )
    note = abundance_note(record["reference"]) if "reference" in record else ""
    data = {
        "note": record.get("abundance", note),
        "samples": [{"name": name} | about for name, about in samples.items()],
        "composition": {
            "lineages": composition.lineages,
            "samples": [taxa._asdict() for taxa in composition.samples],
        },
        "markers": markers,
        "lineages": studies[0].lineages if studies else [],  # All markers count them alike.
        "far": far,
        "farShareOfSites": SPECIES if is_scaled else None,
        "novelFrom": FAR,
        "novel": [
            _candidate(each, studies.index(each.study), rows[each.study], drawn.get(each.study))
            for each in candidates
        ],
        "between": between,
    }
    return data, files | novel_files(candidates, letters)


def _draw(
    study: Study, candidates: Sequence[Candidate], loadings: Sequence[Sequence[tuple[int, float]]]
) -> Drawn:
    """The edges that the page names come first, then those with most reads."""
    named = [each.edge for each in candidates if each.study is study]
    named += [edge for axis in loadings for edge, _ in axis]
    used = np.flatnonzero(study.edge_reads)
    edges = np.append(
        np.array(named, int), used[np.argsort(-study.edge_reads[used], kind="stable")]
    )
    return draw(study.paths.tree, study.tip_lineages, edges[edges != study.paths.tree.root])


def _listed(study: Study, candidates: Sequence[Variants], most: int, by_edge: bool) -> Variants:
    """Choose the variants that the page lists, those that matter most first."""
    best = np.empty(0, VARIANT)
    for own in study.variants() if by_edge else ():
        best = np.append(best, own)
        best, place = most_abundant(best, best["edge"], _OF_AN_EDGE)
        worth = study.edge_reads[best["edge"]] / (place + 1) ** 2
        best = best.take(np.argsort(-worth, kind="stable")[:most])
    chosen = np.concatenate([*(own[:_OF_A_CANDIDATE] for own in candidates), best])
    return chosen[np.sort(np.unique(chosen["key"], return_index=True)[1])]


def _sequences(own: Variants, letters: Mapping[int, Letters], budget: int) -> dict[str, Any]:
    found = [letters[key] for key in own["key"].tolist()]
    fitting = np.searchsorted(np.cumsum([len(one + two) for _, one, two in found]), budget)
    return {
        "id": [each.id for each in found],
        "letters": [each[1:] for each in found[:fitting]],
        **{name: own[name] for name in ("edge", "mass", "lineage")},
        **{name: own[name].astype(float).round(4) for name in ("distance", "pendant", "weight")},
    }


def _on_tree(study: Study, drawn: Drawn, most_pairs: int) -> dict[str, Any]:
    """Each drawn edge with reads, pooled over the samples; and each sample's fullest edges."""
    size, most = len(drawn.node), most_pairs // len(study.samples)
    reads = np.bincount(drawn.node, study.edge_reads)
    edges = np.flatnonzero(reads)

    def summed(amount: Callable[[Variants], np.ndarray]) -> np.ndarray:
        return np.bincount(drawn.node, study.total("edge", size, amount))[edges]

    shares, samples, by_sample = np.zeros(len(edges)), np.zeros(len(edges), np.int64), {}
    for at, (edge, mass) in zip(study.samples, study.on_edges(), strict=True):
        own = np.bincount(np.searchsorted(edges, drawn.node[edge]), mass, len(edges))
        shares, samples = shares + own / mass.sum(), samples + (own > 0)
        used: Nodes = np.flatnonzero(own)
        fullest = np.sort(used[np.argsort(-own[used], kind="stable")[:most]])
        steps = np.diff(fullest, prepend=0).astype(np.int32)
        by_sample[at] = {
            "steps": steps,
            "reads": own[fullest],
            "total": mass.sum(),
            "edges": len(used),
        }
    return {
        "tree": drawn.view,
        "edges": edges,
        "pooled": {
            "reads": reads[edges],
            "share": (shares / len(by_sample)).round(9),
            "samples": samples,
        },
        "variants": summed(lambda own: own["mass"] > 0).astype(int),
        "distance": (summed(lambda own: own["mass"] * own["distance"]) / reads[edges]).round(4),
        "bySample": by_sample,
    }


def _candidate(
    candidate: Candidate, marker: int, rows: Mapping[int, int], drawn: Drawn | None
) -> dict[str, Any]:
    fields = candidate._asdict()
    del fields["study"]
    keys = fields.pop("leaders")["key"][:_OF_A_CANDIDATE].tolist()
    return fields | {
        "marker": marker,
        "rows": [rows[key] for key in keys],
        "edge": drawn.node[candidate.edge] if drawn else None,
    }
