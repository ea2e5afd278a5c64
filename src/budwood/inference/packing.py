"""Alignments as planes of bits, so that one instruction reads 512 columns."""

import numpy as np
from numpy.typing import NDArray

WORDS = 8  # Of 64 bits, in a vector.
BLOCK = 64 * WORDS

Codes = NDArray[np.uint8]
Words = NDArray[np.int64]


def block_count(columns: int) -> int:
    return max(1, -(-columns // BLOCK))


def pack(alignment: Codes, planes: NDArray[np.bool_], out: Words) -> None:
    """Fill the first rows of `out` as (blocks, planes, 8 words); `planes` is (code, plane).

    Columns past the end are 0 in every plane.
    """
    rows, columns = alignment.shape
    blocks, count = block_count(columns), planes.shape[1]
    target = out[:rows].view(np.uint8).reshape(rows, blocks, count, BLOCK // 8)
    meanings = (planes @ (1 << np.arange(count))).astype(np.min_scalar_type(2**count - 1))
    step = 1 + 2**18 // (blocks * BLOCK)
    for start in range(0, rows, step):
        piece = alignment[start : start + step]
        bits = np.zeros((len(piece), blocks * BLOCK), meanings.dtype)
        bits[:, :columns] = meanings.take(piece)
        for plane in range(count):
            packed = np.packbits((bits & (1 << plane)) != 0, axis=1)
            target[start : start + step, :, plane] = packed.reshape(len(piece), blocks, -1)
