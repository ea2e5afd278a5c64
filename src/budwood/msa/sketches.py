"""The k-mers of sequences as sets of bits, to compare many pairs at little cost."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import count_bits, load, splat, total

_WORDS = 4  # In a vector.
Sketches = NDArray[np.int64]


def sketch(sequences: Batch, letters: int, k: int, bits: int) -> Sketches:
    """Fold each sequence's k-mers into `bits` bits, a power of two from 256."""
    sketches = np.zeros((len(sequences), bits // 64), np.int64)
    _mark(sequences.data, sequences.offsets, letters, k, sketches)
    return sketches


@kernel
def _mark(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], letters: int, k: int, sketches: Sketches
) -> None:
    kmers, bits = letters**k, 64 * sketches.shape[1]
    for row in range(len(sketches)):
        kmer = clean = 0
        for position in range(offsets[row], offsets[row + 1]):
            if data[position] >= letters:
                kmer = clean = 0
                continue
            kmer, clean = kmer * letters + data[position], clean + 1
            if clean > k:
                kmer -= data[position - k] * kmers
            if clean >= k:
                bit = kmer if kmers <= bits else (kmer * 0x9E3779B1 & 0xFFFFFFFF) * bits >> 32
                sketches[row, bit >> 6] |= 1 << (bit & 63)


@kernel
def count_shared(one: Sketches, others: Sketches) -> NDArray[np.float32]:
    counts = np.empty(len(others), np.float32)
    for row in range(len(others)):
        both = splat(np.int64(0), _WORDS)
        for word in range(0, len(one), _WORDS):
            other = load(others, row * len(one) + word, _WORDS)
            both = both + count_bits(load(one, word, _WORDS) & other)
        counts[row] = total(both)
    return counts
