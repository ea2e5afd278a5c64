"""Random trees, and sequences that evolve on a tree by substitution, insertion and deletion."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP
from budwood.core.tree import Tree
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec, Part

_TYPICAL_DNA = Model("GTR", (1.2, 4.0, 0.8, 1.1, 5.0, 1.0), (0.3, 0.2, 0.22, 0.28))
_TYPICAL_INVARIANT = 0.2


class Indels(NamedTuple):
    rate: float  # Of insertions, and of deletions, for each substitution.
    mean_length: float  # Lengths are geometric.


class _Sequence(NamedTuple):
    columns: NDArray[np.int32]  # Numbered as they arose.
    categories: NDArray[np.uint8]
    states: NDArray[np.uint8]


_NOTHING = _Sequence(np.empty(0, np.int32), np.empty(0, np.uint8), np.empty(0, np.uint8))


def with_typical_values(spec: ModelSpec) -> Model:
    """Fill in what data would decide, so that `HKY+I` does not evolve as `JC`."""
    model, open_parts = spec.model, spec.free | spec.counted
    typical = _TYPICAL_DNA if model.alphabet is DNA else Model("LG")
    if Part.EXCHANGE in open_parts:
        groups = model.matrix.groups
        assert groups is not None
        sums = np.bincount(groups, typical.exchange or typical.matrix.exchange)
        model = replace(model, exchange=tuple((sums / np.bincount(groups)).round(6).tolist()))
    if Part.FREQUENCIES in open_parts:
        model = replace(model, composition=tuple(typical.frequencies.round(6).tolist()))
    return replace(model, invariant=_TYPICAL_INVARIANT) if Part.INVARIANT in open_parts else model


def yule_tree(tips: int, mean_length: float, rng: Generator, *, clock: bool = False) -> Tree:
    """Draw a rooted tree by pure birth. Without a clock, lengths are independent exponentials."""
    parent, age = np.full(2 * tips - 1, -1), np.zeros(2 * tips - 1)
    age[tips:] = np.cumsum(rng.exponential(2 * mean_length / np.arange(tips, 1, -1)))
    lineages = list(range(tips))
    for node in range(tips, 2 * tips - 1):
        for _ in range(2):
            pick = rng.integers(len(lineages))
            lineages[pick], lineages[-1] = lineages[-1], lineages[pick]
            parent[lineages.pop()] = node
        lineages.append(node)
    length = age[parent] - age if clock else rng.exponential(mean_length, len(parent))
    length[-1] = np.nan
    labels = [f"t{tip + 1}" for tip in range(tips)] + [""] * (tips - 1)
    return Tree.from_parents(parent, length, labels)[0]


def evolve(
    tree: Tree, model: Model, length: int, indels: Indels, rng: Generator
) -> NDArray[np.uint8]:
    """Return the true alignment of the tips, given the length of the root's sequence."""
    history = _History(model, indels, rng)
    living = {tree.root: history.arise(length, -1)}
    for node in range(len(tree) - 2, -1, -1):
        above = int(tree.parent[node])
        living[node] = history.descend(living[above], tree.length[node])
        if node == tree.children[tree.child_offsets[above]]:
            del living[above]
    tips = [living[tip] for tip in tree.tips.tolist()]
    order = history.order()
    seen = np.zeros(len(order), np.bool_)
    for tip in tips:
        seen[tip.columns] = True
    place = np.empty(len(order), np.int64)
    place[order] = np.cumsum(seen[order]) - 1
    rows = np.full((len(tips), np.count_nonzero(seen)), GAP, np.uint8)
    for row, tip in zip(rows, tips, strict=True):
        row[place[tip.columns]] = tip.states
    return rows


class _History:
    """Makes descendants, and keeps every column that ever arose in one order."""

    def __init__(self, model: Model, indels: Indels, rng: Generator) -> None:
        self._model, self._indels, self._rng = model, indels, rng
        self._next = {-1: -1}  # Each column's right neighbour, in a ring through -1.

    def arise(self, count: int, after: int) -> _Sequence:
        """Draw new columns from equilibrium, where later changes on their edge would leave them."""
        model, first = self._model, len(self._next) - 1
        columns = range(first, first + count)
        self._next.update(zip([after, *columns], [*columns, self._next[after]], strict=True))
        return _Sequence(
            np.array(columns, np.int32),
            self._rng.choice(len(model.weights), count, p=model.weights).astype(np.uint8),
            self._rng.choice(model.alphabet.size, count, p=model.frequencies).astype(np.uint8),
        )

    def order(self) -> list[int]:
        columns = [self._next[-1]]
        while columns[-1] != -1:
            columns.append(self._next[columns[-1]])
        return columns[:-1]

    def descend(self, sequence: _Sequence, time: float) -> _Sequence:
        sequence = self._substitute(sequence, time)
        return self._insert_and_delete(sequence, time) if self._indels.rate else sequence

    def _substitute(self, sequence: _Sequence, time: float) -> _Sequence:
        chances = self._model.transitions(self._model.rates * time)
        categories, states = sequence.categories, sequence.states.copy()
        draws = self._rng.random(len(states)) - np.einsum("cii->ci", chances)[categories, states]
        changed = np.flatnonzero(draws >= 0)
        np.einsum("cii->ci", chances)[:] = 0
        limits = chances.cumsum(axis=2)[categories[changed], states[changed], :-1]
        states[changed] = (draws[changed, None] >= limits).sum(axis=1)
        return sequence._replace(states=states)

    def _insert_and_delete(self, sequence: _Sequence, time: float) -> _Sequence:
        rng, (rate, mean_length) = self._rng, self._indels
        while True:
            # Deletions that begin left of the sequence reach into it, so its ends wear evenly.
            size = len(sequence.columns)
            gaps, starts = size + 1, size + mean_length - 1
            time -= rng.exponential(1 / (rate * self._model.scale * (gaps + starts)))
            if time < 0:
                return sequence
            where, count = rng.random() * (gaps + starts), int(rng.geometric(1 / mean_length))
            if where < gaps:
                at = int(where)
                new = self.arise(count, int(sequence.columns[at - 1]) if at else -1)
                sequence = _splice(sequence, at, at, new)
            else:
                at = max(int(where - gaps - (mean_length - 1)), 0)
                sequence = _splice(sequence, at, at + count, _NOTHING)


def _splice(sequence: _Sequence, start: int, stop: int, new: _Sequence) -> _Sequence:
    pairs: Iterable[tuple[Any, Any]] = zip(sequence, new, strict=True)
    return _Sequence._make(np.concatenate([old[:start], part, old[stop:]]) for old, part in pairs)
