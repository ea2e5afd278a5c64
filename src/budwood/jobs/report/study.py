"""The placements of all samples on one marker's tree, to be read a part at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from budwood.jobs.report.parts import Part, Variants, cut
from budwood.jobs.report.shelf import Shelf, Shelved
from budwood.jobs.report.tally import Tally
from budwood.placement.diversity import Sample
from budwood.placement.paths import Floats, Paths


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
    shelved: Sequence[Sequence[Shelved]]  # From `shelve`.
    fetch: Fetch

    def parts(self) -> Iterator[Part]:
        return (Part(*(array.load() for array in arrays)) for arrays in self.shelved)

    def variants(self) -> Iterator[Variants]:
        return (variants.load() for variants, _ in self.shelved)

    def by_sample(self, field: str) -> dict[int, Sample]:
        """Sum the reads by a field of the variants, for each sample that has any."""
        tally = Tally()
        for variants, counts in self.parts():
            tally.add(counts["sample"], variants[field][counts["variant"]], counts["mass"])
        return {sample: Sample(*tally.of(sample)) for sample in np.unique(tally.group).tolist()}

    def total(self, field: str, size: int, amount: Callable[[Variants], np.ndarray]) -> Floats:
        """Sum an amount of each variant by one of its fields, whose values are below `size`."""
        total = np.zeros(size)
        for own in self.variants():
            total += np.bincount(own[field], amount(own), size)
        return total

    @cached_property
    def on_edges(self) -> dict[int, Sample]:
        return self.by_sample("edge")

    @cached_property
    def edge_reads(self) -> Floats:
        return self.total("edge", len(self.paths.tree), lambda own: own["mass"])

    @property
    def samples(self) -> list[int]:
        """Those that have reads."""
        return list(self.on_edges)

    @property
    def reads(self) -> float:
        return float(self.edge_reads.sum())

    def letters(self, variants: Variants) -> dict[int, Letters]:
        """Return the variants' names and sequences by their keys."""
        found: dict[int, Letters] = {}
        for sample in np.unique(variants["sample"]).tolist():
            keys = dict(variants[variants["sample"] == sample][["record", "key"]].tolist())
            found |= {keys[at]: letters for at, letters in self.fetch(sample, set(keys)).items()}
        return found


def shelve(shelf: Shelf, paths: Paths, blocks: Sequence[Shelved]) -> list[list[Shelved]]:
    """Take blocks of records, in order of sample and record."""
    return [list(map(shelf.put, part)) for part in cut(shelf, paths, blocks)]
