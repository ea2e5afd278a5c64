"""Distances between all the rows of an alignment.

Each pair is compared in the columns where both have a state; gaps and ambiguous letters are left
out. State frequencies are those of the whole alignment.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from budwood.core.alphabet import DNA, N_CODES, PROTEIN, Alphabet
from budwood.core.errors import InputError
from budwood.core.simd import aligned_zeros
from budwood.core.workers import ordered_map
from budwood.inference.packing import WORDS, Codes, Words, block_count, pack
from budwood.inference.pair_kernels import Floats, count_differences, likeliest_lengths
from budwood.likelihood.fit import count_frequencies
from budwood.likelihood.model import MIN_FREQUENCY, Model

_EITHER = ("mismatches", "p", "jc", "f81", "ml")
_OWN = {DNA: ("f84", "k2p", "tn93"), PROTEIN: ("kimura", "poisson")}  # The default is first.

# What a saturated pair gets. Under varying rates, longer distances can still be told apart.
MAX_DISTANCE = 5.0
MAX_ML_DISTANCE = 10.0

_GRID = 1024
_TILE = 16
_BRIDGES = 512

_Measure = Callable[[int, int, int], Floats]  # Rows from start to stop, against so many first ones.


class Distances(NamedTuple):
    matrix: Floats
    method: str
    saturated: int  # Pairs too far apart to measure, which get the method's largest distance.
    disjoint: int  # Pairs with no shared column, which get the shortest way through a third row.


def pairwise_distances(
    alignment: Codes,
    alphabet: Alphabet,
    method: str | None = None,
    *,
    model: Model | None = None,
    threads: int = 1,
) -> Distances:
    """Method "ml" needs a model."""
    method, count = method or _OWN[alphabet][0], len(alignment)
    if method not in (known := _EITHER + _OWN[alphabet]):
        raise InputError(
            f"{method!r} is not a distance for {alphabet.name} sequences; "
            f"choose from {', '.join(known)}"
        )
    if method == "ml":
        assert model is not None
        measure, ceiling = _by_likelihood(alignment, model), MAX_ML_DISTANCE
    else:
        measure = _by_formula(alignment, alphabet, method)
        ceiling = np.inf if method == "mismatches" else MAX_DISTANCE
    matrix = np.empty((count, count), np.float32)

    def fill(start: int) -> tuple[int, int]:
        stop = min(start + _TILE, count)
        tile = measure(start, stop, stop)
        corner = np.tril(tile[:, start:], -1)
        tile[:, start:] = corner
        found = np.count_nonzero(tile >= ceiling), np.count_nonzero(np.isnan(tile))
        tile[:, start:] += corner.T
        np.minimum(tile, ceiling, out=tile)
        matrix[start:stop, :stop], matrix[:stop, start:stop] = tile, tile.T
        return int(found[0]), int(found[1])

    saturated, disjoint = np.sum(list(ordered_map(fill, range(0, count, _TILE), threads)), axis=0)
    if disjoint:
        _bridge(matrix)
    return Distances(matrix, method, int(saturated), int(disjoint))


def differences_between(some: Codes, others: Codes, alphabet: Alphabet, threads: int) -> Floats:
    """Return (some, others): the share of columns that differ; NaN where a pair shares none."""
    measure, end = _by_formula(np.vstack([some, others]), alphabet, "p"), len(some) + len(others)

    def tile(start: int) -> Floats:
        return measure(start, min(start + _TILE, end), len(some))

    return np.vstack(list(ordered_map(tile, range(len(some), end, _TILE), threads))).T


def _packed(alignment: Codes, planes: np.ndarray) -> Words:
    span = block_count(alignment.shape[1]) * planes.shape[1] * WORDS
    packed = aligned_zeros((len(alignment), span), np.int64)
    pack(alignment, planes, packed)
    return packed


def _by_formula(alignment: Codes, alphabet: Alphabet, method: str) -> _Measure:
    codes = np.arange(N_CODES)
    bits = [codes >> bit & 1 for bit in range((alphabet.size - 1).bit_length())]
    planes = np.column_stack([codes < alphabet.size, *bits]) > 0
    packed = _packed(alignment, planes)
    frequencies = [1 / alphabet.size] * alphabet.size
    if method in ("f81", "f84", "tn93"):
        frequencies = [max(it, MIN_FREQUENCY) for it in count_frequencies(alignment, alphabet)]

    def measure(start: int, stop: int, others: int) -> Floats:
        counts = np.empty((4, stop - start, others), np.float32)
        count_differences(packed, planes.shape[1], start, counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            tile = counts[1] if method == "mismatches" else _correct(method, counts, frequencies)
        tile[np.isnan(tile)] = np.inf
        tile[counts[1] == 0] = 0
        tile[counts[0] == 0] = np.nan
        return tile

    return measure


def _correct(method: str, counts: Floats, frequencies: list[float]) -> Floats:
    """Estimate changes per column from the differences seen; not finite if saturated."""
    p = counts[1] / counts[0]
    if method == "p":
        return p
    if method == "poisson":
        return -np.log1p(-p)
    if method == "kimura":  # Kimura (1983).
        return -np.log1p(-p - 0.2 * p * p)
    if method in ("jc", "f81"):
        limit = sum(frequencies) ** 2 - sum(it * it for it in frequencies)
        return -limit * np.log1p(-p / limit)
    a, c, g, t = frequencies
    purine, pyrimidine = a + g, c + t
    q = counts[2] / counts[0]
    # Tamura and Nei (1993). F84 pools the two kinds of transition; K2P has equal frequencies too.
    weights = 2 * a * g / purine, 2 * c * t / pyrimidine
    across = 2 * purine * pyrimidine
    rest = across - weights[0] * pyrimidine - weights[1] * purine
    distance = -rest * np.log1p(-q / across)
    if method == "tn93":
        ct = counts[3] / counts[0]
        distance -= weights[0] * np.log1p(-(p - q - ct) / weights[0] - q / (2 * purine))
        return distance - weights[1] * np.log1p(-ct / weights[1] - q / (2 * pyrimidine))
    hidden = weights[0] / (2 * purine) + weights[1] / (2 * pyrimidine)
    return distance - sum(weights) * np.log1p(-(p - q + hidden * q) / sum(weights))


def _by_likelihood(alignment: Codes, model: Model) -> _Measure:
    size = model.alphabet.size
    grid = np.geomspace(1e-7, MAX_ML_DISTANCE, _GRID)
    chances = model.transitions(np.outer(grid, model.rates))
    mixed = np.einsum("r,grab->gab", model.weights, chances)
    rising = np.einsum("r,grab->gab", model.weights * model.rates, chances) @ model.generator
    slopes = grid[:, None, None] * rising / np.maximum(mixed, 1e-300)
    tables = grid.astype(np.float32), slopes.reshape(_GRID, -1).astype(np.float32)
    codes = np.require(alignment, np.uint8, ["C", "W"])
    packed = np.empty((0, 0), np.int64)
    if model.alphabet is DNA:
        packed = _packed(alignment, np.eye(N_CODES, size, dtype=np.bool_))

    def measure(start: int, stop: int, others: int) -> Floats:
        tile = np.empty((stop - start, others), np.float32)
        likeliest_lengths(packed, codes, size, *tables, start, tile)
        return tile

    return measure


def _bridge(matrix: Floats) -> None:
    """Fill each NaN with the shortest way through one of the rows that overlap the most others.

    Where there is no such way, the distance is the largest that was measured.
    """
    missing = np.array([np.count_nonzero(np.isnan(row)) for row in matrix])
    legs = matrix.take(np.argsort(missing, kind="stable")[:_BRIDGES], axis=1)
    legs[np.isnan(legs)] = np.inf
    largest = np.nanmax(matrix)
    for row in np.flatnonzero(missing).tolist():
        others = np.flatnonzero(np.isnan(matrix[row, :row]))
        ways = (legs[others] + legs[row]).min(axis=1, initial=largest)
        matrix[row, others] = matrix[others, row] = ways
