"""One Markov chain: many moves of the tree, then one of the model, and so on.

The model is a vector of logarithms, whose last is the tree's length over its prior mean. Each has
an exponential prior of mean 1, which makes rates and frequencies flat Dirichlet once they are
normalised; only the odds of an invariant column differ, so that its chance is uniform.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree
from budwood.inference.mcmc.moves import (
    DRAWS,
    MEAN_TREE_LENGTH,
    State,
    message_count,
    rescore,
    wander,
)
from budwood.likelihood.messages import RESERVED
from budwood.likelihood.model import Gamma, Model
from budwood.likelihood.parameters import Parameters
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.slabs import Slabs, model_arrays
from budwood.likelihood.spec import SHAPE_RANGE, Part

_MAX_LOG = 25.0
_JITTER = 0.2  # Sets the chains' first models apart.
_SINGLES = 0.25  # Share of the model's moves that change one value, once the rest can be shaped.

Doubles = NDArray[np.float64]


class Sample(NamedTuple):
    generation: int
    log_likelihood: float
    tree: Tree
    model: Model


def cycle_length(tips: int) -> int:
    """Return the generations from one move of the model to the next."""
    return max(30, 2 * tips)


@dataclass
class Proposals:
    """Random steps that learn the posterior's shape, ever more slowly (Haario et al. 2001)."""

    _scales: Doubles  # Of the steps of single values, then of the joint one.
    _uses: Doubles
    _next_shaping: int
    _visited: list[Doubles] = field(default_factory=list)
    _shape: NDArray[np.floating] | None = None
    _last: int = 0

    @classmethod
    def of(cls, size: int) -> "Proposals":
        scales = np.append(np.full(size, 0.2), 2.4 / math.sqrt(size))
        return cls(scales, np.zeros(size + 1), 30 * size)

    def step(self, rng: np.random.Generator) -> Doubles:
        size = len(self._scales) - 1
        if self._shape is None or rng.random() < _SINGLES:
            self._last, step = int(rng.integers(size)), np.zeros(size)
            step[self._last] = rng.standard_normal()
        else:
            self._last, step = size, (self._shape * rng.standard_normal(size)).sum(axis=1)
        return step * self._scales[self._last]

    def learn(self, vector: Doubles, accepted: bool) -> None:
        self._uses[self._last] += 1
        wanted = 0.25 if self._last == len(vector) else 0.44
        self._scales[self._last] *= math.exp((accepted - wanted) / self._uses[self._last] ** 0.6)
        self._visited.append(vector)
        if len(self._visited) == self._next_shaping:
            spread = np.atleast_2d(np.cov(self._visited, rowvar=False))
            self._shape = np.linalg.cholesky(spread + np.diag(0.01 * self._scales[:-1] ** 2))
            self._visited, self._next_shaping = [], self._next_shaping * 3 // 2


class Position(NamedTuple):
    """All that a chain needs to go on as if it had never stopped."""

    generation: int
    samples: list[Sample]
    vector: Doubles
    model: Model
    names: list[str]
    proposals: Proposals
    state: State
    drawn: Any  # The generator's state.


