"""Arrays and values kept in memory up to a budget, and beyond it in a scratch file."""

import os
import pickle
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SLAB = 64 << 20  # Large enough that the allocator gives it back to the system.
_LITTLE = 8 << 20  # So that a small job makes no file.
_ALIGNMENT = 8


class _NamelessFile:
    """Vanishes with the last array that it holds, or with the process."""

    def __init__(self, folder: Path) -> None:
        self._file = TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @contextmanager
    def opened(self, _: int) -> Iterator[int]:
        yield self._file.fileno()


class _NamedFile(NamedTuple):
    """Opened for each use, since NFS shows a write to other machines only once it is closed."""

    path: str

    @contextmanager
    def opened(self, mode: int) -> Iterator[int]:
        descriptor = os.open(self.path, mode, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


class Spilled(NamedTuple):
    """A flat array in a file."""

    file: _NamelessFile | _NamedFile
    position: int
    dtype: np.dtype[Any]
    size: int


Kept = NDArray[Any] | Spilled


class Spill:
    """Threads may share one. Its file lies in `folder`, by default in TMPDIR.

    A `shared` one can be pickled: each copy writes a file of its own, which any process that
    sees the folder can read. The caller removes that folder.
    """

    def __init__(
        self, budget: int = _LITTLE, folder: Path | None = None, shared: bool = False
    ) -> None:
        self._room, self._folder, self._shared = 0 if shared else budget, folder, shared
        self._file: _NamelessFile | _NamedFile | None = None
        self._slab = np.empty(0, np.uint8)  # What is left of the last.
        self._end = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._shared:
            raise TypeError("only a shared spill can be pickled")
        return Spill, (0, self._folder, True)

    def keep(self, array: NDArray[Any]) -> Kept:
        """Take a copy of a flat array."""
        data = np.ascontiguousarray(array).view(np.uint8)
        with self._lock:
            if len(data) <= self._room:
                return self._in_slab(data).view(array.dtype)
            self._file = file = self._file or self._new_file()
            position = self._end
            self._end += len(data)
        try:
            with file.opened(os.O_WRONLY | os.O_CREAT) as descriptor:
                _write(descriptor, data, position)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._folder or gettempdir())) from error
        return Spilled(file, position, array.dtype, len(array))

    def keep_value(self, value: Any) -> Kept:
        return self.keep(np.frombuffer(pickle.dumps(value, protocol=5), np.uint8))

    def _new_file(self) -> _NamelessFile | _NamedFile:
        folder = self._folder or Path(gettempdir())
        return _NamedFile(str(folder / uuid.uuid4().hex)) if self._shared else _NamelessFile(folder)

    def _in_slab(self, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Thousands of small arrays would stay in the process's heap after they are freed."""
        size = -(-len(data) // _ALIGNMENT) * _ALIGNMENT
        if size > len(self._slab):
            self._slab = np.empty(max(size, min(_SLAB, self._room)), np.uint8)
        kept, self._slab = self._slab[: len(data)], self._slab[size:]
        kept[:] = data
        self._room -= len(data)
        return kept


def _write(descriptor: int, data: NDArray[np.uint8], at: int) -> None:
    while len(data):  # A nearly full disk takes a part, and fails only the next write.
        done = os.pwrite(descriptor, data.data, at)
        data, at = data[done:], at + done


def read_into(kept: Kept, start: int, into: NDArray[Any]) -> None:
    if not isinstance(kept, Spilled):
        into[:] = kept[start : start + len(into)]
        return
    rest, at = into.view(np.uint8), kept.position + start * kept.dtype.itemsize
    with kept.file.opened(os.O_RDONLY) as descriptor:
        while len(rest):
            if not (done := os.preadv(descriptor, [rest.data], at)):
                raise OSError("a scratch file is cut short")
            rest, at = rest[done:], at + done


def fetch(kept: Kept) -> NDArray[Any]:
    """Return the whole array, which must not be changed."""
    if not isinstance(kept, Spilled):
        return kept
    array = np.empty(kept.size, kept.dtype)
    read_into(kept, 0, array)
    return array


def fetch_value(kept: Kept) -> Any:
    return pickle.loads(fetch(kept).data)
