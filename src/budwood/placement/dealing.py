"""Rows that arrive a slab of columns at a time, put in the order of their owners."""

import threading

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of

_HEAPS = 8


class Dealer:
    """Takes slabs from any thread.

    Each run of owners has one heap, which is freed once it is dealt. So the rows are never held
    twice, and no small pieces stay behind in the process's memory.
    """

    def __init__(self, owners: int) -> None:
        self._cuts = np.arange(_HEAPS + 1) * owners // _HEAPS
        self._heaps = [bytearray() for _ in range(_HEAPS)]
        self._starts: dict[int, list[int]] = {}
        self._lock = threading.Lock()

    def add(self, slab: int, rows: NDArray[np.uint8], counts: NDArray[np.integer]) -> None:
        """Owner i has the next `counts[i]` rows."""
        parts = np.split(rows, offsets_of(counts)[self._cuts[1:-1]])
        with self._lock:
            self._starts[slab] = list(map(len, self._heaps))
            for heap, part in zip(self._heaps, parts, strict=True):
                heap += part.ravel().data

    def deal(
        self, counts: NDArray[np.integer], cursor: NDArray[np.int64], target: NDArray[np.uint8]
    ) -> None:
        """Write owner i's rows, slab by slab, from `cursor[i]` on; `counts` is (slab, owner)."""
        for run in range(_HEAPS):
            heap = np.frombuffer(self._heaps.pop(0), np.uint8)
            own = slice(self._cuts[run], self._cuts[run + 1])
            for slab, row in enumerate(counts):
                _deal(
                    heap[self._starts[slab][run] :], row[own].astype(np.int64), cursor[own], target
                )


@kernel
def _deal(
    rows: NDArray[np.uint8],
    counts: NDArray[np.int64],
    cursor: NDArray[np.int64],
    target: NDArray[np.uint8],
) -> None:
    size, source = target.shape[1], 0
    for owner in range(len(counts)):
        start, stop = cursor[owner] * size, (cursor[owner] + counts[owner]) * size
        for at in range(stop - start):
            simd.store(target, start + at, simd.load(rows, source + at, 1))
        cursor[owner] += counts[owner]
        source += stop - start
