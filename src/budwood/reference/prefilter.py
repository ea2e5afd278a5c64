"""Find where in a read a marker lies, quickly enough to discard the other reads of a metagenome.

A seed that the reference has is extended both ways along its tip, with gaps or frameshifts.
"""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, GAP, INVALID, UNKNOWN, Alphabet
from budwood.core.jit import kernel, routine, subkernel
from budwood.core.sequences import Spans, offsets_of
from budwood.core.simd import (
    LANES,
    bits,
    item,
    largest,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where,
    window,
)
from budwood.core.translation import CODONS, codon
from budwood.reference.seeds import (
    END_OF_TIP,
    HASH,
    LAST,
    MIDDLE,
    NO_LETTER,
    NUCLEOTIDE,
    NUCLEOTIDE_SPAN,
    OVERRUN,
    PROTEIN,
    SIDE,
    TILE,
    TRANSLATED,
    Seeds,
    home,
    index_seeds,
    list_seeds,
    reach_of,
    seed_room,
    slot_of,
)

PREFILTER_VERSION = 2  # Raise it when a prefilter would come out differently.
_MOST_LETTERS = 400_000_000  # A larger reference is represented by some of its tips.
_DENSE_LETTERS = 64_000_000  # A larger one, by some of their seeds.
_SHORTEST_PEPTIDE = 7  # Of a seed; it grows with the reference.
_LETTERS_FOR_LONGER_SEEDS = 4_000_000, 30_000_000

