"""Arrays kept in memory up to a budget, and beyond it in a scratch file."""

import os
from collections.abc import Callable
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SLAB = 64 << 20  # Large enough that the allocator gives it back to the system.
_ALIGNMENT = 8


class Spilled(NamedTuple):
    """A flat array in a file."""

    file: IO[bytes]
    position: int
    dtype: np.dtype[Any]
    size: int

    def read(self, start: int, into: NDArray[Any]) -> None:
        rest, at = into.view(np.uint8), self.position + start * self.dtype.itemsize
        while len(rest):
            if not (done := os.preadv(self.file.fileno(), [rest.data], at)):
                raise OSError("a scratch file is cut short")
            rest, at = rest[done:], at + done


Kept = NDArray[Any] | Spilled


def read_into(kept: Kept, start: int, into: NDArray[Any]) -> None:
    if isinstance(kept, Spilled):
        kept.read(start, into)
    else:
        into[:] = kept[start : start + len(into)]


def fetch(kept: Kept) -> NDArray[Any]:
    """Return the whole array, which must not be changed."""
    if not isinstance(kept, Spilled):
        return kept
    array = np.empty(kept.size, kept.dtype)
    kept.read(0, array)
    return array


class Spill:
    """Threads may share one. `scratch` opens a file that vanishes when it is closed."""

    def __init__(self, budget: int, scratch: Callable[[], IO[bytes]]) -> None:
        self._room, self._scratch = budget, scratch
        self._file: IO[bytes] | None = None
        self._slab = np.empty(0, np.uint8)  # What is left of the last.
        self._end = 0
        self._lock = Lock()

    def keep(self, array: NDArray[Any]) -> Kept:
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return self._in_slab(array)
            self._file = file = self._file or self._scratch()
            position = self._end
            self._end += array.nbytes
        rest, at = array.view(np.uint8), position
        while len(rest):  # A nearly full disk takes a part, and fails only the next write.
            done = os.pwrite(file.fileno(), rest.data, at)
            rest, at = rest[done:], at + done
        return Spilled(file, position, array.dtype, len(array))

    def _in_slab(self, array: NDArray[Any]) -> NDArray[Any]:
        """Thousands of small arrays would stay in the process's heap after they are freed."""
        size = -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        if size > len(self._slab):
            self._slab = np.empty(max(size, _SLAB), np.uint8)
        kept, self._slab = self._slab[: array.nbytes].view(array.dtype), self._slab[size:]
        kept[:] = array
        return kept

    def close(self) -> None:
        if self._file:
            self._file.close()


class Room(NamedTuple):
    """The memory, scratch space and threads that a run may use."""

    memory: int
    scratch: Callable[[], IO[bytes]]
    threads: int = 1

    def spill(self, share: float) -> Spill:
        return Spill(int(share * self.memory), self.scratch)
