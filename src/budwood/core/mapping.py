"""Files mapped into memory, whose pages the processes of a machine share."""

import errno
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.checkpoints import stamp


class MappedFile(mmap.mmap):
    """Copy-on-write, since Numba types read-only arrays apart. Nobody writes to one."""

    path: Path
    stamp: list[int]  # Of the file that was mapped; `path` may lead to another by now.

    @classmethod
    def of(cls, path: Path) -> "MappedFile":
        with path.open("rb") as file:
            try:
                mapped = cls(file.fileno(), 0, access=mmap.ACCESS_COPY)
            except OSError as error:
                if error.errno == errno.ENOMEM:
                    raise MemoryError(f"There is no room to map {path}") from error
                raise
            mapped.path, mapped.stamp = path.absolute(), stamp(file.fileno())
        return mapped

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.ndarray(len(self), np.uint8, self)


def file_of(array: Any) -> MappedFile | None:
    """Return the file in which an array lies, if it does."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, MappedFile) else None
