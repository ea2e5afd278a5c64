"""Each sample's reads and share in every taxon."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import UNASSIGNED
from budwood.jobs.report.study import Study
from budwood.jobs.results import PROFILE
from budwood.jobs.run_tables import Numbering, read_rows
from budwood.jobs.store import Store
from budwood.placement.paths import Floats, Nodes

_DECIMALS = 8


class Taxa(NamedTuple):
    """Those of one sample."""

    lineage: NDArray[np.int32]
    reads: Floats
    share: Floats


class Composition(NamedTuple):
    lineages: list[str]
    samples: list[Taxa]


def from_profile(store: Store, samples: Sequence[str]) -> Composition:
    lineages, nothing = Numbering(), Taxa(np.empty(0, np.int32), np.empty(0), np.empty(0))
    found = dict.fromkeys(samples, nothing)
    for block in read_rows(store, PROFILE):
        for sample, rows in block.take(~block.equal("lineage", UNASSIGNED)).by("sample"):
            known = found[sample]
            found[sample] = Taxa(
                np.append(known.lineage, lineages.of(rows["lineage"]).astype(np.int32)),
                np.append(known.reads, rows.numbers("reads")),
                np.append(known.share, rows.numbers("abundance").round(_DECIMALS)),
            )
    return Composition(lineages.texts, list(found.values()))


def from_placements(studies: Sequence[Study], sample_count: int) -> Composition:
    numbers: dict[str, int] = defaultdict(count().__next__)
    lineages = studies[0].lineages if studies else []  # All markers count them alike.
    reads: list[list[tuple[Nodes, Floats]]] = [[] for _ in range(sample_count)]
    for study in studies:
        for at, used, mass in study.by_sample("lineage"):
            reads[at].append((used, mass))
    samples = []
    for own in reads:
        used, mass = (
            np.concatenate(each) for each in zip((np.empty(0, int), []), *own, strict=True)
        )
        held = clade_reads(lineages, used, mass)
        taxa, sums = np.array([numbers[it] for it in held], np.int32), np.array([*held.values()])
        samples.append(Taxa(taxa, sums, (sums / mass.sum()).round(_DECIMALS)))
    return Composition(list(numbers), samples)


def clade_reads(lineages: Sequence[str], used: Nodes, reads: Floats) -> dict[str, float]:
    """Count the reads of the `used` lineages in every taxon that holds them."""
    held: dict[str, float] = defaultdict(float)
    for at, mass in zip(used.tolist(), reads.tolist(), strict=True):
        for clade in clades(lineages[at]):
            held[clade] += mass
    return held


def clades(lineage: str) -> Iterator[str]:
    """Yield a lineage down to each of its ranks."""
    if lineage != UNASSIGNED:
        yield from accumulate(lineage.split("; "), "{}; {}".format)
