"""Tetranucleotide composition, in the few directions that best tell the sequences apart."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch, offsets_of, owners
from budwood.core.simd import LANES, item, load, splat, store

_WORDS = 256
_CLEAR = 1.2  # Times the largest variance that noise alone gives.
_SHORTEST, _WINDOW, _MOST_PAIRS = 300, 1000, 4000
_USUAL_VARIANCE, _USUAL_WEIGHT = 2.0, 100  # Twice a Poisson count's, until the data say more.


def composition(sequences: Batch) -> NDArray[np.float32]:
    """Return a row of sums for each sequence.

    Divided by the length, each has a variance of about 1 / length within one genome. The scale and
    the directions come from pairs of windows that lie apart in one sequence.
    """
    pairs = np.where(sequences.lengths >= _SHORTEST, 1 + sequences.lengths // (4 * _WINDOW), 0)
    bounds = offsets_of(pairs)
    chosen = np.arange(0, bounds[-1], 1 + bounds[-1] // _MOST_PAIRS)
    if not len(chosen):
        return np.zeros((len(sequences), LANES), np.float32)
    rows = owners(bounds)[chosen]
    half = sequences.lengths[rows] // 2
    width = np.minimum(half, _WINDOW)
    starts = sequences.offsets[rows] + (chosen - bounds[rows]) * half // (pairs[rows] + 1)
    strands = _either_strand()
    one, other = (_words(sequences.data, at, width) @ strands for at in (starts, starts + half))
    background = (one + other).sum(axis=0) + 1
    background /= background.sum()
    scale = np.sqrt(background)
    one, other = ((counts / (width[:, None] - 3) - background) / scale for counts in (one, other))
    apart = (one - other) * np.sqrt(width / 2)[:, None]
    within = apart.T @ apart + _USUAL_WEIGHT * _USUAL_VARIANCE * np.eye(len(scale))
    whiten = np.linalg.inv(np.linalg.cholesky(within / (len(apart) + _USUAL_WEIGHT))).T
    directions = whiten @ _telling(((one + other) * np.sqrt(width / 2)[:, None]) @ whiten)
    table = (strands - background) / scale @ directions
    return _project(sequences.data, sequences.offsets, table.astype(np.float32, order="C"))


def _telling(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the principal directions that stand above unit noise, filled up with arbitrary ones.

    The next principal directions would be those in which these very points are noisiest.
    """
    count, size = points.shape
    variance, directions = np.linalg.eigh(points.T @ points / count)
    clear = directions[:, variance > _CLEAR * (1 + np.sqrt(size / count)) ** 2][:, ::-1]
    arbitrary = np.cos(np.outer(np.arange(size) + 0.5, np.arange(1, LANES + 1)))
    return np.linalg.qr(np.hstack([clear, arbitrary])[:, :LANES])[0]


def _either_strand() -> NDArray[np.float64]:
    """Map the words onto 136 columns, one for each word with its reverse complement."""
    words = np.arange(_WORDS)
    turned = sum((3 - (words >> 2 * place & 3)) << 2 * (3 - place) for place in range(4))
    _, columns = np.unique(np.minimum(words, turned), return_inverse=True)
    return np.eye(columns.max() + 1)[columns]


@kernel
def _words(
    codes: NDArray[np.uint8], starts: NDArray[np.int64], widths: NDArray[np.int64]
) -> NDArray[np.float64]:
    counts = np.zeros((len(starts), _WORDS))
    for row in range(len(starts)):
        word = 0
        for at in range(widths[row]):
            word = (word << 2 | codes[starts[row] + at]) & (_WORDS - 1)
            counts[row, word] += at >= 3
    return counts


@kernel
def _project(
    codes: NDArray[np.uint8], offsets: NDArray[np.int64], table: NDArray[np.float32]
) -> NDArray[np.float32]:
    sums = np.empty((len(offsets) - 1, LANES), np.float32)
    for row in range(len(sums)):
        word, total = 0, splat(np.float32(0), LANES)
        for at in range(offsets[row], offsets[row + 1]):
            word = (word << 2 | item(codes, at)) & (_WORDS - 1)
            if at >= offsets[row] + 3:
                total += load(table, word * LANES, LANES)
        store(sums, row * LANES, total)
    return sums
