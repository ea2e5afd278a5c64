"""Trace reads through linked sequences, allowing substitutions.

A read is anchored by a whole word or, failing that, by a short seed, and then compared base by
base along the links. An insertion or deletion ends a stretch, and the rest is anchored anew.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.core.jit import kernel, routine, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import item, prefetch
from budwood.kmers.graph import Links
from budwood.kmers.words import ALL, HALF, UNSCRAMBLE, reverse_complement, roll, slot_of

_MOST_BASES = 2**31 - 1  # A position on either strand takes 32 bits.
_SEED = 15
_COPIES = 4  # Of one seed, in the index.
_TRIES = 24  # Seed hits followed for one read.
_MISMATCH, _GIVE_UP, _LOOSE_END = 3, 12, 7  # A match scores 1.
_UNLIKELY = 1e-6  # More substitutions than have this chance are not errors.
_BLOCK = 4  # Bits. No sequence is much shorter than a block.
_AHEAD = 16
_LOW = np.uint64(2**32 - 1)


class Index(NamedTuple):
    """Row r is sequence r, and the last row but r its reverse complement."""

    text: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    block_rows: NDArray[np.int32]  # The row at the start of each block of the text.
    successors: NDArray[np.int32]  # By row and next base; a wrong base takes the deepest.
    words: NDArray[np.uint64]  # Hash tables of a fingerprint and a position.
    seeds: NDArray[np.uint64]
    length: int  # Of a word; linked sequences overlap by one less.
    stranded: bool


class Traces(NamedTuple):
    corrected: NDArray[np.uint8]  # Parallel to the reads' codes.
    homes: NDArray[np.int32]  # By read: the longest sequence that it runs through, or -1.
    covered: NDArray[np.int32]  # By read: bases that lie on the sequences.
    changes: NDArray[np.int32]  # By read: bases corrected.
    visits: NDArray[np.int32]  # Each sequence, once for every read that runs through it.


def build_index(sequences: Batch, links: Links, length: int, stranded: bool) -> Index:
    """Index sequences in which no word of `length` occurs twice."""
    size, rows = len(sequences.data), 2 * len(sequences)
    if size > _MOST_BASES:
        raise InputError(f"the graph has over {_MOST_BASES:,} bases; raise --min-count")
    text = np.concatenate([sequences.data, sequences.data[::-1] ^ np.uint8(3)])
    bounds = np.concatenate([sequences.offsets, 2 * size - sequences.offsets[-2::-1]])
    blocks = np.diff((bounds + (1 << _BLOCK) - 1) >> _BLOCK)
    block_rows = np.repeat(np.arange(rows, dtype=np.int32), blocks)
    order = np.argsort(links.depth, kind="stable")
    source, target = (np.where(e & 1, rows - 1 - (e >> 1), e >> 1)[order] for e in links[:2])
    successors = np.full((rows, 5), -1, np.int32)
    successors[source] = target[:, None]
    successors[source, text[bounds[target] + length - 1]] = target
    tables = []
    for width in (length, _SEED):
        entries = size - (width - 1) * len(sequences)
        tables.append(np.full(entries + entries // 2 + 1, ALL))
        _fill(text, sequences.offsets, width, stranded, tables[-1])
    return Index(text, bounds, block_rows, successors, tables[0], tables[1], length, stranded)


def trace(index: Index, reads: Batch, error_rate: float, *, thorough: bool = False) -> Traces:
    """`thorough` also tries seeds with one substitution."""
    homes, covered, changes = np.zeros((3, len(reads)), np.int32)
    visits = np.empty(2 * len(reads.data) + 1, np.int32)
    traces = Traces(reads.data.copy(), homes, covered, changes, visits)
    longest = int(reads.lengths.max(initial=0))
    allowed = _allowed_errors(longest, error_rate)
    count = _trace(index, reads.data, reads.offsets, allowed, thorough, traces)
    return traces._replace(visits=visits[:count])


def _allowed_errors(longest: int, rate: float) -> NDArray[np.int32]:
    """By length: a bound on the Poisson quantile, exact where few errors are expected."""
    mean = rate * np.arange(longest + 1)
    allowed, chance = np.zeros(longest + 1, np.int32), np.ones(longest + 1)
    for errors in range(1, 13):
        chance *= mean / errors
        allowed += chance >= _UNLIKELY
    return np.maximum(allowed, (2 * mean).astype(np.int32))


@kernel
def _fill(
    text: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    length: int,
    stranded: bool,
    table: NDArray[np.uint64],
) -> None:
    """Enter each word at its position on the strand where it is canonical."""
    barred = ALL if stranded else np.uint64(0)
    forward = reverse = soon = soon_reverse = np.uint64(0)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            soon, soon_reverse = roll(
                soon, soon_reverse, text[min(at + _AHEAD, len(text) - 1)], length
            )
            prefetch(table, slot_of(min(soon, soon_reverse | barred), len(table)))
            forward, reverse = roll(forward, reverse, item(text, at), length)
            if at - offsets[row] < length - 1:
                continue
            word = min(forward, reverse | barred)
            position = at + 1 - length if word == forward else len(text) - 1 - at
            slot, mark, copies = slot_of(word, len(table)), word * UNSCRAMBLE >> HALF, 0
            while table[slot] != ALL:
                copies += table[slot] >> HALF == mark
                slot = slot + 1 if slot + 1 < len(table) else 0
            if copies < _COPIES:
                table[slot] = mark << HALF | np.uint64(position)


@subkernel
def _find(
    index: Index,
    table: NDArray[np.uint64],
    forward: np.uint64,
    reverse: np.uint64,
    length: int,
    copy: int,
) -> int:
    """Return where a word lies in the text, or -1."""
    word = forward if index.stranded else min(forward, reverse)
    slot, mark = slot_of(word, len(table)), word * UNSCRAMBLE >> HALF
    while item(table, slot) != ALL:
        entry = item(table, slot)
        if entry >> HALF == mark:
            if not copy:
                position = np.int64(entry & _LOW)
                return position if word == forward else len(index.text) - length - position  # type: ignore[return-value]
            copy -= 1
        slot = slot + 1 if slot + 1 < len(table) else 0
    return -1


@subkernel
def _undo(codes: NDArray[np.uint8], traces: Traces, start: int, stop: int, way: int) -> None:
    for at in range(start, stop, way):
        traces.corrected[at] = codes[at]


@subkernel
def _extend(
    index: Index,
    codes: NDArray[np.uint8],
    at: int,
    stop: int,
    way: int,
    row: int,
    position: int,
    traces: Traces,
    visits: int,
) -> tuple[int, int, int, bool]:
    """Follow a read from `at` towards `stop`, correcting it and noting the rows entered.

    Return how far it holds, its mismatches, the new number of visits, and whether it diverged.
    """
    flip = 0 if way > 0 else 3
    score = best = mismatches = 0
    held, held_mismatches, held_visits = at, 0, visits
    end = item(index.bounds, row + 1)
    while at != stop and score >= best - _GIVE_UP:
        base = item(codes, at) ^ flip
        if position == end:
            row = item(index.successors, 5 * row + min(base, 4))
            if row < 0:
                break
            position, end = item(index.bounds, row) + index.length - 1, item(index.bounds, row + 1)
            traces.visits[visits] = row
            visits += 1
        if base == item(index.text, position):
            score += 1
        else:
            traces.corrected[at] = item(index.text, position) ^ flip
            score -= _MISMATCH
            mismatches += 1
        at += way
        position += 1
        if score >= best:
            best, held, held_mismatches, held_visits = score, at, mismatches, visits
    fits = score >= best - _LOOSE_END
    if at == stop and fits:
        return at, mismatches, visits, False
    _undo(codes, traces, held, at, way)
    return held, held_mismatches, held_visits, not fits


@routine
def _stretch(
    index: Index,
    codes: NDArray[np.uint8],
    start: int,
    stop: int,
    at: int,
    position: int,
    known: int,
    allowed: NDArray[np.int32],
    traces: Traces,
    visits: int,
) -> tuple[int, int, int, int, bool]:
    """Extend both ways an anchor at `at`, of which `known` bases are sure to match.

    Return the stretch's ends, its corrections, the new number of visits, and whether it is sound.
    """
    row = np.int64(item(index.block_rows, position >> _BLOCK))
    while item(index.bounds, row + 1) <= position:
        row += 1
    traces.visits[visits] = row
    right, after, visits, strayed = _extend(
        index, codes, at + known, stop, np.int64(1), row, position + known, traces, visits + 1
    )
    turned, back = len(index.bounds) - 2 - row, len(index.text) - position
    left, before, visits, also_strayed = _extend(
        index, codes, at - 1, min(start, at) - 1, np.int64(-1), turned, back, traces, visits
    )
    left, changes = left + 1, before + after
    sound = right - left >= index.length and not (strayed or also_strayed)
    if changes > allowed[right - left] or not (sound or known):
        _undo(codes, traces, left, right, np.int64(1))
        return left, right, 0, visits, False
    return left, right, changes, visits, sound


@routine
def _by_seeds(
    index: Index,
    codes: NDArray[np.uint8],
    start: int,
    stop: int,
    allowed: NDArray[np.int32],
    thorough: bool,
    traces: Traces,
    visits: int,
) -> tuple[int, int, int]:
    """Return the bases covered and corrected, and the new number of visits.

    The best of a seed's copies is taken: any other could turn the read into a variant.
    """
    forward = reverse = np.uint64(0)
    tries, unknown = 0, np.int64(0)
    for at in range(start, stop):
        forward, reverse = roll(forward, reverse, codes[at], _SEED)
        first = at + 1 - _SEED
        if first < start:
            continue
        for variant in range(1 + 3 * _SEED if thorough and (first - start) % 7 == 0 else 1):
            seed, other = forward, reverse
            if variant:
                seed ^= np.uint64((variant - 1) % 3 + 1) << np.uint64((variant - 1) // 3 * 2)
                other = reverse_complement(seed, _SEED)
            best, top = -1, 0
            for copy in range(_COPIES):
                position = _find(index, index.seeds, seed, other, _SEED, copy)
                if position < 0:
                    break
                left, right, changes, _, sound = _stretch(
                    index, codes, start, stop, first, position, unknown, allowed, traces, visits
                )
                _undo(codes, traces, left, right, np.int64(1))
                score = right - left - (_MISMATCH + 1) * changes
                if sound and (best < 0 or score > top):
                    best, top = position, score
                tries += 1
            if best >= 0:
                left, right, changes, visits, _ = _stretch(
                    index, codes, start, stop, first, best, unknown, allowed, traces, visits
                )
                return right - left, changes, visits
            if tries >= _TRIES and not thorough:
                return 0, 0, visits
    return 0, 0, visits


@kernel
def _trace(
    index: Index,
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    allowed: NDArray[np.int32],
    thorough: bool,
    traces: Traces,
) -> int:
    length, last_row, visits = index.length, len(index.bounds) - 2, np.int64(0)
    forward = reverse = np.uint64(0)
    for read in range(len(offsets) - 1):
        start, stop, earlier = offsets[read], offsets[read + 1], visits
        done, whole = start, start + length - 1
        covered = changes = 0
        for at in range(start, stop):
            forward, reverse = roll(forward, reverse, item(codes, at), length)
            if item(codes, at) > 3:
                whole = max(whole, at + length)
            if at < whole:
                continue
            position = _find(index, index.words, forward, reverse, length, np.int64(0))
            if position >= 0:
                first = at + 1 - length
                left, whole, more, visits, _ = _stretch(
                    index, codes, done, stop, first, position, length, allowed, traces, visits
                )
                covered, changes, done = covered + whole - max(left, done), changes + more, whole
                if done == stop:
                    break
        if not covered and stop - start >= length:
            covered, changes, visits = _by_seeds(
                index, codes, start, stop, allowed, thorough, traces, visits
            )
        home, longest, noted, visits = -1, 0, visits, earlier
        for visit in range(earlier, noted):
            row = min(traces.visits[visit], last_row - traces.visits[visit])
            seen = False
            for other in range(max(earlier, visits - 64), visits):
                seen |= traces.visits[other] == row
            traces.visits[visits] = row
            visits += not seen
            size = index.bounds[row + 1] - index.bounds[row]
            if size > longest or (size == longest and row < home):
                home, longest = row, size
        traces.homes[read], traces.covered[read], traces.changes[read] = home, covered, changes
    return visits  # type: ignore[return-value]
