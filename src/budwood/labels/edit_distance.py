"""Edit distances between reads and the reference tips near their placements.

Unlike counts of mismatched columns, they are blind to flaws in the reference alignment. A read is
cut into stretches; each is matched, with free ends, to a 64-residue window of the tip around the
same columns, by Myers's bit-parallel method with one tip in each lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.alphabet import COMPLEMENT, GAP, UNKNOWN
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.likelihood.patterns import row_blocks
from budwood.placement.sites import AlignedReads

_WINDOW = 64
_STRETCH = 48
_SPACING = 8  # Columns between recorded positions.
_RUN = 16  # Recorded positions that share a base; a byte holds how far they lie past it.
_UNKNOWN_COST = 0.08  # So that a partial tip does not match everything.


class TipText(NamedTuple):
    codes: NDArray[np.uint8]  # Tips without gaps, between runs of UNKNOWN.
    base: NDArray[np.int64]  # (tip, column / _SPACING / _RUN): index into `codes`.
    past_base: NDArray[np.uint8]  # (tip, column / _SPACING)
    states: int


def index_tips(alignment: NDArray[np.uint8], states: int) -> TipText:
    occupancy = np.sum([(rows != GAP).sum(0, np.uint32) for rows in row_blocks(alignment)], 0, int)
    usual = np.append(0, np.cumsum(occupancy)) // len(alignment)
    codes = np.full(occupancy.sum() + 2 * _WINDOW * (2 * len(alignment) + 1), UNKNOWN, np.uint8)
    tips, marks = len(alignment), alignment.shape[1] // _SPACING + 2
    base = np.zeros((tips, -(-marks // _RUN)), np.int64)
    text = TipText(codes, base, np.empty((tips, marks), np.uint8), states)
    _index_tips(alignment, usual, text)
    return text


@kernel
def _index_tips(alignment: NDArray[np.uint8], usual: NDArray[np.int64], text: TipText) -> None:
    """Past a tip's ends, positions run on into the padding as they do in the usual tip."""
    width, at = alignment.shape[1], 3 * _WINDOW
    codes, position = text.codes, np.empty(text.past_base.shape[1], np.int64)
    for tip in range(len(alignment)):
        start, first, last = at, width, 0
        for column in range(width):
            if column % _SPACING == 0:
                position[column // _SPACING] = at
            if alignment[tip, column] != GAP:
                codes[at] = alignment[tip, column]
                at += 1
                first, last = min(first, column), column + 1
        for mark in range(len(position)):
            column = min(mark * _SPACING, width)
            if column < first:
                position[mark] = start - min(int(usual[first] - usual[column]), _WINDOW)
            elif column >= last:
                position[mark] = at + min(usual[column] - usual[last], _WINDOW)
            text.base[tip, mark // _RUN] = base = position[mark - mark % _RUN]
            text.past_base[tip, mark] = position[mark] - base
        at += 4 * _WINDOW


def edit_distances(
    text: TipText, reads: AlignedReads, tips: NDArray[np.int32], offsets: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Compare read i with `tips[offsets[i]:offsets[i + 1]]`, between its aligned ends.

    Returns a distance for each entry of `tips`, and the length compared for each read.
    """
    return _edit_distances(text, reads, tips, offsets, COMPLEMENT)


@kernel
def _edit_distances(
    text: TipText,
    reads: AlignedReads,
    tips: NDArray[np.int32],
    offsets: NDArray[np.int64],
    complement: NDArray[np.uint8],
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    distances, lengths = np.zeros(len(tips), np.float32), np.zeros(len(reads.strand), np.int64)
    stretch = np.empty(_STRETCH, np.int64)
    matches = np.zeros((text.states + 1, LANES), np.int64)
    for lane in range(LANES):
        matches[text.states, lane] = -1  # An ambiguous residue of the read matches anything.
    for read in range(len(lengths)):
        low, high = reads.offsets[read], reads.offsets[read + 1]
        while low < high and reads.columns[low] < 0:
            low += 1
        while low < high and reads.columns[high - 1] < 0:
            high -= 1
        lengths[read] = length = high - low
        origin, step = (low, 1) if reads.strand[read] > 0 else (high - 1, -1)
        pieces, column = -(-length // _STRETCH), 0
        for piece in range(pieces):
            start, stop = piece * length // pieces, (piece + 1) * length // pieces
            anchor, middle = 0, (stop - start) // 2
            for at in range(stop - start):
                source = origin + step * (start + at)
                code = reads.data[source] if step > 0 else complement[reads.data[source]]
                stretch[at] = min(code, text.states)
                if reads.columns[source] >= 0 and (at <= middle or anchor == 0):
                    anchor, column = at, reads.columns[source]
            lead = anchor + (_WINDOW - (stop - start)) // 2
            for first in range(offsets[read], offsets[read + 1], LANES):
                count = min(LANES, offsets[read + 1] - first)
                for lane in range(count):
                    unknown = _load_window(text, tips[first + lane], column, lead, matches, lane)
                    distances[first + lane] += _UNKNOWN_COST * unknown * (stop - start) / _WINDOW
                found = _myers(matches, stretch, stop - start)
                for lane in range(count):
                    distances[first + lane] += found[lane]
    return distances, lengths


@subkernel
def _load_window(
    text: TipText, tip: int, column: int, lead: int, matches: NDArray[np.int64], lane: int
) -> int:
    """Note where each state matches in one tip's window; return how many residues are unknown."""
    mark = column // _SPACING
    left, right = _position(text, tip, mark), _position(text, tip, mark + 1)
    start = left + (right - left) * (column % _SPACING) // _SPACING - lead
    window = simd.load(text.codes, start, _WINDOW)
    unknown = window >= text.states
    for state in range(text.states):
        matches[state, lane] = simd.bits(window == state) | simd.bits(unknown)
    return simd.total(simd.where(unknown, simd.splat(np.uint8(1), _WINDOW), 0))


@subkernel
def _position(text: TipText, tip: int, mark: int) -> int:
    base = simd.item(text.base, tip * text.base.shape[1] + mark // _RUN)
    return base + simd.item(text.past_base, tip * text.past_base.shape[1] + mark)


@subkernel
def _myers(matches: NDArray[np.int64], stretch: NDArray[np.int64], length: int) -> Any:
    rises = falls = simd.splat(np.int64(0), LANES)  # Between neighbouring cells of the window.
    for at in range(length):
        equal = simd.load(matches, simd.item(stretch, at) * LANES, LANES)
        diagonal = (((equal & rises) + rises) ^ rises) | equal | falls
        gains = (falls | ((diagonal | rises) ^ -1)) << 1 | 1
        losses = (rises & diagonal) << 1
        rises, falls = losses | ((diagonal | gains) ^ -1), gains & diagonal
    best = distance = simd.splat(np.int64(length), LANES)
    for cell in range(_WINDOW):
        distance += (rises >> cell & 1) - (falls >> cell & 1)
        best = simd.minimum(best, distance)
    return best