class Chain:
    def __init__(
        self, tree: Tree, patterns: Patterns, model: Model, free: Part, rng: np.random.Generator
    ) -> None:
        """The tree is binary and unrooted, and the patterns' rows follow its tips."""
        tips = len(tree.tips)
        self.generation = 0
        self.samples: list[Sample] = []
        self._rows = {name: row for row, name in enumerate(tree.tip_names)}
        self._rng, self._free = rng, free
        self._parameters = Parameters(model, free)
        # A fit may end on a bound, where the prior has no mass.
        start = np.clip(self._parameters.start, -4, 3)
        self._vector = np.append(start + rng.normal(0, _JITTER, len(start)), 0.0)
        self._model = self._parameters.model(self._vector[:-1])
        self._proposals = Proposals.of(len(self._vector))
        every_rate = np.ones((len(self._model.rates), len(patterns.counts)))
        self._slabs = Slabs(patterns, self._model, every_rate, 0.0)
        self._engine = self._slabs.engine(message_count(tips))
        self._hang(tree)

    def _hang(self, tree: Tree) -> None:
        """Hang the tree from a random tip, since no subtree with that tip can be regrafted."""
        first = int(self._rng.integers(len(tree.tips)))
        self._names = tree.tip_names[first:] + tree.tip_names[:first]
        self._state = _hung_from(tree, first)
        self._load()

    def _load(self) -> None:
        self._spare = deepcopy(self._state)
        rows = np.array([self._rows[name] for name in self._names])
        self._slabs.fill(self._engine, rows, (RESERVED + np.arange(len(rows))) * self._slabs.stride)
        self._log_likelihood = self._rescore()

    def position(self) -> Position:
        return Position(
            *(self.generation, self.samples.copy(), self._vector, self._model, self._names),
            *(deepcopy(self._proposals), deepcopy(self._state), self._rng.bit_generator.state),
        )

    def resume(self, position: Position) -> None:
        self.generation, self.samples, self._vector, self._model, self._names = position[:5]
        self._proposals, self._state, self._rng.bit_generator.state = position[5:]
        self._use(self._model)
        self._load()

    def _use(self, model: Model) -> None:
        spectrum, speeds = model_arrays(model)
        self._engine = self._engine._replace(spectrum=spectrum, speeds=speeds)

    def sample_at(self, generations: Sequence[int]) -> None:
        cycle = cycle_length(len(self._names))
        for stop in generations:
            while self.generation < stop:
                moves = min(stop - self.generation, cycle - 1 - self.generation % cycle)
                if moves:
                    draws = self._rng.random((moves, DRAWS))
                    self._log_likelihood = wander(
                        self._engine, self._state, self._spare, draws, self._log_likelihood
                    )
                else:
                    self._move_model()
                self.generation += moves or 1
            self.samples.append(Sample(stop, self._log_likelihood, self._tree(), self._model))
        self._hang(self._tree())

    def _rescore(self) -> float:
        nodes = len(self._state.parent)
        stale, queue = np.ones(nodes, np.bool_), np.empty(nodes, np.int64)
        return rescore(self._engine, self._state, stale, queue)

    def _log_prior(self, vector: Doubles, model: Model) -> float:
        density = float((vector - np.exp(vector)).sum())
        if Part.INVARIANT in self._free:
            odds = model.invariant / (1 - model.invariant)
            density += odds - 2 * math.log1p(odds)
        return density

    def _move_model(self) -> None:
        self._vector = np.append(
            self._vector[:-1], math.log(self._state.length.sum() / MEAN_TREE_LENGTH)
        )
        accepted = self._try(self._vector + self._proposals.step(self._rng))
        self._proposals.learn(self._vector, accepted)

    def _try(self, vector: Doubles) -> bool:
        if vector.max() > _MAX_LOG or vector[:-1].min(initial=0) < -_MAX_LOG:
            return False
        model = self._parameters.model(vector[:-1])
        if isinstance(model.variation, Gamma) and model.variation.shape < SHAPE_RANGE[0]:
            return False
        ratio = self._log_prior(vector, model) - self._log_prior(self._vector, self._model)
        engine, state = self._engine, self._state
        if (vector[:-1] != self._vector[:-1]).any():
            self._use(model)
        stretched = state.length * math.exp(vector[-1] - self._vector[-1])
        self._state = state._replace(length=stretched, place=state.place.copy())
        proposed = self._rescore()
        if -self._rng.exponential() < proposed - self._log_likelihood + ratio:
            self._vector, self._model, self._log_likelihood = vector, model, proposed
            return True
        self._engine, self._state = engine, state
        return False

    def _tree(self) -> Tree:
        parent, length = self._state.parent.copy(), self._state.length.copy()
        top = self._state.children[0]
        if len(parent) == 2:
            parent, length = np.array([2, 2, -1]), np.array([length[1] / 2] * 2 + [np.nan])
        else:
            parent[0], parent[top], length[0], length[top] = top, -1, length[top], np.nan
        labels = [*self._names, *[""] * (len(parent) - len(self._names))]
        return Tree.from_parents(parent, length, labels)[0]


def _hung_from(tree: Tree, first: int) -> State:
    """Number the tips from the `first`, going round."""
    tips = len(tree.tips)
    if tips == 2:
        parent, length = np.array([-1, 0]), np.array([0.0, tree.length[:2].sum()])
    else:
        number = np.where(
            tree.row < 0, tips + np.cumsum(tree.row < 0) - 1, (tree.row - first) % tips
        )
        parent, length = np.full(len(tree), -1), np.zeros(len(tree))
        parent[number[:-1]], length[number[:-1]] = number[tree.parent[:-1]], tree.length[:-1]
        node, below, edge = 0, -1, 0.0
        while node >= 0:  # Turns the path from the first tip to the root around.
            above, next_edge = int(parent[node]), float(length[node])
            parent[node], length[node] = below, edge
            node, below, edge = above, node, next_edge
    children = np.full(2 * len(parent), -1)
    for node, above in enumerate(parent[1:].tolist(), 1):
        children[2 * above + (children[2 * above] >= 0)] = node
    return State(parent, children, length, np.zeros(len(parent), np.int64))
