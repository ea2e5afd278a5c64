"""Estimate the memory that placing takes, and choose what fits."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from budwood.core.memory import PROCESS_BYTES, require_memory, threads_within
from budwood.core.workers import Workers
from budwood.jobs.placing.chunks import CHUNK_LETTERS, LARGEST_CHUNK
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.memo import MEMO_BYTES
from budwood.jobs.placing.vetting import Queries
from budwood.reference.prefilter import building_memory

_STREAM = 40 << 20  # The reader's blocks, and the sequences that have been listed.
_THREAD = 15 << 20
_LEAST_MEMO = 4 << 20
_MOST_MATRIX = 64 << 20  # Of the aligner, at 8 bytes a cell.
# Bytes for each...
_TIP = 600  # Names, lineages and the tree's text, as Python's objects.
_SAMPLE = 20_000
_CHUNK_LETTER, _LONGEST_LETTER = 14, 60
_NAME, _GRAFTED = 200, 700  # Read, where all must be told apart, or be tips of one tree.
_KEPT = 900  # Read of a result that stays in memory, beside its letters.


def fit_in_memory(
    job: Job, queries: Sequence[Queries], workers: Workers, budget: int, afterwards: int
) -> tuple[int, int]:
    """Return the threads and the bytes of memo that fit; refuse if even one thread does not.

    `afterwards` is what the caller will need once the reads are placed.
    """
    panel, purpose = job.panel, f"placing on {job.panel.about.name}"
    held = PROCESS_BYTES + _SAMPLE * len(queries) + _by_read(job, queries)
    held += sum(_array_bytes(it.prepare()) + _TIP * len(it.tip_names) for it in panel.markers)
    if any(each.shotgun for each in queries):
        if not panel.has_finder:
            widest = max(len(it.tip_names) * it.width for it in panel.markers)
            require_memory(held + building_memory(panel.cells, widest), budget, purpose)
        held += _array_bytes(panel.finder)
    if job.options.extended_alignment:
        held += 3 * panel.cells
    each = _thread_bytes(job, queries)
    workers.require_memory(held + _STREAM + MEMO_BYTES, each, purpose)
    shared = held + max(_STREAM + _LEAST_MEMO, afterwards - each)
    threads = threads_within(budget, shared, each, workers.threads, purpose)
    return threads, min(MEMO_BYTES, _LEAST_MEMO + budget - shared - threads * each)


def _by_read(job: Job, queries: Sequence[Queries]) -> int:
    """Count what grows with the reads. Of shotgun reads, few are placed."""
    amplicons, options = [each for each in queries if not each.shotgun], job.options
    named = _GRAFTED * options.graft + _NAME * bool(options.needs_distinct_ids)
    need = named * max((each.reads for each in amplicons), default=0)
    if not job.on_disk:
        need += sum(it.reads * _NAME for it in queries if it.shotgun)
        need += sum(it.reads * _KEPT + it.letters for it in amplicons)
    return need


def _thread_bytes(job: Job, queries: Sequence[Queries]) -> int:
    longest = max((each.longest for each in queries), default=0)
    letters = min(CHUNK_LETTERS, LARGEST_CHUNK * longest)
    matrix = min(_MOST_MATRIX, 8 * longest * max(marker.width for marker in job.panel.markers))
    return _THREAD + _CHUNK_LETTER * letters + _LONGEST_LETTER * longest + matrix


def _array_bytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    return sum(map(_array_bytes, value)) if isinstance(value, tuple) else 0
