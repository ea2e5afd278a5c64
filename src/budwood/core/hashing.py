"""Hash many short texts that lie in one buffer."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Spans
from budwood.core.simd import item, load, store

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = 8


def hash_texts(spans: Spans) -> NDArray[np.int64]:
    """Equal texts get equal numbers, and two others only with a chance of about 2**-64."""
    return _hash(spans, np.zeros(1, np.uint64)).view(np.int64)


@kernel
def _hash(spans: Spans, word: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """`word` is room in which eight bytes become one number."""
    hashes, piece = np.empty(len(spans.start), np.uint64), word.view(np.uint8)
    for row in range(len(hashes)):
        at, stop = spans.start[row], spans.stop[row]
        value = np.uint64(stop - at) * _MIX
        while at < stop:
            if at + _WORD <= stop:
                store(piece, 0, load(spans.text, at, _WORD))
                value, at = value ^ word[0], at + _WORD
            else:
                value, at = value ^ np.uint64(item(spans.text, at)), at + 1
            value *= _MIX
            value ^= value >> np.uint64(29)
        hashes[row] = value
    return hashes
