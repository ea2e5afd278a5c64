"""Estimate the memory that placing takes, and choose what fits."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from budwood.core.memory import PROCESS_BYTES, threads_within
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.memo import MEMO_BYTES
from budwood.jobs.placing.vetting import Queries

_STREAM = 50 << 20  # The reader's blocks, and the sequences that have been listed.
_THREAD = 25 << 20  # Its work on a portion, and the portions in flight.
_LEAST_MEMO = 4 << 20
_TIP = 600  # Names, lineages and the tree's text, as Python's objects.
_NAME, _GRAFTED = 200, 900  # For each read, where all must be told apart, or be tips of one tree.
_KEPT = 900  # For each read of a result that stays in memory, beside its letters.
_SAMPLE = 20_000


def fit_in_memory(
    job: Job, queries: Sequence[Queries], threads: int, budget: int
) -> tuple[int, int]:
    """Return the threads and the bytes of memo that fit; refuse if even one thread does not."""
    shared, each = _shared_bytes(job, queries), _thread_bytes(job, queries)
    purpose = f"placing on {job.panel.about.name}"
    threads = threads_within(budget, shared + _LEAST_MEMO, each, threads, purpose)
    return threads, int(min(MEMO_BYTES, budget - shared - threads * each))


def _shared_bytes(job: Job, queries: Sequence[Queries]) -> float:
    markers, options = job.panel.markers, job.options
    need: float = PROCESS_BYTES + _STREAM + _SAMPLE * len(queries)
    need += sum(_array_bytes(marker.prepare()) + _TIP * len(marker.tip_names) for marker in markers)
    if any(each.shotgun for each in queries):
        need += _array_bytes(job.panel.finder)
    if options.extended_alignment:
        need += 3 * sum(len(marker.tip_names) * marker.width for marker in markers)
    amplicons = [each for each in queries if not each.shotgun]  # Few shotgun reads are placed.
    by_read = _GRAFTED * options.graft + _NAME * bool(options.needs_distinct_ids)
    need += by_read * max((each.reads for each in amplicons), default=0)
    if not job.on_disk:
        need += sum(each.reads * (_KEPT + each.longest) for each in amplicons)
        need += sum(each.reads * _NAME for each in queries if each.shotgun)
    return need


def _thread_bytes(job: Job, queries: Sequence[Queries]) -> float:
    return _THREAD


def _array_bytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    return sum(map(_array_bytes, value)) if isinstance(value, tuple) else 0
