"""Shared k-mers choose a query's strand and subsets, and anchor its band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import (
    LANES,
    aligned_zeros,
    bits,
    convert,
    item,
    largest,
    load,
    lowest_bit,
    maximum,
    prefetch,
    splat,
    store,
)
from budwood.ensemble.viterbi import EMIT, Profiles

WORD = 32  # Bytes of a row of `present` that one vector takes.
GROUP = 8 * WORD  # Subset s is bit (s % GROUP) // WORD of byte s % WORD of word s // GROUP.
SPARSENESS = 100  # Possible k-mers for each state of a model.
SMALL_TABLE = 1 << 26  # Bytes. Beyond this, a table is at most twice the size of the models.
LOOKBACK = 24  # Earlier runs of k-mers that a run may be chained to.
CHECK_BITS = 10
RESIDUE = 16  # What a chain gains from a residue; a run's first k-mer counts as two.
RUN_FIELDS = FIRST, LAST, DIAGONAL, GAIN, PREVIOUS = range(5)  # Of a run of k-mers on a diagonal.
TAKEN = np.float32(-1e30)  # The votes of a subset that is not, or no longer, a candidate.


class Router(NamedTuple):
    k: int
    letters: int  # The alphabet's size.
    present: NDArray[np.uint8]  # (k-mer, byte): a bit for each subset that has it.
    holders: NDArray[np.uint8]  # By k-mer: the share of subsets that have it, out of 255.
    density: NDArray[np.float32]  # The share of all k-mers that each subset has.
    places: NDArray[np.int32]  # (subset, slot): state << CHECK_BITS | the k-mer's lowest bits.


def build_router(
    alignment: NDArray[np.uint8], subsets: Sequence[NDArray[np.int32]], profiles: Profiles
) -> Router:
    """Index the k-mers of each subset's rows; subset i goes with model i."""
    letters = profiles.scores.shape[1] - EMIT - 1
    states = max(int(np.median(profiles.length[: len(subsets)])), 100)
    width = -(-len(subsets) // GROUP) * WORD
    k, room = 3, max(SMALL_TABLE, 2 * profiles.scores.nbytes)
    while letters**k < SPARSENESS * states and letters ** (k + 1) * width <= room:
        k += 1
    present = aligned_zeros((letters**k + 1, width), np.uint8)  # The last row is for ambiguities.
    places = np.full((len(subsets), 2 << states.bit_length()), -1, np.int32)
    holders, density = np.zeros(len(present), np.uint8), np.zeros(8 * width, np.float32)
    router = Router(k, letters, present, holders, density, places)
    for subset, rows in enumerate(subsets):
        start = profiles.first_block[subset] * LANES
        columns = profiles.columns[start : start + profiles.length[subset]]
        _index(router, subset, alignment, rows, columns)
    for start in range(0, len(present), 1 << 14):
        counts = np.bitwise_count(present[start : start + (1 << 14)].view(np.uint64)).sum(1)
        holders[start : start + len(counts)] = counts * 255 // len(subsets)
    return router


@subkernel
def _hash(kmer: int, slots: int) -> tuple[int, int]:
    mixed = (kmer * 0x9E3779B1) & 0xFFFFFFFF
    return (mixed * slots) >> 32, kmer & ((1 << CHECK_BITS) - 1)


@kernel
def _index(
    router: Router,
    subset: int,
    alignment: NDArray[np.uint8],
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
) -> None:
    width = alignment.shape[1]
    state_of = np.empty(width, np.int32)
    state = 0
    for column in range(width):
        state += state < len(columns) - 1 and columns[state] < column
        state_of[column] = state
    residues, states = np.empty(width, np.uint8), np.empty(width, np.int32)
    kmers = np.empty(width, np.int32)
    byte, bit = subset // GROUP * WORD + subset % WORD, 1 << (subset % GROUP // WORD)
    present, places, none = router.present, router.places, len(router.present) - 1
    distinct = 0
    for row in rows:
        count = 0
        for column in range(width):
            residues[count], states[count] = alignment[row, column], state_of[column]
            count += alignment[row, column] != GAP
        list_kmers(router, residues[:count], kmers)
        for position in range(count):
            kmer = kmers[position]
            if kmer != none:
                distinct += not present[kmer, byte] & bit
                present[kmer, byte] |= bit
                slot, check = _hash(kmer, places.shape[1])
                places[subset, slot] = states[position] << CHECK_BITS | check
    router.density[subset] = distinct / len(present)


@subkernel
def list_kmers(router: Router, query: NDArray[np.uint8], kmers: NDArray[np.int32]) -> None:
    """Write the k-mer that ends at each position, or the empty row's number if there is none."""
    k, letters, none = router.k, router.letters, len(router.present) - 1
    kmer = clean = 0
    last = before_last = -1
    for position in range(len(query)):
        code = item(query, position)
        if code >= letters:
            kmer = clean = 0
        else:
            kmer = kmer * letters + code
            if clean >= k:
                kmer -= item(query, position - k) * none
            clean += 1
        repeated = kmer == last or kmer == before_last  # A tail of G would outvote the rest.
        kmers[position] = kmer if clean >= k and not repeated else none
        last, before_last = kmer, last


@subkernel
def commonness(router: Router, kmers: NDArray[np.int32]) -> int:
    """A quick hint of the strand: it is far higher on the reference's, if that is conserved."""
    total = 255
    for kmer in kmers:
        total += item(router.holders, kmer)
    return total


@kernel
def vote(router: Router, kmers: NDArray[np.int32], step: int, votes: NDArray[np.float32]) -> None:
    """Count the k-mers that each subset has, net of chance; one in `step` is looked up."""
    present, density, width = router.present, router.density, router.present.shape[1]
    for position in range(0, min(len(kmers), 256), step):
        for byte in range(0, width, 64):
            prefetch(present, item(kmers, position) * width + byte)
    for at in range(0, len(density), WORD):
        store(votes, at, load(density, at, WORD) * -len(kmers))
    for start in range(0, len(kmers), 255 * step):  # As many as a byte can count.
        for byte in range(0, width, WORD):
            a = b = c = d = e = f = g = h = splat(np.uint8(0), WORD)
            for position in range(start, min(start + 255 * step, len(kmers)), step):
                word = load(present, item(kmers, position) * width + byte, WORD)
                a, b, c, d = (
                    a + (word & 1),
                    b + (word >> 1 & 1),
                    c + (word >> 2 & 1),
                    d + (word >> 3 & 1),
                )
                e, f, g, h = (
                    e + (word >> 4 & 1),
                    f + (word >> 5 & 1),
                    g + (word >> 6 & 1),
                    h + (word >> 7),
                )
            at = byte * 8
            for counts in (a, b, c, d, e, f, g, h):
                store(votes, at, load(votes, at, WORD) + convert(counts, np.float32) * step)
                at += WORD
    for at in range(0, len(density), WORD):
        store(votes, at, load(votes, at, WORD) / (1 - load(density, at, WORD)))
    for subset in range(len(router.places), len(votes)):
        votes[subset] = TAKEN


@subkernel
def take_best(votes: NDArray[np.float32]) -> tuple[int, int, float]:
    """Return the side and subset with most votes, and their number; strike them out."""
    top = load(votes, 0, LANES)
    for at in range(LANES, votes.size, LANES):
        top = maximum(top, load(votes, at, LANES))
    most, at = largest(top), 0
    while not bits(load(votes, at, LANES) == most):
        at += LANES
    side, subset = divmod(at + lowest_bit(bits(load(votes, at, LANES) == most)), votes.shape[1])
    votes[side, subset] = TAKEN
    return side, subset, most


@subkernel
def chain(
    router: Router,
    subset: int,
    kmers: NDArray[np.int32],
    step: int,
    runs: NDArray[np.int64],
    anchors: NDArray[np.int64],
) -> int:
    """Write the best chain of shared k-mers as (row, state) anchors; return their number.

    One k-mer in `step` is looked up. A chain that chance would explain gives none.
    """
    places, none, slots = router.places, len(router.present) - 1, router.places.shape[1]
    start = min(router.k, len(kmers)) - 1
    for row in range(start, min(len(kmers), 256 * step), step):
        prefetch(places, subset * slots + _hash(item(kmers, row), slots)[0])
    count = 0
    for row in range(start, len(kmers), step):
        slot, check = _hash(item(kmers, row), slots)
        place = item(places, subset * slots + slot)
        if place & ((1 << CHECK_BITS) - 1) != check or place < 0 or item(kmers, row) == none:
            continue
        diagonal, run = (place >> CHECK_BITS) - row, count - 1
        if count and runs[run, DIAGONAL] == diagonal and row - runs[run, LAST] <= router.k + 4:
            runs[run, GAIN] += RESIDUE * min(row - runs[run, LAST], router.k)
            runs[run, LAST] = row
        else:
            runs[count, FIRST] = runs[count, LAST] = row
            runs[count, DIAGONAL], runs[count, GAIN] = diagonal, 2 * RESIDUE
            count += 1
    best, best_gain = -1, 4 * RESIDUE
    for run in range(count):
        gain, runs[run, PREVIOUS] = 0, -1
        for earlier in range(max(run - LOOKBACK, 0), run):
            apart = runs[run, FIRST] - runs[earlier, LAST]
            shift = runs[run, DIAGONAL] - runs[earlier, DIAGONAL]
            linked = runs[earlier, GAIN] - 2 * abs(shift) - (apart >> 3)
            if apart + shift > 0 and linked > gain:
                gain, runs[run, PREVIOUS] = linked, earlier
        runs[run, GAIN] += gain
        if runs[run, GAIN] > best_gain:
            best, best_gain = run, runs[run, GAIN]
    found, run = 0, best
    while run >= 0:
        found, run = found + 2, runs[run, PREVIOUS]
    run = best
    for at in range(found - 2, -1, -2):
        for end in (FIRST, LAST):
            anchors[at + end, 0] = runs[run, end]
            anchors[at + end, 1] = runs[run, end] + runs[run, DIAGONAL]
        run = runs[run, PREVIOUS]
    return found
