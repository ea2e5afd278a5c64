"""Candidate novel lineages of all markers: the list, its table and its sequences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import UNASSIGNED
from budwood.jobs.report.composition import clades
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.report.tables import format_table
from budwood.jobs.results import number
from budwood.placement.novelty import Cluster, find_novel

NOVEL, NOVEL_SEQUENCES = "novel-lineages.tsv", "novel-lineages.fasta"
_MOST = 100
_MOST_SEQUENCES = 500  # Of one candidate.


class Candidate(NamedTuple):
    study: Study
    rows: NDArray[np.int64]  # Its most abundant variants.
    lineage: str  # The deepest that over half of its reads have.
    reads: float
    sequences: int
    by_sample: dict[int, float]
    tip_distance: float  # The median read's, as is the pendant length.
    pendant_length: float
    edge: int  # With the most reads, as is the nearest tip.
    nearest_tip: str
    score: float

    @property
    def nearest_lineage(self) -> str:
        return self.study.tip_lineages.get(self.nearest_tip, "")


def find_candidates(studies: Sequence[Study]) -> list[Candidate]:
    found = [candidate for study in studies for candidate in _candidates(study)]
    return sorted(found, key=lambda candidate: -candidate.score)[:_MOST]


def _candidates(study: Study) -> Iterator[Candidate]:
    distance = study.variants["distance"].astype(float)
    clusters = find_novel(study.paths, study.points, distance, study.mass, _MOST)
    owner = np.full(len(distance), len(clusters))
    for at, cluster in enumerate(clusters):
        owner[cluster.members] = at
    reads = {
        at: np.bincount(owner[sample.point], sample.mass, len(clusters)).tolist()
        for at, sample in study.samples.items()
    }
    for at, cluster in enumerate(clusters):
        by_sample = {sample: own[at] for sample, own in reads.items() if own[at]}
        yield _candidate(study, cluster, by_sample)


def _candidate(study: Study, cluster: Cluster, by_sample: dict[int, float]) -> Candidate:
    own = study.variants[cluster.members]
    mass = own["mass"]

    def median(name: str) -> float:
        return round(float(np.quantile(own[name], 0.5, weights=mass, method="inverted_cdf")), 6)

    def commonest(name: str) -> int:
        return int(np.bincount(own[name], mass).argmax())

    return Candidate(
        study,
        cluster.members[:_MOST_SEQUENCES],
        _majority(study.lineages, own["lineage"], mass),
        number(mass.sum()),
        len(own),
        by_sample,
        median("distance"),
        median("pendant"),
        commonest("edge"),
        study.paths.tree.tip_names[commonest("nearest")],
        round(cluster.score, 6),
    )


def _majority(lineages: Sequence[str], index: NDArray[np.int32], mass: NDArray[np.float64]) -> str:
    reads: dict[str, float] = {}
    masses = np.bincount(index, mass)
    for at in np.flatnonzero(masses).tolist():
        for clade in clades(lineages[at]):
            reads[clade] = reads.get(clade, 0) + masses[at]
    half = masses.sum() / 2
    return max((clade for clade in reads if reads[clade] > half), key=len, default=UNASSIGNED)


def novel_files(
    candidates: Sequence[Candidate], letters: Mapping[Study, Mapping[int, Letters]]
) -> dict[str, str]:
    fields = ["lineage", "reads", "sequences", "tip_distance", "pendant_length", "edge"]
    fields += ["nearest_tip", "nearest_lineage", "score"]
    rows, records = [], []
    for at, each in enumerate(candidates, 1):
        cells = [getattr(each, field) for field in fields]
        rows.append([f"novel_{at}", *cells, len(each.by_sample), each.study.marker])
        for row in each.rows.tolist():
            name, *sides = letters[each.study][row]
            about = f"novel_{at} reads={number(each.study.mass[row])}"
            ends = ("/1", "/2") if all(sides) else ("", "")
            records += [
                f">{name}{end} {about}\n{side}\n"
                for end, side in zip(ends, sides, strict=True)
                if side
            ]
    table = format_table(["name", *fields, "samples", "marker"], rows)
    return {NOVEL: table, NOVEL_SEQUENCES: "".join(records)}
