"""Candidate novel lineages of all markers: the list, its table and its sequences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import UNASSIGNED
from budwood.formats.fasta import format_records
from budwood.jobs.report.composition import clade_reads
from budwood.jobs.report.parts import VARIANT, Variants, most_abundant
from budwood.jobs.report.study import Letters, Study
from budwood.jobs.report.tables import format_table
from budwood.jobs.report.tally import LengthTally, Tally
from budwood.jobs.results import number
from budwood.placement.novelty import FAR, SUMS, Clusters, add_far, find_novel
from budwood.placement.paths import Floats

NOVEL, NOVEL_SEQUENCES = "novel-lineages.tsv", "novel-lineages.fasta"
_MOST = 100
_MOST_SEQUENCES = 500  # Of one candidate.


class Candidate(NamedTuple):
    study: Study
    leaders: Variants  # Its most abundant.
    lineage: str  # The deepest that over half of its reads have.
    reads: float
    sequences: int
    by_sample: dict[int, float]
    tip_distance: float  # The median read's, as is the pendant length.
    pendant_length: float
    edge: int  # With the most reads, as is the nearest tip.
    nearest_tip: str
    nearest_lineage: str
    score: float


def find_candidates(studies: Sequence[Study]) -> list[Candidate]:
    clusters = [_clusters(study) for study in studies]
    scores = sorted((score for own in clusters for score in own.scores), reverse=True)[:_MOST]
    found: list[Candidate] = []
    for study, own in zip(studies, clusters, strict=True):
        if count := sum(score >= scores[-1] for score in own.scores):
            found += _candidates(study, own, count)
    return sorted(found, key=lambda candidate: -candidate.score)[:_MOST]


def _clusters(study: Study) -> Clusters:
    sums = np.zeros((SUMS, len(study.paths.tree)))
    for part in study.parts():
        add_far(sums, part.points, part.variants["distance"].astype(float), part.variants["mass"])
    return find_novel(study.paths, sums, _MOST)


def _candidates(study: Study, clusters: Clusters, count: int) -> Iterator[Candidate]:
    """Describe the first `count` of the clusters."""
    of_edge = np.where(clusters.of_edge < count, clusters.of_edge, -1)
    leaders, sequences = np.empty(0, VARIANT), np.zeros(count, np.int64)
    tallies = {name: Tally() for name in ("lineage", "edge", "nearest")}
    lengths, samples = {name: LengthTally() for name in ("distance", "pendant")}, Tally()
    for variants, counts in study.parts():
        owner = np.where(variants["distance"].astype(float) > FAR, of_edge[variants["edge"]], -1)
        own, cluster = variants[owner >= 0], owner[owner >= 0]
        for name, tally in (tallies | lengths).items():
            tally.add(cluster, own[name], own["mass"])
        counts = counts[owner[counts["variant"]] >= 0]
        samples.add(owner[counts["variant"]], counts["sample"], counts["mass"])
        sequences += np.bincount(cluster, minlength=count)
        leaders = np.append(leaders, own)
        leaders = most_abundant(leaders, of_edge[leaders["edge"]], _MOST_SEQUENCES)[0]
    distance, pendant = (tally.quantiles(0.5).ravel().tolist() for tally in lengths.values())
    for at in range(count):
        (sample, reads), tip = samples.of(at), _commonest(*tallies["nearest"].of(at))
        yield Candidate(
            study,
            leaders[of_edge[leaders["edge"]] == at],
            _majority(study.lineages, *tallies["lineage"].of(at)),
            number(reads.sum()),
            int(sequences[at]),
            dict(zip(sample.tolist(), reads.tolist(), strict=True)),
            distance[at],
            pendant[at],
            _commonest(*tallies["edge"].of(at)),
            study.paths.tree.tip_names[tip],
            study.tip_lineages[tip] if study.tip_lineages else "",
            round(clusters.scores[at], 6),
        )


def _commonest(values: NDArray[np.int64], reads: Floats) -> int:
    return int(values[reads.argmax()])


def _majority(lineages: Sequence[str], used: NDArray[np.int64], reads: Floats) -> str:
    held = clade_reads(lineages, used, reads)
    half = reads.sum() / 2
    return max((clade for clade in held if held[clade] > half), key=len, default=UNASSIGNED)


def novel_files(
    candidates: Sequence[Candidate], letters: Mapping[Study, Mapping[int, Letters]]
) -> dict[str, Iterable[str]]:
    fields = ["lineage", "reads", "sequences", "tip_distance", "pendant_length", "edge"]
    fields += ["nearest_tip", "nearest_lineage", "score"]
    named = {f"novel_{at}": each for at, each in enumerate(candidates, 1)}
    rows = (
        [name, *(getattr(each, field) for field in fields), len(each.by_sample), each.study.marker]
        for name, each in named.items()
    )
    records = (_fasta(name, each.leaders, letters[each.study]) for name, each in named.items())
    table = format_table(["name", *fields, "samples", "marker"], rows)
    return {NOVEL: table, NOVEL_SEQUENCES: records}


def _fasta(candidate: str, leaders: Variants, letters: Mapping[int, Letters]) -> str:
    records = []
    for key, reads in zip(leaders["key"].tolist(), leaders["mass"].tolist(), strict=True):
        (name, first, mate), about = letters[key], f"{candidate} reads={number(reads)}"
        sides = {"/1": first, "/2": mate} if first and mate else {"": first or mate}
        records += [
            (f"{name}{end} {about}".encode(), it.encode()) for end, it in sides.items() if it
        ]
    return format_records(records).decode()
