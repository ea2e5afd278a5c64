"""Edit distances between reads and the reference tips near their placements.

Unlike counts of mismatched columns, they are blind to flaws in the reference alignment. A read is
cut into stretches; each is matched, with free ends, to a 64-residue window of the tip around the
same columns, by Myers's bit-parallel method with one tip in each lane.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.alphabet import COMPLEMENT
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.labels.tip_text import WINDOW, TipText, position_of, window_of
from budwood.placement.sites import AlignedReads

_STRETCH = 48
_UNKNOWN_COST = 0.08  # So that a partial tip does not match everything.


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
    windows = np.zeros((text.planes.shape[1], LANES), np.int64)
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
            lead = anchor + (WINDOW - (stop - start)) // 2
            for first in range(offsets[read], offsets[read + 1], LANES):
                count = min(LANES, offsets[read + 1] - first)
                for lane in range(count):
                    position = position_of(text, tips[first + lane], column) - lead
                    for bit in range(len(windows)):
                        windows[bit, lane] = window_of(text, position, bit)
                unknown = _find_matches(windows, matches)
                found, cost = _myers(matches, stretch, stop - start), (stop - start) * _UNKNOWN_COST
                for lane in range(count):
                    distances[first + lane] += found[lane] + cost * unknown[lane] / WINDOW
    return distances, lengths


@subkernel
def _find_matches(windows: NDArray[np.int64], matches: NDArray[np.int64]) -> Any:
    """Note where each state matches in each lane's window; return how many residues are unknown."""
    unknown = simd.splat(np.int64(-1), LANES)
    for bit in range(len(windows)):
        unknown &= simd.load(windows, bit * LANES, LANES)
    for state in range(len(matches) - 1):
        same = simd.splat(np.int64(-1), LANES)
        for bit in range(len(windows)):
            same &= simd.load(windows, bit * LANES, LANES) ^ (state >> bit & 1) - 1
        simd.store(matches, state * LANES, same | unknown)
    return simd.count_bits(unknown)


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
    for cell in range(WINDOW):
        distance += (rises >> cell & 1) - (falls >> cell & 1)
        best = simd.minimum(best, distance)
    return best
