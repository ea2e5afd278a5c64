"""The steps from shotgun reads to their rows: most are discarded, the others cut and placed."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.weaving import as_bytes, weave
from budwood.formats.numbers import cell_spans
from budwood.formats.packed import PackedReads
from budwood.jobs.placing.chunks import Chunk, Molecules
from budwood.jobs.placing.hits import HitSeeker
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import STATUSES, Outcomes, unplaced_row
from budwood.jobs.placing.rendering import Part, Step
from budwood.jobs.placing.spools import OBSERVED_SPOOL, frame
from budwood.jobs.results import HITS, READS
from budwood.reference.prefilter import Prefilter, sift
from budwood.reference.status import EMPTY, OFF_TARGET, PLACED, SHORT, TOO_SHORT, judge_letters

# Hopeful reads are rare, so they wait until there are enough to share among the markers.
_MOST_READS, _MOST_HOPEFUL, _MOST_LETTERS = 200_000, 2000, 1 << 20
_UNPLACED = [unplaced_row(status) for status in STATUSES]


class Sifted(NamedTuple):
    ids: Batch
    status: NDArray[np.uint8]  # As if no read were placed.
    hopeful: NDArray[np.int64]
    chunk: Chunk  # Of the hopeful reads.
    share_read: float


class _Found(NamedTuple):
    part: Part  # All but reads.tsv.
    rows: dict[int, bytes]  # Of reads.tsv after the id, by hopeful read, for those with a hit.


def sifter(job: Job, alphabet: Alphabet) -> Callable[[PackedReads], Sifted]:
    """Sifting is faster than sending reads to another machine, so it stays with the reader."""
    return partial(_sift, job.panel.finder.prefilters(alphabet), alphabet)


def shotgun_steps(job: Job, alphabet: Alphabet, blocks: Iterable[Sifted]) -> Iterator[Step]:
    for group in _groups(blocks):
        task = partial(_search, alphabet, [block.chunk for block in group])
        yield Step(task, len(group), group[-1].share_read, partial(_complete, job, group))


def _sift(prefilters: list[Prefilter], alphabet: Alphabet, reads: PackedReads) -> Sifted:
    hopeful, letters = sift(prefilters, reads.sequences, alphabet)
    status, known = judge_letters(*letters), letters.known
    if reads.mates is not None:
        also, letters = sift(prefilters, reads.mates, alphabet)
        theirs = judge_letters(*letters)
        status = np.where((theirs == PLACED) | (status == EMPTY), theirs, status)
        hopeful, known = hopeful | also, np.maximum(known, letters.known)
    chosen = np.flatnonzero(hopeful & (status == PLACED))
    status[(status == PLACED) & (known < SHORT[alphabet.name])] = TOO_SHORT
    status[status == PLACED] = OFF_TARGET
    return Sifted(weave(reads.ids), status, chosen, Chunk.of(reads.take(chosen)), reads.share_read)


def _groups(blocks: Iterable[Sifted]) -> Iterator[list[Sifted]]:
    group: list[Sifted] = []
    held = np.zeros(3)
    for block in blocks:
        group.append(block)
        held += len(block.ids), len(block.hopeful), len(block.chunk.sides[0].data)
        if np.any(held >= (_MOST_READS, _MOST_HOPEFUL, _MOST_LETTERS)):
            yield group
            group, held = [], np.zeros(3)
    if group:
        yield group


def _search(alphabet: Alphabet, chunks: list[Chunk], job: Job) -> _Found:
    each = [chunk.molecules(merge=alphabet is DNA, trim=False) for chunk in chunks]
    molecules = Molecules(*map(Batch.concatenate, zip(*(own for own, _ in each), strict=True)))
    hits, ids = (
        HitSeeker(job, alphabet)(molecules),
        Batch.concatenate([c.ids for c in chunks]).spans,
    )
    pieces, outcomes = hits.pieces, Outcomes.of(hits.pieces["outcome"].tolist())
    part = Part(handling={"merged": sum(counts.get("merged", 0) for _, counts in each)})
    places = cell_spans([pieces["start"] + (pieces["stop"] > 0), pieces["stop"]], [0, 0])
    part.add_table(job, HITS, weave(ids.take(pieces["read"]), outcomes.rows, b"\t", places, b"\n"))
    for marker in np.unique(pieces["marker"]).tolist():
        own = np.flatnonzero(pieces["marker"] == marker)
        keys = Batch.join(pieces["key"][own].tolist()).spans
        part.add_placed(job, marker, _names(ids, pieces[own]), keys, outcomes.take(own))
    if hits.observations:
        part.appended[OBSERVED_SPOOL] = frame(*hits.observations)
    return _Found(part, hits.read_rows)


def _names(ids: Spans, pieces: NDArray[np.void]) -> Spans:
    """A further copy of the marker in one read is named with its place."""
    names = as_bytes(ids.take(pieces["read"]))
    for at in np.flatnonzero(np.diff(pieces["read"], prepend=-1) == 0).tolist():
        names[at] += b"/%d-%d" % (pieces["start"][at] + 1, pieces["stop"][at])
    return Batch.join(names).spans


def _complete(job: Job, group: list[Sifted], found: _Found) -> Part:
    """Add a row for every read."""
    starts = offsets_of(np.array([len(block.ids) for block in group]))
    hopeful = np.concatenate([b.hopeful + at for b, at in zip(group, starts, strict=False)])
    row = np.concatenate([block.status for block in group], dtype=np.int64)
    part, placed = found.part, hopeful[list(found.rows)]
    row[placed] = PLACED
    part.statuses = np.bincount(row, minlength=len(STATUSES))
    row[placed] = len(_UNPLACED) + np.arange(len(placed))
    rows = weave(Batch.join([*_UNPLACED, *found.rows.values()]).spans, b"\n").spans.take(row)
    part.add_table(job, READS, weave(Batch.concatenate([b.ids for b in group]).spans, rows))
    part.handling["pairs"] = sum(len(block.ids) for block in group if len(block.chunk.sides) == 2)
    return part
