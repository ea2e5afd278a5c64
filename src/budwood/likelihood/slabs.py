"""Lay columns out for `messages`, leaving out the rates that they cannot have.

On a large tree a column's rate is all but known. Sorted by it, most groups of 16 columns need one
slab rather than one for each rate, and the likelihood is still that of the whole mixture.
"""

import threading

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import offsets_of
from budwood.core.simd import LANES, aligned_zeros
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.likelihood.fit import may_be_constant
from budwood.likelihood.messages import ONES, RESERVED, Engine, fill_tips
from budwood.likelihood.model import Model
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.pruning import Pruner, state_bits

_RULED_OUT = -1e4  # A power of two.


def rate_posteriors(
    tree: Tree, codes: NDArray[np.uint8], model: Model, threads: int = 1
) -> NDArray[np.float64]:
    """Return (rates, columns)."""
    pruner = Pruner(tree, codes, model)
    slabs = ordered_map(lambda first: pruner.prune(first)[1], pruner.slab_starts, threads)
    return np.hstack(list(slabs))[:, : codes.shape[1]]


def model_arrays(model: Model) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return an engine's `spectrum` and `speeds`."""
    size = model.alphabet.size
    values, right, left = model.eigen
    projections = right.T[:, :, None] * left[:, None, :]
    projections[-1] = np.eye(size)
    parts = [left.ravel(), model.frequencies, projections.ravel(), model.weights]
    speeds = np.outer(model.rates, values).ravel()
    speeds = np.pad(speeds, (0, -len(speeds) % LANES))
    return np.concatenate(parts).astype(np.float32), np.tile(speeds, 3).astype(np.float32)


class Slabs:
    """Patterns under a model. Threads may share one: each has buffers of its own."""

    def __init__(
        self, patterns: Patterns, model: Model, posteriors: NDArray[np.float64], floor: float
    ) -> None:
        """A group keeps each rate whose posterior in some column is the highest or over `floor`."""
        ranks = np.argsort(np.argsort(model.rates, kind="stable"))
        order = np.argsort((ranks[:, None] * posteriors).sum(axis=0), kind="stable")
        padding = (0, -len(order) % LANES)
        needed = (posteriors > floor) | (posteriors == posteriors.max(axis=0))
        needed = np.pad(needed[:, order], ((0, 0), padding))
        kept = needed.reshape(len(needed), -1, LANES).max(axis=2).T
        self.model, self.patterns = model, patterns.in_order(order)
        self.counts = np.pad(self.patterns.counts, padding)
        self._categories = np.nonzero(kept)[1].astype(np.int32)
        self._groups = offsets_of(kept.sum(axis=1)).astype(np.int32)
        self._meanings = state_bits(model.alphabet)
        self._local = threading.local()
        self.stride = len(self._categories) * (model.alphabet.size + 1) * LANES
        self._impossible = self._varying_at_rate_zero(kept)

    def engine(self, messages: int) -> Engine:
        """Return this thread's engine, with room for so many messages after the reserved ones."""
        needed = (RESERVED + messages) * self.stride
        if not hasattr(self._local, "engine") or len(self._local.engine.work) < needed:
            self._local.engine = None  # Frees the old one first.
            self._local.engine = self._new_engine(needed)
        return self._local.engine

    def release(self) -> None:
        """Free every thread's engine."""
        self._local = threading.local()

    def fill(self, engine: Engine, rows: NDArray[np.int64], targets: NDArray[np.int64]) -> None:
        """Write the partials of some rows at offsets in `work`."""
        codes = np.full((len(rows), len(self.counts)), GAP, np.uint8)
        codes[:, : len(self.patterns.counts)] = self.patterns.codes[rows]
        fill_tips(engine, self._meanings.take(codes), targets)
        engine.work[targets[:, None] + self._impossible] = _RULED_OUT

    def _varying_at_rate_zero(self, kept: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return where a message has the powers of two of columns that only its floors allow."""
        if self.model.rates.all():
            return np.empty(0, np.int64)
        varying = ~may_be_constant(self.patterns.codes, self.model.alphabet)
        varying = np.pad(varying, (0, -len(varying) % LANES)).reshape(-1, LANES)
        groups, categories = np.nonzero(kept)
        slabs, lanes = np.nonzero(varying[groups] & (self.model.rates[categories, None] == 0))
        size = self.model.alphabet.size
        return (slabs * (size + 1) + size) * LANES + lanes

    def _new_engine(self, floats: int) -> Engine:
        model, size = self.model, self.model.alphabet.size
        engine = Engine(
            size,
            self.stride,
            aligned_zeros((floats,), np.float32),
            self._categories,
            self._groups,
            self.counts.copy(),
            np.zeros(len(self.counts)),
            *model_arrays(model),
            aligned_zeros((len(model.rates), size, size), np.float32),
        )
        anything = np.full((1, len(self.counts)), -1, np.int32)
        fill_tips(engine, anything, np.array([ONES * self.stride]))
        return engine
