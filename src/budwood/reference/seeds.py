"""Seeds: the short words by which a read is matched with reference sequences.

A nucleotide seed skips every third base, so that in the right frame it ignores the wobble, and is
the same on both strands. A protein seed is a run of residues, of which like ones count as the same;
DNA has one for every frame.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, N_CODES, UNKNOWN
from budwood.core.alphabet import PROTEIN as RESIDUES
from budwood.core.jit import kernel, routine, subkernel
from budwood.core.simd import LANES, convert, item, load, minimum, prefetch, splat, store, where
from budwood.core.translation import CODONS

NUCLEOTIDE, TRANSLATED, PROTEIN = range(3)  # How a query is read.
TILE = 4096  # Seeds are listed for this many positions at a time.
FIELDS = HASH, SIDE, MIDDLE, LAST = range(4)  # Where its middle letter starts, and where it ends.
NO_LETTER, END_OF_TIP = 254, 255  # In the text; neither equals a query's letter.
NUCLEOTIDE_SPAN = 23
OVERRUN = 2 * LANES  # Codes past the last may be read.

_MIXER = 0x9E3779B97F4A7C15 - 2**64
_LIKE = np.arange(N_CODES)  # By code: the residue that stands for it.
for _group in ("ILVM", "KR", "DE", "FY", "ST"):
    _LIKE[RESIDUES.codes[list(_group.encode())]] = RESIDUES.codes[ord(_group[0])]
_BASES = np.indices((4, 4, 4)).reshape(3, -1)
_FORWARD, _BACKWARD = (
    _LIKE[CODONS.reshape((N_CODES,) * 3)[tuple(bases)]]
    for bases in (_BASES, COMPLEMENT[_BASES[::-1]])
)
_AHEAD = 48  # Words; the filter is fetched this early.
_ROW = 2 * TILE + 2 * _AHEAD  # Working memory has a row of words, and two for what they lead to.
_MOST_LOAD = 0.7
_BITS_FOR_EACH_SEED = 12  # In the Bloom filter, or up to twice as many.


class Seeds(NamedTuple):
    span: int  # In the reference's letters.
    bloom: NDArray[np.int64]  # Small enough for the processor's cache; it answers most look-ups.
    table: NDArray[np.int64]  # hash << 32 | place in the text << 1 | side; 0 in a free slot.


@subkernel
def _hash(word: Any) -> Any:
    return word * _MIXER >> 32 & 0xFFFFFFFF


@subkernel
def _pattern(hashed: Any, one: Any) -> Any:
    """Three bits of a word; the top of the hash chooses the word. Takes numbers or vectors."""
    third = hashed * 0x2545F491 >> 26
    return one << (hashed & 63) | one << (hashed >> 6 & 63) | one << (third & 63)


def seed_room() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return working memory for `list_seeds`: for all words, and for those that it finds."""
    return np.zeros(3 * _ROW, np.int64), np.empty((2 * TILE, len(FIELDS)), np.int64)


@subkernel
def reach_of(span: int, reading: int) -> int:
    """Count the positions of a seed before its last."""
    return (3 * span if reading == TRANSLATED else span) - 1


@routine
def list_seeds(
    bloom: NDArray[np.int64],
    span: int,
    reading: int,
    codes: NDArray[np.uint8],
    start: int,
    stop: int,
    words: NDArray[np.int64],
    found: NDArray[np.int64],
) -> int:
    """List the seeds that end from `start` up to `stop` and pass the filter; return their number.

    An ambiguous letter gives some seed or other, which is harmless: every match is checked.
    """
    reach = reach_of(span, reading)
    first, count = max(start, reach), 0
    both = np.int64(reading == TRANSLATED)
    if reading == NUCLEOTIDE:
        _hash_spaced(codes, first - reach, stop - first, words)
    else:
        _hash_peptides(span, reading, codes, first - reach, first, stop, words)
    for at in range(0, (stop - first) << both, LANES):
        hashes = load(words, at, LANES) >> 1
        store(words, _ROW + at, hashes * len(bloom) >> 32)
        store(words, 2 * _ROW + at, _pattern(hashes, splat(np.int64(1), LANES)))
    for at in range((stop - first) << both):
        prefetch(bloom, item(words, _ROW + _AHEAD + at))
        pattern = item(words, 2 * _ROW + at)
        if item(bloom, item(words, _ROW + at)) & pattern == pattern:
            hashed, side = item(words, at) >> 1, item(words, at) & 1
            last, before = first + (at >> both), span // 2 * (1 + 2 * both)
            found[count, HASH], found[count, SIDE], found[count, LAST] = hashed, side, last
            found[count, MIDDLE] = last - 2 - before if both & side else last - reach + before
            count += 1
    return count


