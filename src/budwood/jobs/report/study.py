"""The placements of all samples on one marker's tree, to be read a part at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from budwood.core.spill import Kept, Spill, fetch
from budwood.jobs.report.parts import Part, Variants, cut
from budwood.jobs.report.tally import Tally
from budwood.placement.ordination import Sample
from budwood.placement.paths import Floats, Nodes, Paths


class Letters(NamedTuple):
    id: str
    sequence: str = ""  # Empty where the run kept none.
    mate: str = ""


Fetch = Callable[[int, Nodes], Mapping[int, Letters]]  # Some records of one sample.


@dataclass(frozen=True, eq=False)
class Study:
    marker: str
    paths: Paths
    tip_lineages: Sequence[str]  # By row of the tips; empty without a taxonomy.
    lineages: Sequence[str]  # What the variants' `lineage` counts.
    denoised: bool  # The sequences come with counts, so they are not raw reads.
    spill: Spill
    blocks: Sequence[Kept]  # Of records, each of one sample, in order of sample and record.
    fetch: Fetch

    @cached_property
    def _parts(self) -> list[tuple[Kept, Kept]]:
        keep = self.spill.keep
        return [
            (keep(it.variants), keep(it.counts)) for it in cut(self.spill, self.paths, self.blocks)
        ]

    def parts(self) -> Iterator[Part]:
        return (Part(fetch(variants), fetch(counts)) for variants, counts in self._parts)

    def variants(self) -> Iterator[Variants]:
        return (fetch(variants) for variants, _ in self._parts)

    def by_sample(self, field: str) -> Iterator[tuple[int, Nodes, Floats]]:
        """Yield each sample that has reads, with the values of a field and their reads."""
        blocks = (block for block in map(fetch, self.blocks) if block["mass"].any())
        for sample, own in groupby(blocks, lambda block: int(block["sample"][0])):
            tally = Tally()
            for block in own:
                used = block["mass"] > 0
                tally.add(np.zeros(1, np.int64), block[field][used], block["mass"][used])
            yield sample, *tally.of(0)

    def total(self, field: str, size: int, amount: Callable[[Variants], np.ndarray]) -> Floats:
        """Sum an amount of each variant by one of its fields, whose values are below `size`."""
        total = np.zeros(size)
        for own in self.variants():
            np.add.at(total, own[field], amount(own).astype(float))
        return total

    @cached_property
    def _on_edges(self) -> dict[int, tuple[Kept, Kept]]:
        keep = self.spill.keep
        return {at: (keep(edge), keep(mass)) for at, edge, mass in self.by_sample("edge")}

    def on_edges(self) -> Iterator[Sample]:
        """Yield the reads of each of `samples`."""
        return (Sample(*map(fetch, arrays)) for arrays in self._on_edges.values())

    @cached_property
    def edge_reads(self) -> Floats:
        return self.total("edge", len(self.paths.tree), lambda own: own["mass"])

    @property
    def samples(self) -> list[int]:
        """Those that have reads."""
        return list(self._on_edges)

    @property
    def reads(self) -> float:
        return float(self.edge_reads.sum())

    def letters(self, variants: Variants) -> dict[int, Letters]:
        """Return the variants' names and sequences by their keys."""
        found: dict[int, Letters] = {}
        for sample in np.unique(variants["sample"]).tolist():
            records, keys = (variants[it][variants["sample"] == sample] for it in ("record", "key"))
            own = map(self.fetch(sample, records).__getitem__, records.tolist())
            found.update(zip(keys.tolist(), own, strict=True))
        return found
