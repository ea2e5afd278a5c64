"""Shared k-mers choose a query's strand and subsets, and anchor its band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES, aligned_zeros, convert, item, load, prefetch, splat, store
from budwood.ensemble.viterbi import EMIT, Profiles

WORD = 32  # Bytes of a row of `present` that one vector takes.
GROUP = 8 * WORD  # Subset s is bit (s % GROUP) // WORD of byte s % WORD of word s // GROUP.
SPARSENESS = 100  # Possible k-mers for each state of a model.
MAX_TABLE_BYTES = 1 << 27
LOOKBACK = 24  # Earlier runs of k-mers that a run may be chained to.
CHECK_BITS = 10


class Router(NamedTuple):
    k: int
    letters: int  # The alphabet's size.
    present: NDArray[np.uint8]  # (k-mer, byte): a bit for each subset that has it.
    density: NDArray[np.float32]  # The share of all k-mers that each subset has.
    places: NDArray[np.int32]  # (subset, slot): state << CHECK_BITS | more bits of the hash.


def build_router(
    alignment: NDArray[np.uint8], subsets: Sequence[NDArray[np.int32]], profiles: Profiles
) -> Router:
    """Index the k-mers of each subset's rows; subset i goes with model i."""
    letters = profiles.scores.shape[1] - EMIT - 1
    states = int(np.median(profiles.length[: len(subsets)]))
    width = -(-len(subsets) // GROUP) * WORD
    k = 3
    while letters**k < SPARSENESS * max(states, 100) and letters**k * width < MAX_TABLE_BYTES / 4:
        k += 1
    present = aligned_zeros((letters**k + 1, width), np.uint8)  # The last row is for ambiguities.
    places = np.full((len(subsets), 2 << states.bit_length()), -1, np.int32)
    router = Router(k, letters, present, np.zeros(len(present[0]) * 8, np.float32), places)
    for subset, rows in enumerate(subsets):
        start = profiles.first_block[subset] * LANES
        columns = profiles.columns[start : start + profiles.length[subset]]
        _index(router, subset, alignment, rows, columns)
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
    for position in range(len(query)):
        code = item(query, position)
        if code >= letters:
            kmer = clean = 0
        else:
            kmer = kmer * letters + code
            if clean >= k:
                kmer -= item(query, position - k) * none
            clean += 1
        kmers[position] = kmer if clean >= k else none


@subkernel
def vote(router: Router, kmers: NDArray[np.int32], votes: NDArray[np.float32]) -> None:
    """Count the k-mers that each subset has, beyond those expected by chance."""
    present, density, width = router.present, router.density, router.present.shape[1]
    for position in range(min(len(kmers), 256)):
        for byte in range(0, width, 64):
            prefetch(present, item(kmers, position) * width + byte)
    for at in range(0, len(density), WORD):
        store(votes, at, load(density, at, WORD) * -len(kmers))
    for start in range(0, len(kmers), 255):  # As many as a byte can count.
        for byte in range(0, width, WORD):
            a = b = c = d = e = f = g = h = splat(np.uint8(0), WORD)
            for position in range(start, min(start + 255, len(kmers))):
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
                store(votes, at, load(votes, at, WORD) + convert(counts, np.float32))
                at += WORD
    for at in range(0, len(density), WORD):
        store(votes, at, load(votes, at, WORD) / (1 - load(density, at, WORD)))


@subkernel
def chain(
    router: Router,
    subset: int,
    kmers: NDArray[np.int32],
    runs: NDArray[np.int64],
    anchors: NDArray[np.int64],
) -> int:
    """Write the best chain of shared k-mers as (row, state) anchors; return their number.

    A chain that chance would explain gives none.
    """
    places, none, slots = router.places, len(router.present) - 1, router.places.shape[1]
    for row in range(min(len(kmers), 256)):
        prefetch(places, subset * slots + _hash(item(kmers, row), slots)[0])
    count = 0  # A run is first row, last row, diagonal, residues covered, and its predecessor.
    for row in range(len(kmers)):
        slot, check = _hash(item(kmers, row), slots)
        place = item(places, subset * slots + slot)
        if place & ((1 << CHECK_BITS) - 1) != check or place < 0 or item(kmers, row) == none:
            continue
        diagonal = (place >> CHECK_BITS) - row
        if count and runs[count - 1, 2] == diagonal and row - runs[count - 1, 1] <= router.k + 4:
            runs[count - 1, 3] += min(row - runs[count - 1, 1], router.k)
            runs[count - 1, 1] = row
        else:
            runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = row, row, diagonal, 2
            count += 1
    best, best_gain = -1, 16 * 4
    for run in range(count):
        gain, runs[run, 4] = 0, -1
        for earlier in range(max(run - LOOKBACK, 0), run):
            apart, shift = runs[run, 0] - runs[earlier, 1], runs[run, 2] - runs[earlier, 2]
            linked = runs[earlier, 3] - 2 * abs(shift) - (apart >> 3)
            if apart + shift > 0 and linked > gain:
                gain, runs[run, 4] = linked, earlier
        runs[run, 3] = 16 * runs[run, 3] + gain
        if runs[run, 3] > best_gain:
            best, best_gain = run, runs[run, 3]
    found, run = 0, best
    while run >= 0:
        found, run = found + 2, runs[run, 4]
    run = best
    for at in range(found - 1, -1, -1):
        anchors[at, 0] = runs[run, at & 1]
        anchors[at, 1] = runs[run, at & 1] + runs[run, 2]
        if not at & 1:
            run = runs[run, 4]
    return found