@subkernel
def _hash_spaced(
    codes: NDArray[np.uint8], origin: int, count: int, words: NDArray[np.int64]
) -> None:
    """Write hash << 1 | side. A seed is four pieces, each of two bases from two codons."""
    for at in range(0, count + 18 if count > 0 else 0, LANES):
        a, b = _bases(codes, origin + at), _bases(codes, origin + at + 1)
        c, d = _bases(codes, origin + at + 3), _bases(codes, origin + at + 4)
        store(words, _ROW + at, convert(a << 8 | b << 6 | c << 2 | d, np.int64))
        store(words, 2 * _ROW + at, convert((d << 8 | c << 6 | b << 2 | a) ^ 0x3CF, np.int64))
    for at in range(0, count, LANES):
        own = other = splat(np.int64(0), LANES)
        for piece in range(4):
            own = own << 12 | load(words, _ROW + at + 6 * piece, LANES)
            other = other << 12 | load(words, 2 * _ROW + at + 18 - 6 * piece, LANES)
        hashed = _hash(minimum(own, other)) << 1
        store(words, at, where(other < own, hashed | 1, hashed))


@subkernel
def _bases(codes: NDArray[np.uint8], at: int) -> Any:
    return convert(load(codes, at, LANES) & 3, np.int16)


@subkernel
def _hash_peptides(
    span: int,
    reading: int,
    codes: NDArray[np.uint8],
    origin: int,
    first: int,
    stop: int,
    words: NDArray[np.int64],
) -> None:
    """Write hash << 1 | side. Words before `first` are incomplete, and are written over."""
    word = back = 0
    mask, top = (1 << 5 * span) - 1, 5 * span - 5
    if reading == PROTEIN:
        for at in range(origin, stop):
            word = (word << 5 | item(_LIKE, item(codes, at))) & mask
            words[np.uint64(max(at - first, 0))] = _hash(word) << 1
    else:
        triplet = word_1 = word_2 = back_1 = back_2 = 0  # Of the two frames before this one.
        for at in range(origin, stop):
            triplet = (triplet << 2 | item(codes, at) & 3) & 63
            word, word_1, word_2 = (word_2 << 5 | item(_FORWARD, triplet)) & mask, word, word_1
            back, back_1, back_2 = back_2 >> 5 | item(_BACKWARD, triplet) << top, back, back_1
            out = 2 * max(at - first, 0)
            words[np.uint64(out)], words[np.uint64(out + 1)] = (
                _hash(word) << 1,
                _hash(back) << 1 | 1,
            )


@subkernel
def home(table: NDArray[np.int64], hashed: int) -> int:
    return hashed * len(table) >> 32


@subkernel
def slot_of(table: NDArray[np.int64], hashed: int) -> int:
    """Return the slot that holds a hash, or the free one that would."""
    slot = home(table, hashed)
    while item(table, slot) and item(table, slot) >> 32 & 0xFFFFFFFF != hashed:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


def index_seeds(text: NDArray[np.uint8], reading: int, span: int, spacing: int) -> Seeds:
    """Note where each seed first occurs. A seed within `spacing` of a noted one is left out."""
    table, used, step = np.zeros(0, np.int64), 0, 64 * TILE
    codes, room = np.zeros(len(text) + OVERRUN, np.uint8), seed_room()
    np.minimum(text, UNKNOWN, out=codes[: len(text)])
    for start in range(0, len(text), step):
        stop = min(start + step, len(text))
        if used + stop - start > _MOST_LOAD * len(table):
            table = _rebuilt(table, 3 * (used + stop - start), 1)[0]
        used += _insert(codes, start, stop, reading, span, spacing, table, *room)
    words = 1 << (used * _BITS_FOR_EACH_SEED // 64).bit_length()
    table, bloom = _rebuilt(table, int(used / _MOST_LOAD) + 2, words)
    return Seeds(span, bloom, table)


@kernel
def _insert(
    codes: NDArray[np.uint8],
    start: int,
    stop: int,
    reading: int,
    span: int,
    spacing: int,
    table: NDArray[np.int64],
    words: NDArray[np.int64],
    found: NDArray[np.int64],
) -> int:
    everything = np.empty(1, np.int64)
    everything[0] = -1
    letters, fewest = (4, 3) if reading == NUCLEOTIDE else (20, 4)
    added, covered = 0, -spacing
    for tile in range(start, stop, TILE):
        end = min(tile + TILE, stop)
        count = list_seeds(everything, span, reading, codes, tile, end, words, found)
        for seed in range(count):
            hashed, middle = found[seed, HASH], found[seed, MIDDLE]
            slot = slot_of(table, hashed)
            if table[slot]:
                covered = middle
            elif middle - covered >= spacing and _is_telling(codes, middle, span, letters, fewest):
                table[slot] = hashed << 32 | middle << 1 | found[seed, SIDE]
                added, covered = added + 1, middle
    return added


@subkernel
def _is_telling(
    codes: NDArray[np.uint8], middle: int, span: int, letters: int, fewest: int
) -> bool:
    """A seed of few distinct letters would match every tail of G and every simple repeat."""
    seen = distinct = 0
    for at in range(middle - span // 2, middle - span // 2 + span):
        if item(codes, at) >= letters:
            return False
        distinct += not seen >> item(codes, at) & 1
        seen |= 1 << item(codes, at)
    return distinct >= fewest


@kernel
def _rebuilt(
    old: NDArray[np.int64], slots: int, words: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return a table of another size, and its Bloom filter."""
    table, bloom = np.zeros(slots, np.int64), np.zeros(words, np.int64)
    for entry in old:
        if entry:
            hashed = entry >> 32 & 0xFFFFFFFF
            table[slot_of(table, hashed)] = entry
            bloom[hashed * words >> 32] |= _pattern(hashed, np.int64(1))
    return table, bloom
