"""Arrays that wait in a file until a sample's last read is done."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.jobs.store import Store

PLACED_SPOOL, OBSERVED_SPOOL, VARIANT_SPOOL = "placed.spool", "observed.spool", "variants.spool"


def frame(*arrays: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    for array in arrays:
        np.save(buffer, array)
    return buffer.getvalue()


def frames(store: Store, name: str, arrays: int) -> Iterator[list[NDArray[Any]]]:
    """Yield the frames that were appended to a file, each of so many arrays."""
    if size := store.size(name):
        with store.reading(name) as file:
            while file.tell() < size:
                yield [np.load(file) for _ in range(arrays)]
