"""Estimate a shotgun sample's composition from all its hits."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

import numpy as np

from budwood.formats.taxon_counts import TaxonCounts
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.spools import OBSERVED_SPOOL, frames
from budwood.jobs.placing.tally import rounded
from budwood.jobs.store import Store
from budwood.reference.mixture import Observations, estimate

_HELD_STATES = 500_000  # Observations beyond this wait on disk.
_DEPTH_UNITS = 1e9  # A sample's depths are whole numbers of this part, so that sums are exact.
_ARRAYS = len(Observations._fields)


def estimate_composition(job: Job, store: Store) -> tuple[TaxonCounts, TaxonCounts]:
    """Return reads and depth."""
    finder = job.panel.finder
    assert finder.catalogue is not None
    parts = (Observations(*arrays) for arrays in frames(store, OBSERVED_SPOOL, _ARRAYS))
    with tempfile.TemporaryFile(dir=store.folder) as file:
        found = estimate(
            finder.catalogue,
            partial(_blocks, file, *_regrouped(parts, file)),
            shares_out=job.shares_out,
            by_protein=finder.protein is not None,
        )
    reads = rounded(found.reads, 3)
    depth = found.depth * (reads > 0)
    return TaxonCounts.of(reads), TaxonCounts.of(np.ceil(depth * _DEPTH_UNITS / (depth.sum() or 1)))


def _regrouped(parts: Iterable[Observations], file: IO[bytes]) -> tuple[int, list[Observations]]:
    """Join parts into large blocks, since every round reads them all; the last stays in memory."""
    held: list[Observations] = []
    saved = states = 0
    for part in parts:
        held.append(part)
        states += len(part.state)
        if states > _HELD_STATES:
            for array in Observations.join(held):
                np.save(file, array)
            held, states, saved = [], 0, saved + 1
    return saved, held and [Observations.join(held)]


def _blocks(file: IO[bytes], saved: int, held: list[Observations]) -> Iterator[Observations]:
    file.seek(0)
    for _ in range(saved):
        yield Observations(*(np.load(file) for _ in range(_ARRAYS)))
    yield from held
