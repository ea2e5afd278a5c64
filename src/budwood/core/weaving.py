"""Join and cut many short texts without a Python object for each, and without the GIL."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.simd import LANES, item, load, store
from budwood.core.strings import Strings


def weave(*columns: Spans | bytes) -> Batch:
    """Return the i-th texts of all columns as text i; bytes are the same in every row."""
    spans = [each if isinstance(each, Spans) else Batch.join([each]).spans for each in columns]
    offsets = offsets_of(sum((each.lengths for each in spans[1:]), spans[0].lengths))
    woven, ends = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for each in spans:
        _append(*each, woven, ends)
    return Batch(woven, offsets)


def as_lines(texts: Spans) -> bytes:
    return weave(texts, b"\n").data.tobytes()


def as_bytes(texts: Spans) -> list[bytes]:
    """Like `Spans.texts`, but quicker; no text may hold a line break."""
    return as_lines(texts).split(b"\n")[:-1]


def as_names(texts: Spans) -> list[str]:
    return as_lines(texts).decode().split("\n")[:-1]


def pack_names(names: list[str]) -> Spans:
    return Strings.of(names).spans


@kernel
def _append(
    text: NDArray[np.uint8],
    start: NDArray[np.int64],
    stop: NDArray[np.int64],
    woven: NDArray[np.uint8],
    ends: NDArray[np.int64],
) -> None:
    step = np.int64(len(start) > 1)
    for row in range(len(ends)):
        first, out = item(start, row * step), item(ends, row)
        length = item(stop, row * step) - first
        for at in range(0, length if length >= LANES else 0, LANES):
            piece = min(at, length - LANES)
            store(woven, out + piece, load(text, first + piece, LANES))
        for at in range(length if length < LANES else 0):
            woven[np.uint64(out + at)] = item(text, first + at)
        ends[row] = out + length
