"""The placements of all samples on one marker's tree, with identical ones pooled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.placement.diversity import Points, Sample
from budwood.placement.paths import Floats, Paths

VARIANT = np.dtype(
    [
        ("key", np.int64),  # Equal for records that stand for one sequence; its value is arbitrary.
        ("mass", np.float64),
        ("record", np.int64),  # The first of them in the sample's jplace file, from 1.
        ("distal", np.float64),  # Of the best placement, as are the edge, pendant and weight.
        ("pendant", np.float64),
        ("weight", np.float32),
        ("spread", np.float32),
        ("distance", np.float32),
        ("edge", np.int32),
        ("nearest", np.int32),  # A row of the tree's tips.
        ("lineage", np.int32),
        ("sample", np.int32),
    ]
)
Variants = NDArray[np.void]


class Letters(NamedTuple):
    id: str
    sequence: str = ""  # Empty where the run kept none.
    mate: str = ""


Fetch = Callable[[int, set[int]], Mapping[int, Letters]]  # Some records of one sample.


@dataclass(frozen=True, eq=False)
class Study:
    marker: str
    paths: Paths
    tip_lineages: Mapping[str, str]  # Empty without a taxonomy.
    lineages: Sequence[str]  # What the variants' `lineage` counts.
    variants: Variants  # In order of first appearance.
    samples: dict[int, Sample]  # Those that have reads, by their number.
    fetch: Fetch

    @cached_property
    def points(self) -> Points:
        return Points(*(self.variants[name].copy() for name in Points._fields))

    @cached_property
    def mass(self) -> Floats:
        return self.variants["mass"].copy()

    def letters(self, rows: NDArray[np.int64]) -> dict[int, Letters]:
        found: dict[int, Letters] = {}
        owner, record = self.variants["sample"][rows], self.variants["record"][rows]
        for sample in np.unique(owner).tolist():
            own = dict(
                zip(*(each[owner == sample].tolist() for each in (record, rows)), strict=True)
            )
            found |= {own[at]: letters for at, letters in self.fetch(sample, set(own)).items()}
        return found


def pool(records: Variants) -> tuple[Variants, NDArray[np.int64]]:
    """Merge the records that have one key; also return the new row of each."""
    _, first, group = np.unique(records["key"], return_index=True, return_inverse=True)
    order = np.argsort(first)
    row = np.empty_like(order)
    row[order] = np.arange(len(order))
    pooled = records.take(first[order])
    pooled["mass"] = np.bincount(row[group], records["mass"], len(order))
    return pooled, row[group]


def gather(paths: Paths, samples: Sequence[Variants]) -> tuple[Variants, dict[int, Sample]]:
    """Pool the variants of samples, each of which is pooled already."""
    samples = [own if own["mass"].all() else own[own["mass"] > 0] for own in samples]
    variants, rows = pool(np.concatenate([np.empty(0, VARIANT), *samples]))
    variants["distal"] = variants["distal"].clip(0, paths.tree.length[variants["edge"]])
    parts = np.split(rows, np.cumsum([len(own) for own in samples]))
    return variants, {
        int(own["sample"][0]): Sample(part, own["mass"].copy())
        for own, part in zip(samples, parts, strict=False)
        if len(own)
    }
