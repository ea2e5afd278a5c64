"""The likelihood of an alignment on a tree, 16 columns at a time."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import N_CODES, Alphabet
from budwood.core.simd import LANES, aligned_zeros
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.likelihood import kernels
from budwood.likelihood.kernels import Floats, Integers, Layout
from budwood.likelihood.model import Model

MIN_LENGTH = 1e-8  # Shorter edges count as this, so that their ends may differ.
NEGLIGIBLE = 1e-7  # A rate's posterior that float32 would lose beside the others'.


class Buffers(NamedTuple):
    masks: Integers  # (tips, 16)
    work: Floats  # (rates, blocks, states, 16)


def state_bits(alphabet: Alphabet) -> Integers:
    """For each byte, a bit for every state that the code allows."""
    bits = np.full(256, -1, np.int32)
    bits[:N_CODES] = alphabet.allowed @ (1 << np.arange(alphabet.size))
    return bits


class Pruner:
    """Prunes slabs of columns. Threads may share one: each has buffers of its own."""

    def __init__(self, tree: Tree, alignment: NDArray[np.uint8], model: Model) -> None:
        if len(alignment) != len(tree.tips):
            raise ValueError(f"{len(alignment)} rows for {len(tree.tips)} tips")
        self.alignment = np.require(alignment, np.uint8, ["C", "W"])
        self.states = (0,) * model.alphabet.size
        self.layout = _lay_out(tree)
        self._meanings = state_bits(model.alphabet)
        size = model.alphabet.size
        self.chances = np.empty((len(model.rates), len(tree), size, size), np.float32)
        self._local = threading.local()
        self.update(tree.length, model)

    def update(self, lengths: NDArray[np.float64], model: Model) -> None:
        """Take new lengths, and a model with as many states and rates as the last."""
        if not np.isfinite(lengths[:-1]).all():
            raise ValueError("an edge has no length")
        self.model = model
        self.lengths = np.append(np.maximum(lengths[:-1], MIN_LENGTH), 0.0)
        step = 2**16 // model.alphabet.size**2  # Keeps the float64 matrices in cache.
        for rate, chances in zip(model.rates, self.chances, strict=True):
            for start in range(0, len(lengths), step):
                exact = model.transitions(rate * self.lengths[start : start + step])
                np.maximum(exact, kernels.MIN_CHANCE, out=chances[start : start + step])
        self.chances[:, -1] = model.frequencies  # The root is drawn from these.

    @property
    def slab_starts(self) -> range:
        return range(0, self.alignment.shape[1], LANES)

    @property
    def buffers(self) -> Buffers:
        if not hasattr(self._local, "buffers"):
            shape = (len(self.chances), self.layout.block[-1] + 1, len(self.states), LANES)
            self._local.buffers = Buffers(
                aligned_zeros((len(self.alignment), LANES), np.int32),
                aligned_zeros(shape, np.float32),
            )
        return self._local.buffers

    def prune(self, first_column: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return a slab's log-likelihoods (16,) and its rates' posteriors (rates, 16)."""
        if not 0 <= first_column < self.alignment.shape[1]:
            raise IndexError(f"no column {first_column}")
        masks, work = self.buffers
        kernels.gather_tips(self.alignment, int(first_column), self._meanings, masks)
        powers = np.array(
            [
                kernels.prune(self.states, self.layout, masks, chances, blocks)[:LANES]
                for chances, blocks in zip(self.chances, work, strict=True)
            ]
        )
        with np.errstate(divide="ignore"):  # A category may have no weight.
            logs = np.log(work[:, -1, 0] * self.model.weights[:, None]) + powers * np.log(2)
        if not self.model.rates.all():  # The kernels' floors would let these columns change.
            logs[np.ix_(self.model.rates == 0, np.bitwise_and.reduce(masks) == 0)] = -np.inf
        peak = logs.max(axis=0)
        shares = np.exp(logs - peak)
        totals = shares.sum(axis=0)
        return peak + np.log(totals), shares / totals

    def descents(self, shares: NDArray[np.float64]) -> Iterator[tuple[int, tuple]]:
        """For each rate with a share in the slab just pruned, yield a down pass's arguments."""
        masks, work = self.buffers
        for category in np.flatnonzero(shares.max(axis=1) > NEGLIGIBLE).tolist():
            share = np.where(shares[category] > NEGLIGIBLE**2, shares[category], 0.0)
            work[category, -1] = share / len(self.states)
            yield (
                category,
                (self.states, self.layout, masks, self.chances[category], work[category]),
            )


def _lay_out(tree: Tree) -> Layout:
    rows = np.append(tree.row, -1)
    block = np.where(rows < 0, kernels.SCRATCH_BLOCKS + np.cumsum(rows < 0) - 1, -1 - rows)
    return Layout(
        np.append(tree.parent[:-1], len(tree)).astype(np.int32),
        np.append(tree.child_offsets, len(tree)).astype(np.int32),
        np.append(tree.children, tree.root).astype(np.int32),
        block.astype(np.int32),
    )


def column_log_likelihoods(
    tree: Tree, alignment: NDArray[np.uint8], model: Model, *, threads: int = 1
) -> NDArray[np.float64]:
    pruner = Pruner(tree, alignment, model)
    slabs = ordered_map(lambda first: pruner.prune(first)[0], pruner.slab_starts, threads)
    return np.array(list(slabs)).ravel()[: alignment.shape[1]]


def log_likelihood(
    tree: Tree, alignment: NDArray[np.uint8], model: Model, *, threads: int = 1
) -> float:
    return float(column_log_likelihoods(tree, alignment, model, threads=threads).sum())
