"""The marginal posterior of every state at every node."""

import threading

import numpy as np
from numpy.typing import NDArray

from budwood.core.simd import LANES, aligned_zeros
from budwood.core.tree import Tree
from budwood.likelihood.kernels import Floats, add_posteriors
from budwood.likelihood.model import Model
from budwood.likelihood.pruning import Pruner


class Posteriors:
    """Computes slabs of 16 columns; threads may share one."""

    def __init__(self, tree: Tree, alignment: NDArray[np.uint8], model: Model) -> None:
        self._pruner = Pruner(tree, alignment, model)
        self._shape = (len(tree), model.alphabet.size, LANES)
        self._local = threading.local()

    def slab(self, first_column: int) -> tuple[NDArray[np.float64], Floats, Floats]:
        """Return log-likelihoods (16,), rate posteriors (rates, 16) and (nodes, states, 16).

        Columns past the alignment's end are all gaps. The state posteriors are mixed over rates,
        are never below 1e-18, and are overwritten by this thread's next call.
        """
        if not hasattr(self._local, "states"):
            self._local.states = aligned_zeros(self._shape, np.float32)
        logs, shares = self._pruner.prune(first_column)
        for done, (_, arguments) in enumerate(self._pruner.descents(shares)):
            add_posteriors(*arguments, self._local.states, done == 0)
        return logs, shares.astype(np.float32), self._local.states

    def slab_by_rate(self, first_column: int) -> tuple[NDArray[np.float64], Floats, Floats]:
        """Like `slab`, but (nodes, rates * states, 16): the state posteriors given each rate."""
        logs, shares = self._pruner.prune(first_column)
        joint = np.zeros((len(shares), *self._shape), np.float32)
        for category, arguments in self._pruner.descents(shares):
            add_posteriors(*arguments, joint[category], True)
        joint /= joint.sum(axis=2, keepdims=True).clip(1e-30)
        return logs, shares.astype(np.float32), np.concatenate(joint, axis=1)
