"""Compare a run of rows with every row up to its end, in the columns where both have a state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES, count_bits, item, load, splat, total
from budwood.inference.packing import WORDS, Codes, Words

Floats = NDArray[np.float32]


@kernel
def count_differences(packed: Words, planes: int, start: int, counts: Floats) -> None:
    """Fill (4, rows, others): shared columns, differences, transversions, and C-T changes.

    Plane 0 says that a column has a state; the others are the bits of its code. The lowest bit
    tells pyrimidines from purines.
    """
    span = packed.shape[1]
    for other in range(counts.shape[2]):
        for row in range(counts.shape[1]):
            shared = differing = transversions = pyrimidines = splat(np.int64(0), WORDS)
            for block in range(0, span, planes * WORDS):
                a, b = (start + row) * span + block, other * span + block
                both = load(packed, a, WORDS) & load(packed, b, WORDS)
                lowest = load(packed, a + WORDS, WORDS)
                across = differs = lowest ^ load(packed, b + WORDS, WORDS)
                for at in range(2 * WORDS, planes * WORDS, WORDS):
                    differs |= load(packed, a + at, WORDS) ^ load(packed, b + at, WORDS)
                shared += count_bits(both)
                differing += count_bits(both & differs)
                transversions += count_bits(both & across)
                pyrimidines += count_bits(both & (differs ^ across) & lowest)
            counts[0, row, other] = total(shared)
            counts[1, row, other] = total(differing)
            counts[2, row, other] = total(transversions)
            counts[3, row, other] = total(pyrimidines)


@subkernel
def _count_bases(packed: Any, first: int, second: int, pairs: Any) -> None:
    span = packed.shape[1]
    for pair in range(16):
        a, b = first * span + (pair >> 2) * WORDS, second * span + (pair & 3) * WORDS
        count = splat(np.int64(0), WORDS)
        for at in range(0, span, 4 * WORDS):
            count += count_bits(load(packed, a + at, WORDS) & load(packed, b + at, WORDS))
        pairs[pair] = total(count)


@subkernel
def _count_letters(codes: Any, states: int, first: int, second: int, pairs: Any) -> None:
    width = codes.shape[1]
    for pair in range(len(pairs)):
        pairs[pair] = 0
    for column in range(width):
        a, b = item(codes, first * width + column), item(codes, second * width + column)
        if a < states and b < states:
            pairs[a * states + b] += np.float32(1)


@subkernel
def _dot(pairs: Any, table: Any, row: int) -> float:
    products = splat(np.float32(0), LANES)
    for at in range(0, len(pairs), LANES):
        products += load(pairs, at, LANES) * load(table, row * len(pairs) + at, LANES)
    return total(products)


@kernel
def likeliest_lengths(
    packed: Words, codes: Codes, states: int, grid: Floats, slopes: Floats, start: int, out: Floats
) -> None:
    """Find where each pair's log-likelihood stops rising; NaN if the rows share no column.

    `slopes` is (grid, pairs of states). `packed` has a plane for each base, or no rows for protein.
    """
    pairs, ones = np.empty(states * states, np.float32), np.empty(states * states, np.float32)
    for pair in range(len(ones)):
        ones[pair] = 1
    for other in range(out.shape[1]):
        for row in range(len(out)):
            if len(packed):
                _count_bases(packed, start + row, other, pairs)
            else:
                _count_letters(codes, states, start + row, other, pairs)
            low, high = np.int64(0), np.int64(len(grid) - 1)
            rise, fall = _dot(pairs, slopes, low), _dot(pairs, slopes, high)
            if rise <= 0:
                out[row, other] = 0 if _dot(pairs, ones, low) else np.nan
                continue
            while high - low > 1:
                middle = (low + high) >> 1
                slope = _dot(pairs, slopes, middle)
                if slope > 0:
                    low, rise = middle, slope
                else:
                    high, fall = middle, slope
            share = rise / (rise - fall) if fall < 0 else 1.0
            out[row, other] = grid[low] + (grid[high] - grid[low]) * share
