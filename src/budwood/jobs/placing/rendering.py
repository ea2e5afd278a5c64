"""Turn some reads' outcomes into what they add to their sample's files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA
from budwood.core.sequences import Batch, Spans
from budwood.core.weaving import pack_names, weave
from budwood.formats.jplace import format_records
from budwood.jobs.placing.chunks import Chunk
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import PLACED, STATUSES, Outcomes
from budwood.jobs.placing.spools import PLACED_SPOOL, VARIANT_SPOOL, frame
from budwood.jobs.results import READS, number


class Placed(NamedTuple):
    """The queries that were placed on one marker's tree."""

    records: bytes | memoryview  # Of the jplace file.
    ids: Batch
    keys: Batch


@dataclass
class Part:
    """What consecutive reads add to their sample."""

    appended: dict[str, bytes | memoryview] = field(default_factory=dict)  # By file.
    placed: dict[int, Placed] = field(default_factory=dict)  # By marker.
    statuses: NDArray[Any] = field(default_factory=lambda: np.zeros(len(STATUSES)))
    handling: dict[str, int] = field(default_factory=dict)
    labels: tuple[NDArray[np.int32], NDArray[np.float64]] | None = None  # Taxa, and their reads.

    def add_table(self, job: Job, name: str, rows: Batch) -> None:
        self.appended[name + job.options.suffix] = job.packed(rows.data.tobytes())

    def add_placed(
        self,
        job: Job,
        marker: int,
        ids: Spans,
        keys: Spans,
        outcomes: Outcomes,
        masses: NDArray[np.float64] | None = None,
    ) -> None:
        """Take only placed queries. Those with masses are in no grafted tree or alignment."""
        if not len(outcomes.facts):
            return
        records, names = format_records(ids, outcomes.placements, masses), weave(ids)
        self.placed[marker] = Placed(job.packed(records), names, weave(keys))
        if masses is None and (job.options.graft or job.options.extended_alignment):
            aligned = weave(outcomes.aligned)
            arrays = names.data, names.offsets, outcomes.facts, aligned.data, aligned.offsets
            self.appended[job.panel.folders[marker] + PLACED_SPOOL] = frame(*arrays)


class Step(NamedTuple):
    """A sample's next reads: a task for any worker, and what the client makes of its result."""

    task: Callable[[Job], Any]
    packs: int  # Of the input, that it covers.
    share_read: float
    complete: Callable[[Any], Part] = lambda part: part


def examine_chunk(chunk: Chunk, job: Job, *, keeps_outcomes: bool = False) -> Part:
    """Take reads that hold the reference's one marker."""
    merge = job.panel.markers[0].alphabet is DNA
    molecules, handling = chunk.molecules(merge=merge, trim=job.options.trim_primers)
    keys = molecules.keys()
    outcomes = job.memo(molecules, keys.spans)
    part = render(job, chunk.ids.spans, keys.spans, outcomes)
    part.handling = handling
    if keeps_outcomes:
        both = keys, Batch.join(outcomes.records())
        part.appended[VARIANT_SPOOL] = frame(*(a for b in both for a in (b.data, b.offsets)))
    return part


def render(
    job: Job,
    ids: Spans,
    keys: Spans,
    outcomes: Outcomes,
    masses: NDArray[np.float64] | None = None,
) -> Part:
    """With masses, the table has a last column, `count`."""
    status = outcomes.facts["status"]
    weights = np.ones(len(status)) if masses is None else masses
    part = Part(statuses=np.bincount(status, weights, len(STATUSES)))
    ends = b"\n" if masses is None else pack_names([f"\t{number(m)}\n" for m in masses.tolist()])
    part.add_table(job, READS, weave(ids, outcomes.rows, ends))
    if len(placed := np.flatnonzero(status == PLACED)) < len(status):
        ids, keys = ids.take(placed), keys.take(placed)
        outcomes, weights = outcomes.take(placed), weights[placed]
    part.labels = outcomes.facts["taxon"].copy(), weights
    part.add_placed(job, 0, ids, keys, outcomes, None if masses is None else weights)
    return part
