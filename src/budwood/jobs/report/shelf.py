"""Arrays that wait in a temporary file, so that memory does not grow with the reads."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

_IN_MEMORY = 8 << 20  # Bytes; a small run makes no file.


class Shelved(NamedTuple):
    file: IO[bytes]
    offset: int
    size: int
    dtype: np.dtype

    def load(self) -> np.ndarray:
        self.file.seek(self.offset)
        return np.frombuffer(self.file.read(self.size * self.dtype.itemsize), self.dtype)


class Shelf(NamedTuple):
    file: IO[bytes]

    def put(self, array: np.ndarray) -> Shelved:
        offset = self.file.seek(0, io.SEEK_END)
        self.file.write(array.tobytes())
        return Shelved(self.file, offset, len(array), array.dtype)


@contextmanager
def open_shelf() -> Iterator[Shelf]:
    with SpooledTemporaryFile(_IN_MEMORY) as file:
        yield Shelf(file)