# In half bits, by reading: a match, a mismatch, a gap or frameshift, and what a locus needs.
_SCORES = np.array([[3, -4, -8, 66], [6, -3, -6, 51], [6, -3, -12, 48]], np.int16)
_FOR_A_LONGER_SEED = 4  # A larger reference has more chance matches.
_DROP = 24  # An extension ends this far below its best.
_REACH = 200  # Letters on either side of a seed.
_WORD, (_A, _C, _G, _T) = 32, b"ACGT"
_PAD = 2 * LANES
_BAND = np.where(np.arange(LANES) == LANES // 2, 0, -1000).astype(np.int16)
_FLANK = 300  # Kept around where a marker should lie, with a share of its length for indels.
_LONG_READ = 500
_STRETCH = 0.15
_NEIGHBOURS = 24  # Earlier loci that a match may belong to.
_COLUMNS = _QUERY, _TIP, _SIDE, _SCORE, _ORIGIN, _START, _STOP, _FROM, _TO = range(9)


class Prefilter(NamedTuple):
    """For all the markers of one alphabet."""

    seeds: Seeds
    text: NDArray[np.uint8]  # The tips without gaps, each between two END_OF_TIP.
    start: NDArray[np.int64]  # In the text, by tip.
    marker: NDArray[np.int64]
    row: NDArray[np.int64]  # In its marker's alignment.
    lead: NDArray[np.int64]  # Letters that the usual tip has before this one begins.
    whole: NDArray[np.int64]  # Its length, with what it lacks at both ends.


class Loci(NamedTuple):
    """Stretches of queries that may each hold one marker, in the order of the queries."""

    query: NDArray[np.int64]
    marker: NDArray[np.int64]
    row: NDArray[np.int64]  # The tip that matches best.
    reverse: NDArray[np.bool_]
    start: NDArray[np.int64]  # In the query without its gaps.
    stop: NDArray[np.int64]

    def take(self, loci: NDArray[np.bool_]) -> "Loci":
        columns: list[Any] = [column[loci] for column in self]
        return Loci(*columns)


class Letters(NamedTuple):
    """Counts by query."""

    known: NDArray[np.int64]
    invalid: NDArray[np.int64]


class _Work(NamedTuple):
    codes: NDArray[np.uint8]  # Of a few queries, end to end.
    ends: NDArray[np.int64]  # Their offsets, by query.
    sides: NDArray[np.uint8]
    words: NDArray[np.int64]
    found: NDArray[np.int64]


def build_prefilter(
    alignments: Mapping[int, Callable[[], NDArray[np.uint8]]], alphabet: Alphabet, letters: int
) -> Prefilter:
    """Take, by number, what reads each marker's codes; they have about `letters` in all."""
    stride = 1 + letters // _MOST_LETTERS
    texts, tips = [np.array([END_OF_TIP], np.uint8)], []
    for marker, read in alignments.items():
        rows = read()[::stride]
        filled = rows != GAP
        usual = offsets_of(filled.sum(axis=0)) // len(rows)
        lead = usual[filled.argmax(axis=1)]
        tail = usual[-1] - usual[rows.shape[1] - filled[:, ::-1].argmax(axis=1)]
        lengths = filled.sum(axis=1)
        text = np.where(rows < alphabet.size, rows, np.uint8(NO_LETTER))[filled]
        texts.append(np.insert(text, np.cumsum(lengths), END_OF_TIP))
        numbers = np.full(len(rows), marker), np.arange(len(rows)) * stride
        tips.append(np.stack([lengths, *numbers, lead, lead + lengths + tail]))
    text, (lengths, *about) = np.concatenate(texts), np.concatenate(tips, axis=1)
    span = (
        NUCLEOTIDE_SPAN
        if alphabet is DNA
        else _SHORTEST_PEPTIDE + bisect(_LETTERS_FOR_LONGER_SEEDS, len(text))
    )
    reading = NUCLEOTIDE if alphabet is DNA else PROTEIN
    seeds = index_seeds(text, reading, span, 1 + len(text) // _DENSE_LETTERS)
    return Prefilter(seeds, text, 1 + offsets_of(lengths + 1)[:-1], *about)


def building_memory(cells: int, largest: int) -> int:
    """Estimate the peak, given the cells of all alignments and of the largest."""
    letters = min(cells, _MOST_LETTERS)
    seeds = min(letters, _DENSE_LETTERS) // 3  # Relatives share most.
    return max(5 * largest + letters, 3 * letters + 40 * seeds)


def sift(
    prefilters: Sequence[Prefilter], queries: Spans, alphabet: Alphabet
) -> tuple[NDArray[np.bool_], Letters]:
    """Tell which queries, given as text, may hold a marker."""
    hopeful = np.zeros(len(queries.start), np.bool_)
    for prefilter in prefilters:
        table, letters = _scan(prefilter, queries, alphabet, hasty=True)
        hopeful[table[:, _QUERY]] = True
    return hopeful, letters


def find_loci(prefilter: Prefilter, queries: Spans, alphabet: Alphabet) -> Loci:
    table = _scan(prefilter, queries, alphabet, hasty=False)[0]
    query, tip, side, score, _, start, stop, _, _ = table.T
    loci = Loci(query, prefilter.marker[tip], prefilter.row[tip], side > 0, start, stop)
    return loci.take(score > 0)


def _scan(
    prefilter: Prefilter, queries: Spans, alphabet: Alphabet, *, hasty: bool
) -> tuple[NDArray[np.int64], Letters]:
    reading = NUCLEOTIDE if prefilter.seeds.span == NUCLEOTIDE_SPAN else TRANSLATED
    count, longest = len(queries.start), int((queries.stop - queries.start).max(initial=0))
    letters = Letters(np.empty(count, np.int64), np.empty(count, np.int64))
    work = _Work(
        np.empty(longest + TILE + OVERRUN, np.uint8),
        np.zeros(count + 1, np.int64),
        np.empty((2, longest + 2 * _PAD), np.uint8),
        *seed_room(),
    )
    how = reading if alphabet is DNA else PROTEIN, hasty, alphabet.codes
    room = count + 64
    while True:
        table = np.empty((room, len(_COLUMNS)), np.int64)
        if (used := _search(prefilter, queries, *how, work, letters, table)) < room:
            return table[:used], letters
        room *= 8


@kernel
def _search(
    prefilter: Prefilter,
    queries: Spans,
    reading: int,
    hasty: bool,
    encoding: NDArray[np.uint8],
    work: _Work,
    letters: Letters,
    loci: NDArray[np.int64],
) -> int:
    """Return the number of loci, which stops at the room for them. Haste finds one a query.

    Short queries are taken many at a time, so that their waits for memory overlap.
    """
    (span, bloom, table), (codes, ends, sides, words, found) = prefilter.seeds, work
    used = first = done = 0
    spelt, reach = -1, reach_of(span, reading)
    while done < len(queries.start):
        query, total = done, 0
        ends[query] = 0
        while done < len(queries.start) and total < TILE:
            ends[done + 1] = total = _encode(queries, done, encoding, codes, total, letters)
            done += 1
        for tile in range(0, total, TILE):
            end = min(tile + TILE, total)
            count = list_seeds(bloom, span, reading, codes, tile, end, words, found)
            for seed in range(count):
                prefetch(table, home(table, found[seed, HASH]))
            for seed in range(count):
                words[seed] = table[slot_of(table, found[seed, HASH])] & 0xFFFFFFFF
                prefetch(prefilter.text, words[seed] >> 1)
            for seed in range(count):
                while found[seed, LAST] >= ends[query + 1]:
                    query += 1
                start, n, entry = ends[query], ends[query + 1] - ends[query], words[seed]
                if not entry or found[seed, LAST] - reach < start:
                    continue
                if spelt != query:
                    _drop_overlapped(loci, first, used)
                    _spell(codes[start:], n, reading, sides)
                    spelt, first = query, used
                if not (hasty and used > first):
                    side, middle = found[seed, SIDE] ^ entry & 1, found[seed, MIDDLE] - start
                    hit = query, n, side, middle, entry >> 1
                    used = _consider(prefilter, reading, sides, hit, loci, first, used)
                    if used == len(loci):
                        return used
    _drop_overlapped(loci, first, used)
    return used


@subkernel
def _encode(
    queries: Spans,
    query: int,
    encoding: NDArray[np.uint8],
    codes: NDArray[np.uint8],
    start: int,
    letters: Letters,
) -> int:
    """Write a query's codes from `start` on, without gaps; return where they stop."""
    text, origin = queries.text, queries.start[query]
    length, highest = queries.stop[query] - origin, 0
    plain = length >= _WORD and item(encoding, _T) == 3
    for at in range(0, length if plain else 0, _WORD):  # Most reads are nothing but A, C, G and T.
        piece = min(at, length - _WORD)
        upper = load(text, origin + piece, _WORD) & 0xDF
        plain &= (
            bits(upper == _A) | bits(upper == _C) | bits(upper == _G) | bits(upper == _T)
            == (1 << _WORD) - 1
        )
        store(codes, start + piece, (upper >> 1 ^ upper >> 2) & 3)
    for at in range(0 if plain else length):
        code = item(encoding, item(text, origin + at))
        codes[np.uint64(start + at)], highest = code, highest | code + 2
    stop, unknown, invalid = start + length, 0, 0
    if highest >= UNKNOWN + 2:  # A power of two.
        stop = start
        for at in range(start, start + length):
            code = codes[at]
            codes[stop], stop = min(code, UNKNOWN), stop + (code != GAP)
            unknown, invalid = unknown + (code == UNKNOWN), invalid + (code == INVALID)
    letters.known[query], letters.invalid[query] = stop - start - unknown - invalid, invalid
    return stop


@routine
def _spell(codes: NDArray[np.uint8], n: int, reading: int, sides: NDArray[np.uint8]) -> None:
    """Write the letter that starts at each position of both strands."""
    forward, reverse = sides[0], sides[1]
    for at in range(_PAD):
        forward[at] = reverse[at] = forward[n + _PAD + at] = reverse[n + _PAD + at] = UNKNOWN
    for at in range(n):
        forward[np.uint64(_PAD + at)] = item(codes, at)
        reverse[np.uint64(_PAD + at)] = item(COMPLEMENT, item(codes, n - 1 - at))
    if reading == TRANSLATED:
        for side in (forward, reverse):
            for at in range(_PAD, _PAD + n):
                index = codon(item(side, at), item(side, at + 1), item(side, at + 2))
                side[np.uint64(at)] = item(CODONS, index)


@subkernel
def _extend(
    text: NDArray[np.uint8],
    place: int,
    side: NDArray[np.uint8],
    at: int,
    n: int,
    reading: int,
    way: int,
) -> tuple[int, int]:
    """Return the best score one way from a pair of letters, and the position at which it ends.

    Each lane is an offset of the query; a letter of the tip may take one position more or less.
    """
    gain, loss = splat(_SCORES[reading, 0], LANES), _SCORES[reading, 1]
    shift, step = _SCORES[reading, 2], way * (3 if reading == TRANSLATED else 1)
    scores, outside = load(_BAND, 0, LANES), splat(np.int16(-1000), LANES)
    best, end = 0, at
    for _ in range(_REACH):
        letter = item(text, place)
        if letter == END_OF_TIP or not -LANES // 2 <= at < n + LANES // 2:
            break
        same = load(side, _PAD + at - LANES // 2, LANES) == letter
        shifted = maximum(window(outside, scores, 15), window(scores, outside, 1)) + shift
        scores = maximum(scores + where(same, gain, loss), shifted)
        top = largest(scores)
        if top < best - _DROP:
            break
        best, end = max(best, top), at if top > best else end
        place, at = place + way, at + step
    return best, end


@subkernel
def _tip(prefilter: Prefilter, place: int) -> int:
    tip, above = 0, len(prefilter.start)
    while above - tip > 1:
        half = (tip + above) // 2
        tip, above = (half, above) if prefilter.start[half] <= place else (tip, half)
    return tip


@routine
def _consider(
    prefilter: Prefilter,
    reading: int,
    sides: NDArray[np.uint8],
    hit: tuple[int, int, int, int, int],
    loci: NDArray[np.int64],
    first: int,
    used: int,
) -> int:
    """Let a seed that extends well enough join one of the query's loci, or begin another."""
    query, n, side, middle, place = hit
    step = 3 if reading == TRANSLATED else 1
    if used > first and (step == 1 or n < _LONG_READ):  # Frames in a long read need the best tip.
        last = loci[used - 1]
        settled = last[_FROM] <= middle <= last[_TO] and last[_SCORE] >= 3 * _SCORES[reading, 3]
        if settled and prefilter.marker[last[_TIP]] == prefilter.marker[_tip(prefilter, place)]:
            return used
    at = n - step - middle if side else middle
    right, high = _extend(prefilter.text, place, sides[side], at, n, reading, np.int64(1))
    left, low = _extend(prefilter.text, place - 1, sides[side], at - step, n, reading, np.int64(-1))
    longer = 0 if reading == NUCLEOTIDE else prefilter.seeds.span - _SHORTEST_PEPTIDE
    if left + right < _SCORES[reading, 3] + _FOR_A_LONGER_SEED * longer:
        return used
    tip = _tip(prefilter, place)
    length = step * prefilter.whole[tip]
    before = step * (place - prefilter.start[tip] + prefilter.lead[tip])
    if side:
        before, low, high = length - before, n - high, n - low
    start = max(middle - before - int(_STRETCH * before) - _FLANK, 0)
    stop = min(middle + int((1 + _STRETCH) * (length - before)) + _FLANK, n)
    locus = used
    for other in range(max(first, used - _NEIGHBOURS), used):
        alike = prefilter.marker[loci[other, _TIP]] == prefilter.marker[tip]
        near = 3 * abs(loci[other, _ORIGIN] - (middle - before)) < 2 * length
        if alike and near and loci[other, _SIDE] == side:
            locus = other
    own = loci[locus]
    if locus == used:
        own[_QUERY], own[_SIDE], own[_SCORE], own[_FROM], own[_TO] = query, side, 0, low, high
    own[_FROM], own[_TO] = min(own[_FROM], low), max(own[_TO], high)
    if left + right > own[_SCORE]:
        own[_TIP], own[_SCORE], own[_ORIGIN] = tip, left + right, middle - before
        own[_START], own[_STOP] = start, stop
    return max(used, locus + 1)


@subkernel
def _drop_overlapped(loci: NDArray[np.int64], first: int, used: int) -> None:
    """Where related markers match the same stretch, the lesser match loses its score."""
    for locus in range(first, used):
        for other in range(max(first, locus - _NEIGHBOURS), locus):
            own, rival = loci[locus], loci[other]
            lesser = own if own[_SCORE] <= rival[_SCORE] else rival
            shared = min(own[_TO], rival[_TO]) - max(own[_FROM], rival[_FROM])
            if 2 * shared > lesser[_TO] - lesser[_FROM]:
                lesser[_SCORE] = 0
