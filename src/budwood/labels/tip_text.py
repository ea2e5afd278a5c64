"""The tips' residues without gaps, in a few bits each, and where each column falls among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.alphabet import GAP
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import offsets_of
from budwood.likelihood.patterns import row_blocks

WINDOW = 64  # Residues, one to a bit of a word.
_MARGIN = 2  # Words of unknown residues between tips.
_SPACING = 8  # Columns between recorded positions.
_RUN = 16  # Recorded positions that share a base; a byte holds how far they lie past it.
_ALL_SET = 255


class TipText(NamedTuple):
    planes: NDArray[np.uint64]  # (word, bit of the state); an unknown residue has every bit set.
    base: NDArray[np.int64]  # (tip, column / _SPACING / _RUN): a position, counted in residues.
    past_base: NDArray[np.uint8]  # (tip, column / _SPACING)
    states: int


def index_tips(alignment: NDArray[np.uint8], states: int) -> TipText:
    occupancy, lengths = np.zeros(alignment.shape[1], np.int64), []
    for rows in row_blocks(alignment):
        filled = rows != GAP
        occupancy += filled.sum(axis=0, dtype=np.uint32)
        lengths.append(filled.sum(axis=1, dtype=np.int32))
    first_word = _MARGIN + offsets_of(-(-np.concatenate(lengths) // WINDOW) + _MARGIN)
    tips, marks = len(alignment), alignment.shape[1] // _SPACING + 2
    text = TipText(
        np.full((first_word[-1] + 1, states.bit_length()), 2**64 - 1, np.uint64),
        np.zeros((tips, -(-marks // _RUN)), np.int64),
        np.empty((tips, marks), np.uint8),
        states,
    )
    _index_tips(alignment, offsets_of(occupancy) // tips, first_word, text)
    return text


@kernel
def _index_tips(
    alignment: NDArray[np.uint8],
    usual: NDArray[np.int64],
    first_word: NDArray[np.int64],
    text: TipText,
) -> None:
    """Past a tip's ends, positions run on into the margin as they do in the usual tip."""
    width = alignment.shape[1]
    codes, before = np.empty(width + WINDOW, np.uint8), np.empty(width + 1, np.int64)
    for tip in range(len(alignment)):
        count, first, last = 0, 0, width
        for column in range(width):
            code = alignment[tip, column]
            before[column], codes[count] = count, code if code < text.states else _ALL_SET
            count += code != GAP
        simd.store(codes, count, simd.splat(np.uint8(_ALL_SET), WINDOW))
        for word in range(-(-count // WINDOW)):
            window = simd.load(codes, word * WINDOW, WINDOW)
            for bit in range(text.planes.shape[1]):
                text.planes[first_word[tip] + word, bit] = simd.bits((window >> bit & 1) == 1)
        while first < width and alignment[tip, first] == GAP:
            first += 1
        while last and alignment[tip, last - 1] == GAP:
            last -= 1
        for mark in range(text.past_base.shape[1]):
            column, position = min(mark * _SPACING, width), first_word[tip] * WINDOW
            if column < first:
                position -= min(usual[first] - usual[column], WINDOW)
            elif column >= last:
                position += count + min(usual[column] - usual[last], WINDOW)
            else:
                position += before[column]
            if mark % _RUN == 0:
                text.base[tip, mark // _RUN] = position
            text.past_base[tip, mark] = position - text.base[tip, mark // _RUN]


@subkernel
def position_of(text: TipText, tip: int, column: int) -> int:
    """Estimate it between the two nearest that were recorded."""
    mark = column // _SPACING
    left, right = _recorded(text, tip, mark), _recorded(text, tip, mark + 1)
    return left + (right - left) * (column % _SPACING) // _SPACING


@subkernel
def _recorded(text: TipText, tip: int, mark: int) -> int:
    base = simd.item(text.base, tip * text.base.shape[1] + mark // _RUN)
    return base + simd.item(text.past_base, tip * text.past_base.shape[1] + mark)


@subkernel
def window_of(text: TipText, position: int, bit: int) -> int:
    """Return one bit of the states of `WINDOW` residues, from this position on."""
    at, shift = position // WINDOW * text.planes.shape[1] + bit, np.uint64(position % WINDOW)
    low, high = simd.item(text.planes, at), simd.item(text.planes, at + text.planes.shape[1])
    return low >> shift | high << np.uint64(1) << np.uint64(WINDOW - 1) - shift
