"""Every derivative of the log-likelihood, from one pass up the tree and one down."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from budwood.core.simd import LANES, aligned_zeros
from budwood.core.workers import ordered_map
from budwood.likelihood.kernels import add_slopes
from budwood.likelihood.pruning import Pruner

_GROUP = 8  # Slabs that one thread sums; fixed, so that rounding is the same for any threads.

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Derivatives:
    """Each array is the derivative by the values of that name, the others held fixed."""

    log_likelihood: float
    lengths: Doubles  # (edges,)
    information: Doubles  # (edges,): the sum over columns of that derivative's square.
    rates: Doubles
    weights: Doubles
    generator: Doubles  # (states, states)
    frequencies: Doubles  # Of the root's state.


def differentiate(
    pruner: Pruner, counts: Doubles, *, by_matrix: bool, threads: int = 1
) -> Derivatives:
    """Take each column `counts` times.

    Without `by_matrix`, which costs more, `generator` and `frequencies` are left at 0.
    """
    counts = np.pad(counts, (0, LANES))
    starts = pruner.slab_starts
    groups = (starts[at : at + _GROUP] for at in range(0, len(starts), _GROUP))
    sums = _Sums(pruner, by_matrix)
    for part in ordered_map(partial(_sum_slabs, pruner, counts, by_matrix), groups, threads):
        sums.add(part)
    model, slopes = pruner.model, sums.slopes[:, :-1].astype(np.float64)
    generator, frequencies = np.zeros_like(model.generator), np.zeros_like(model.frequencies)
    if by_matrix:
        generator = _generator_slopes(pruner, sums.pair_slopes)
        frequencies = sums.pair_slopes[:, -1].sum(axis=(0, 1), dtype=np.float64)
    return Derivatives(
        sums.log_likelihood,
        np.einsum("r,re->e", model.rates, slopes),
        sums.information[:-1],
        np.einsum("re,e->r", slopes, pruner.lengths[:-1]),
        sums.columns / np.maximum(model.weights, np.finfo(np.float32).tiny),
        generator,
        frequencies,
    )


class _Sums:
    """Totals over some columns; see `add_slopes`."""

    def __init__(self, pruner: Pruner, by_matrix: bool) -> None:
        rates, nodes, size, _ = pruner.chances.shape
        self.log_likelihood = 0.0
        self.columns = np.zeros(rates)  # Expected in each category.
        self.information = np.zeros(nodes)
        self.slopes = np.zeros((rates, nodes), np.float32)
        self.pair_slopes = np.zeros((rates, nodes if by_matrix else 0, size, size), np.float32)

    def add(self, other: "_Sums") -> None:
        self.log_likelihood += other.log_likelihood
        self.columns += other.columns
        self.information += other.information
        self.slopes += other.slopes
        self.pair_slopes += other.pair_slopes


def _sum_slabs(pruner: Pruner, counts: Doubles, by_matrix: bool, starts: range) -> _Sums:
    sums = _Sums(pruner, by_matrix)
    generator = pruner.model.generator.astype(np.float32)[None]
    column_slopes = aligned_zeros((len(pruner.lengths), LANES), np.float32)
    for first in starts:
        logs, shares = pruner.prune(first)
        copies = counts[first : first + LANES]
        shares *= copies
        sums.log_likelihood += float((logs * copies).sum())
        sums.columns += shares.sum(axis=1)
        column_slopes.fill(0.0)
        for category, arguments in pruner.descents(shares):
            add_slopes(
                *arguments,
                generator,
                pruner.model.rates[category],
                column_slopes,
                sums.slopes[category],
                sums.pair_slopes[category],
            )
        if copies.max() > 1:
            column_slopes /= np.sqrt(np.maximum(copies, 1), dtype=np.float32)
        sums.information += np.einsum("ec,ec->e", column_slopes, column_slopes)
    return sums


def _generator_slopes(pruner: Pruner, pair_slopes: NDArray[np.float32]) -> Doubles:
    """Carry derivatives by each exp(Q t) back to Q, in its eigenbasis."""
    values, right, left = pruner.model.eigen
    size = len(values)
    larger = np.maximum.outer(values, values).ravel()
    apart = np.abs(np.subtract.outer(values, values)).ravel()
    to_basis = np.kron(right, left.T)
    in_basis = np.zeros(size * size)
    step = 2**16 // size**2
    for rate, slopes in zip(pruner.model.rates, pair_slopes, strict=True):
        for start in range(0, len(slopes), step):
            spans = rate * pruner.lengths[start : start + step, None]
            decay = np.maximum(apart * spans, 1e-30)
            factors = spans * np.exp(larger * spans) * -np.expm1(-decay) / decay
            rotated = slopes[start : start + step].reshape(-1, size * size) @ to_basis
            in_basis += np.einsum("ek,ek->k", rotated, factors)
    return left.T @ in_basis.reshape(size, size) @ right.T
