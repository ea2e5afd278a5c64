"""Each sample's reads and share in every taxon."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from budwood.core.taxonomy import UNASSIGNED
from budwood.jobs.report.study import Study
from budwood.jobs.results import PROFILE
from budwood.jobs.run_tables import read_columns
from budwood.jobs.store import Store
from budwood.placement.paths import Floats, Nodes


class Composition(NamedTuple):
    lineages: list[str]
    samples: list[list[tuple[int, float, float]]]  # Rows of (lineage, reads, share).


def from_profile(store: Store, samples: Sequence[str]) -> Composition:
    cells = read_columns(store, PROFILE)
    numbers: dict[str, int] = defaultdict(count().__next__)
    rows: dict[str, list[tuple[int, float, float]]] = {sample: [] for sample in samples}
    wanted = (cells[name] for name in ("sample", "lineage", "reads", "abundance"))
    for sample, lineage, reads, share in zip(*wanted, strict=True):
        if lineage != UNASSIGNED:
            rows[sample].append((numbers[lineage], float(reads), round(float(share), 8)))
    return Composition(list(numbers), list(rows.values()))


def from_placements(studies: Sequence[Study], sample_count: int) -> Composition:
    numbers: dict[str, int] = defaultdict(count().__next__)
    reads: list[dict[int, float]] = [defaultdict(float) for _ in range(sample_count)]
    totals = [0.0] * sample_count
    for study in studies:
        for at, sample in study.by_sample("lineage").items():
            totals[at] += float(sample.mass.sum())
            for clade, mass in clade_reads(study.lineages, *sample).items():
                reads[at][numbers[clade]] += mass
    rows = [
        [(clade, mass, round(mass / total, 8)) for clade, mass in own.items()]
        for own, total in zip(reads, totals, strict=True)
    ]
    return Composition(list(numbers), rows)


def clade_reads(lineages: Sequence[str], used: Nodes, reads: Floats) -> dict[str, float]:
    """Count the reads of the `used` lineages in every taxon that holds them."""
    held: dict[str, float] = defaultdict(float)
    for at, mass in zip(used.tolist(), reads.tolist(), strict=True):
        for clade in clades(lineages[at]):
            held[clade] += mass
    return held


def clades(lineage: str) -> Iterator[str]:
    """Yield a lineage down to each of its ranks."""
    steps = [] if lineage == UNASSIGNED else lineage.split("; ")
    return ("; ".join(steps[: depth + 1]) for depth in range(len(steps)))
