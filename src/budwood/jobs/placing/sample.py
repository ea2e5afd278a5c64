"""One sample of a job: its reads, the names of its files, and how far it has come."""

from collections import Counter
from dataclasses import dataclass, field
from operator import eq, ge
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.checkpoints import Checkpoints, fingerprint
from budwood.jobs.keepsakes import SEQUENCES
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import STATUSES
from budwood.jobs.placing.tally import Tally
from budwood.jobs.placing.vetting import Queries
from budwood.jobs.results import ALIGNMENT, HITS, JPLACE, READS, TREE
from budwood.jobs.store import Store

KRAKEN = "kraken.kreport"
_CHECKPOINT = "sample"


@dataclass
class State:
    """Files only grow, so their sizes are all that it takes to go back to an earlier moment."""

    reads: NDArray[np.float64]  # By taxon; dropped once there is a tally.
    packs: int = 0  # Of the input, that are done.
    sizes: dict[str, int] = field(default_factory=dict)
    records: Counter[int] = field(default_factory=Counter)  # Of each marker's jplace file.
    statuses: NDArray[np.float64] = field(default_factory=lambda: np.zeros(len(STATUSES)))
    handling: Counter[str] = field(default_factory=Counter)
    tally: Tally | None = None  # Once the sample is finished.


@dataclass(frozen=True)
class Sample:
    """With a count table, its `variants` are placed once, and each sample is `counted`."""

    name: str
    queries: Queries
    store: Store
    key: str  # Fingerprint of all that its files depend on; empty for a pipe or records.
    kind: Literal["reads", "variants", "counted"] = "reads"

    @classmethod
    def of(cls, job: Job, name: str, queries: Queries, store: Store) -> "Sample":
        source = queries.source
        key = fingerprint(job.settings, source.inputs, source.stamp) if source.stamp else ""
        return cls(name, queries, store, key)

    def saved(self) -> State | None:
        """Return what an earlier run did with the same reads and settings, if it is all there."""
        state: State | None = self._checkpoints.load(_CHECKPOINT) if self.key else None
        fits = eq if state and state.tally else ge  # Nothing is added to a finished sample.
        if state and all(fits(self.store.size(name), size) for name, size in state.sizes.items()):
            return state
        return None

    def save(self, state: State) -> None:
        if self.key:
            self._checkpoints.save(_CHECKPOINT, state)

    def forget(self) -> None:
        self._checkpoints.discard(_CHECKPOINT)

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self.store.path(), self.key)


def placement_files(job: Job, *, shotgun: bool = False, extras: bool = True) -> list[str]:
    """Name the files that hold a sample's reads."""
    options = job.options
    more = [ALIGNMENT] * options.extended_alignment + [TREE] * options.graft if extras else []
    of_trees = [
        folder + name for folder in job.panel.folders for name in (JPLACE, SEQUENCES, *more)
    ]
    return [name + options.suffix for name in (READS, *[HITS] * shotgun, *of_trees)]
