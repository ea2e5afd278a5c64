"""The posteriors of a few points, unpacked in just the columns of one query."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.placement.sites import Sites
from budwood.placement.states import PROBABILITY, STRETCH
from budwood.placement.tables import Placer

_SLOTS = 8  # Neighbouring segments share their ends, so the last few points are kept.
_SPARE, PIVOT = _SLOTS, _SLOTS + 1


class Window(NamedTuple):
    slabs: NDArray[np.int64]  # The first of 16 columns,
    lanes: NDArray[np.int64]  # and a bit for each of them that the query has.
    held: NDArray[np.int64]  # The point in each slot.
    rows: NDArray[np.uint32]  # (slot, word, column)
    words: tuple[int, ...]  # One for each four states: a tuple's length is known when compiling.


def new_window(placer: Placer) -> Window:
    _, words, width = placer.states.usual.shape
    slabs, lanes = np.zeros((2, width // LANES), np.int64)
    rows = simd.aligned_zeros((PIVOT + 1, words, width), np.uint32)
    return Window(slabs, lanes, np.empty(PIVOT + 1, np.int64), rows, tuple(range(words)))


def letter_chances(placer: Placer, sites: Sites, edges: NDArray[np.int32]) -> NDArray[np.float32]:
    """Return the posterior of each site's letter at the likelier end of its query's edge.

    It is NaN for an ambiguous letter, and in a column that is all gaps in the reference.
    """
    return _letter_chances(placer, sites, edges, new_window(placer))


@kernel
def _letter_chances(
    placer: Placer, sites: Sites, edges: NDArray[np.int32], window: Window
) -> NDArray[np.float32]:
    chances, segments = np.empty(len(sites.codes), np.float32), placer.segments
    letters, rates = placer.costs.letters, placer.rate_posterior.shape[1]
    groups = 4 * len(window.words) // letters
    for query, edge in enumerate(edges):
        slabs = open_window(placer, sites, query, window)
        unpack(placer, segments.first[edge], slabs, window, np.int64(0))
        top = np.int64(segments.parent[segments.first[edge + 1] - 1])
        unpack(placer, top, slabs, window, np.int64(1))
        for at in range(sites.offsets[query], sites.offsets[query + 1]):
            column = np.int64(simd.item(placer.column, simd.item(sites.columns, at)))
            code = np.int64(simd.item(sites.codes, at))
            if column < 0 or code >= letters:
                chances[at] = np.nan
                continue
            below = above = np.float32(0)
            for group in range(groups):
                share = simd.item(placer.rate_posterior, column * rates + group)
                share = share if groups > 1 else np.float32(1)
                below += share * _chance(window, np.int64(0), group * letters + code, column)
                above += share * _chance(window, np.int64(1), group * letters + code, column)
            chances[at] = min(max(below, above), np.float32(1))
    return chances


@subkernel
def _chance(window: Window, slot: int, state: int, column: int) -> float:
    return simd.item(
        PROBABILITY, word_at(window, slot, state >> 2, column) >> 8 * (state & 3) & 255
    )


@subkernel
def word_at(window: Window, slot: int, word: int, column: int) -> Any:
    at = (slot * len(window.words) + word) * window.rows.shape[2] + column
    return np.int64(simd.item(window.rows, at))


@subkernel
def words_at(window: Window, slot: int, word: int, first: int) -> Any:
    at = (slot * len(window.words) + word) * window.rows.shape[2] + first
    return simd.load(window.rows, at, LANES)


@subkernel
def open_window(placer: Placer, sites: Sites, query: int, window: Window) -> int:
    """List the slabs in which a query has letters, and return their count."""
    for slot in range(len(window.held)):
        window.held[slot] = -1
    count, current, bits = 0, -1, 0
    window.lanes[0] = 0  # For a query whose columns are all gaps in the reference.
    for at in range(sites.offsets[query], sites.offsets[query + 1]):
        column = int(simd.item(placer.column, simd.item(sites.columns, at)))
        if column >= 0:
            first = column & -LANES
            count += first != current
            bits = (bits if first == current else 0) | 1 << (column - first)
            slab, current = np.uint64(count - 1), first
            window.slabs[slab], window.lanes[slab] = first, bits
    return max(count, 1)


@subkernel
def slots_for(child: int, parent: int) -> Any:
    """Return the slots in which to look for a segment's two ends, or to put them."""
    low, high = child & _SLOTS - 1, parent & _SLOTS - 1
    return low, np.int64(_SPARE) if high == low else high


@subkernel
def unpack(placer: Placer, point: int, slabs: int, window: Window, slot: int) -> None:
    (usual, _, changes), rows, words = placer.states, window.rows, len(window.words)
    width = rows.shape[2]
    source, target = simd.item(placer.segments.block, point) * words * width, slot * words * width
    for word in range(words):
        for slab in range(slabs):
            at = word * width + simd.item(window.slabs, slab)
            simd.store(rows, target + at, simd.load(usual, source + at, LANES))
    first, last = _stretches(slabs, window)
    for stretch in range(first, last + 1):
        change = _first_change(placer, point, stretch, window)
        stop = _first_change(placer, point, stretch + 1, window)
        while change < stop:
            column = target + stretch * STRETCH + np.int64(simd.item(changes, change))
            for word in range(words):
                held = simd.reinterpret(simd.load(changes, change + 1 + 4 * word, 4), np.uint32)
                simd.store(rows, column + word * width, held)
            change += 1 + 4 * words
    window.held[np.uint64(slot)] = point


@subkernel
def prefetch(placer: Placer, point: int, slabs: int, window: Window) -> None:
    """Start fetching the changes that `unpack` will read."""
    start = _first_change(placer, point, _stretches(slabs, window)[0], window)
    for line in range(4):
        simd.prefetch(placer.states.changes, start + 64 * line)


@subkernel
def _stretches(slabs: int, window: Window) -> tuple[int, int]:
    return simd.item(window.slabs, 0) // STRETCH, simd.item(window.slabs, slabs - 1) // STRETCH


@subkernel
def _first_change(placer: Placer, point: int, stretch: int, window: Window) -> int:
    at = point * ((window.rows.shape[2] + STRETCH - 1) // STRETCH) + stretch
    return simd.item(placer.states.starts, at) * (1 + 4 * len(window.words))
