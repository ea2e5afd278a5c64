"""The stream from shotgun reads to their rows: most are discarded, the others cut and placed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from threading import Semaphore
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.simd import LANES, item, load, store
from budwood.core.workers import ordered_map
from budwood.formats.packed import PackedReads
from budwood.formats.reads import Reads
from budwood.jobs.hits import Hits, HitSeeker
from budwood.jobs.outcomes import STATUSES, Key, unplaced_row
from budwood.jobs.pipeline import keys_of
from budwood.jobs.sources import Source
from budwood.reference.prefilter import Prefilter, sift
from budwood.reference.status import EMPTY, OFF_TARGET, PLACED, SHORT, TOO_SHORT, judge_letters

# Hopeful reads are rare, so they wait until there are enough to share among the markers.
_MOST_TEXT, _MOST_HOPEFUL, _MOST_LETTERS = 6 << 20, 2000, 1 << 20
_TAILS = Batch.join([unplaced_row(status) + b"\n" for status in STATUSES])
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Sifted(NamedTuple):
    rows: NDArray[np.uint8]  # Of reads.tsv, as if no read were placed.
    statuses: NDArray[np.int64]  # How many rows have each.
    hopeful: Reads
    spans: NDArray[np.int64]  # (2, hopeful read): where its row lies.
    status: NDArray[np.uint8]  # In that row.


class Stretch(NamedTuple):
    """Consecutive reads of a sample."""

    rows: list[bytes | memoryview]  # Of reads.tsv.
    statuses: NDArray[np.int64]
    handling: dict[str, int]
    hits: Hits
    share_read: float


def stream_shotgun(source: Source, seeker: HitSeeker, threads: int) -> Iterator[Stretch]:
    turns = Semaphore(threads)  # The two stages share the cores.

    def in_turn(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        def run(each: Item) -> Result:
            with turns:
                return work(each)

        return ordered_map(run, items, threads)

    sifted = in_turn(lambda reads: _sift(seeker.prefilters, seeker.alphabet, reads), source.packs())
    return in_turn(lambda group: _finish(seeker, group), _groups(sifted))


def _sift(prefilters: list[Prefilter], alphabet: Alphabet, reads: PackedReads) -> _Sifted:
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
    offsets = offsets_of(reads.ids.stop - reads.ids.start + _TAILS.lengths[status])
    rows = np.empty(offsets[-1], np.uint8)
    _write_rows(reads.ids, status, _TAILS.spans, rows)
    spans = np.stack([offsets[chosen], offsets[chosen + 1]])
    statuses = np.bincount(status, minlength=len(STATUSES))
    return _Sifted(rows, statuses, reads.take(chosen).unpack(), spans, status[chosen])


@kernel
def _write_rows(
    ids: Spans, status: NDArray[np.uint8], tails: Spans, rows: NDArray[np.uint8]
) -> None:
    out = 0
    for read in range(len(status)):
        out = _copy(tails, np.int64(status[read]), rows, _copy(ids, read, rows, out))


@subkernel
def _copy(texts: Spans, which: int, rows: NDArray[np.uint8], out: int) -> int:
    first, length = texts.start[which], texts.stop[which] - texts.start[which]
    for at in range(0, length if length >= LANES else 0, LANES):
        piece = min(at, length - LANES)
        store(rows, out + piece, load(texts.text, first + piece, LANES))
    for at in range(length if length < LANES else 0):
        rows[np.uint64(out + at)] = item(texts.text, first + at)
    return out + length


def _groups(blocks: Iterable[_Sifted]) -> Iterator[list[_Sifted]]:
    group: list[_Sifted] = []
    held = np.zeros(3)
    for block in blocks:
        group.append(block)
        held += len(block.rows), len(block.hopeful), sum(map(len, block.hopeful.sequences))
        if np.any(held >= (_MOST_TEXT, _MOST_HOPEFUL, _MOST_LETTERS)):
            yield group
            group, held = [], np.zeros(3)
    if group:
        yield group


def _finish(seeker: HitSeeker, group: list[_Sifted]) -> Stretch:
    handling = {"pairs": 0, "merged": 0}
    keys: list[Key] = []
    for block in group:
        if block.hopeful:
            own, counts = keys_of(block.hopeful, merge=seeker.alphabet is DNA, trim=False)
            keys += own
            handling["merged"] += counts.get("merged", 0)
        if block.hopeful.mates is not None:
            handling["pairs"] += int(block.statuses.sum())
    ids = list(chain.from_iterable(block.hopeful.ids for block in group))
    hits = seeker(ids, keys)
    rows: list[bytes | memoryview] = []
    statuses, hopeful = np.sum([block.statuses for block in group], axis=0), 0
    for block in group:
        text, written = block.rows.data, 0
        for start, stop, status in zip(*block.spans.tolist(), block.status.tolist(), strict=True):
            if row := hits.read_rows.get(hopeful):
                rows += text[written:start], b"%b%b\n" % (ids[hopeful].encode(), row)
                statuses[status] -= 1
                written = stop
            hopeful += 1
        rows.append(text[written:])
    statuses[PLACED] += len(hits.read_rows)
    return Stretch(rows, statuses, handling, hits, group[-1].hopeful.share_read)
