"""The stream from chunks of reads to their outcomes, in input order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.mates import merge_mates
from budwood.core.primers import primer_free_spans
from budwood.core.sequences import Batch
from budwood.core.workers import ordered_map
from budwood.formats.reads import Reads
from budwood.jobs.outcomes import OUTCOME, Key
from budwood.jobs.sources import CHUNK, Source

MEMO_BYTES = 48 << 20
_OUTCOME_BYTES = 700  # About what an outcome's text takes, with Python's overhead.


class Chunk(NamedTuple):
    source: int
    ids: list[str]
    outcomes: NDArray[np.void]
    handling: dict[str, int]  # How many were pairs, were merged, and had primers.
    share_read: float  # Of the source.


@dataclass
class _Memo:
    """Numbers distinct sequences as they are read; their outcomes follow, in the same order.

    A full memo is replaced whole, which costs a common sequence one more analysis.
    """

    numbers: dict[Key, int] = field(default_factory=dict)
    outcomes: NDArray[np.void] = field(default_factory=lambda: np.empty(CHUNK, OUTCOME))
    known: int = 0
    size: int = 0

    def number(self, keys: Sequence[Key]) -> tuple[list[int], list[Key]]:
        """Return the number of each key, and the keys not met before."""
        numbers, before = self.numbers, len(self.numbers)
        found = [numbers.setdefault(key, len(numbers)) for key in keys]
        return found, list(islice(reversed(numbers), len(numbers) - before))[::-1]

    def extend(self, outcomes: NDArray[np.void]) -> None:
        start, self.known = self.known, self.known + len(outcomes)
        if self.known > len(self.outcomes):
            self.outcomes = np.concatenate([self.outcomes[:start], np.empty(self.known, OUTCOME)])
        self.outcomes[start : self.known] = outcomes


class _Task(NamedTuple):
    chunk: Chunk
    memo: _Memo
    numbers: list[int]
    new: list[Key]


def stream(
    sources: Iterable[Source],
    examine: Callable[[Sequence[Key]], NDArray[np.void]],
    *,
    merge: bool,
    trim: bool,
    threads: int,
) -> Iterator[Chunk]:
    """Yield at least one chunk for each source. Identical reads are examined once."""
    tasks = _tasks(sources, merge, trim)
    for task, outcomes in ordered_map(lambda task: (task, examine(task.new)), tasks, threads):
        task.memo.extend(outcomes)
        yield task.chunk._replace(outcomes=task.memo.outcomes.take(task.numbers))


def _tasks(sources: Iterable[Source], merge: bool, trim: bool) -> Iterator[_Task]:
    memo, pending = _Memo(), np.empty(0, OUTCOME)
    for place, source in enumerate(sources):
        for reads in source.chunks():
            if not reads.ids:
                continue
            if memo.size > MEMO_BYTES:
                memo = _Memo()
            keys, handling = keys_of(reads, merge, trim)
            numbers, new = memo.number(keys)
            letters = sum(map(len, reads.sequences)) + sum(map(len, reads.mates or ()))
            memo.size += len(new) * (_OUTCOME_BYTES + letters // len(keys))
            chunk = Chunk(place, reads.ids, pending, handling, reads.share_read)
            yield _Task(chunk, memo, numbers, new)
        yield _Task(Chunk(place, [], pending, {}, 1.0), memo, [], [])


def keys_of(reads: Reads, merge: bool, trim: bool) -> tuple[Sequence[Key], dict[str, int]]:
    """Merge pairs and cut primers, so that reads of one molecule become one key."""
    handling: dict[str, int] = {}
    if reads.mates is None and not trim:
        return reads.sequences, handling
    sides = [Batch.join(side) for side in (reads.sequences, reads.mates) if side is not None]
    if reads.mates is not None:
        paired = sides[1].lengths > 0
        if merge:
            both = (reads.qualities, reads.mate_qualities)
            qualities = [Batch.join(side).data for side in both if side]
            sides[:] = merge_mates(sides[0], sides[1], *qualities)
        handling["pairs"] = len(reads.ids)
        handling["merged"] = int(np.count_nonzero(paired & (sides[1].lengths == 0)))
    texts, trimmed = [], np.zeros(len(reads.ids), np.bool_)
    for side in sides:
        start, stop = primer_free_spans(side) if trim else (side.offsets[:-1], side.offsets[1:])
        trimmed |= stop - start < side.lengths
        data = side.data.tobytes()
        texts.append([data[a:b] for a, b in zip(start.tolist(), stop.tolist(), strict=True)])
    if trim:
        handling["primers_trimmed"] = int(np.count_nonzero(trimmed))
    if len(texts) == 1:
        return texts[0], handling
    pairs = zip(*texts, strict=True)
    return [(read, mate) if read and mate else read or mate for read, mate in pairs], handling
