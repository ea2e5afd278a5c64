"""Every shortest tree, by branch and bound (Hendy and Penny 1982), where that can finish."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from budwood.core.alphabet import Alphabet
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.inference import fitch
from budwood.inference.fitch import Integers
from budwood.inference.packing import WORDS, Codes
from budwood.inference.parsimony import deciding_sites, parsimony_score
from budwood.inference.parsimony_search import Builder, Rows, measured_tree, search_parsimony

MAX_TREES = 10_000
MAX_TIPS = 100
_BATCH = 4096
_PROBES = 300

# Vectors of edges tried: about a second, and about ten minutes.
_QUICK_WORK = 2e8
_MAX_WORK = 1.2e11
_OVERHEAD = 8  # Of an edge, in vectors.


class ShortestTrees(NamedTuple):
    trees: list[Tree]  # Unrooted and binary.
    score: int
    exact: bool  # No tree is shorter.
    complete: bool  # No other tree is as short.


def infer_parsimony(
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
    *,
    exact: bool | None = None,
    seed: int = 0,
    stage: Callable[[str], None] = lambda _: None,
) -> ShortestTrees:
    """By default the search is exact if that is quick; otherwise it gives one tree."""
    if exact and len(names) > MAX_TIPS:
        raise _refusal(len(names), f"it takes at most {MAX_TIPS}")
    tree, rows = search_parsimony(names, alignment, alphabet, seed=seed, stage=stage)
    score = parsimony_score(tree, alignment[rows], alphabet)
    searched = ShortestTrees([tree], score, len(names) < 4, len(names) < 4)
    if exact is False or not 4 <= len(names) <= (MAX_TIPS if exact else 30):
        return searched
    stage("Branch and bound")
    deciding = alignment.compress(deciding_sites(alignment, alphabet), axis=1)
    bound = parsimony_score(tree, deciding[rows], alphabet)
    search = _BranchAndBound(deciding, alphabet, _farthest_first(deciding, alphabet))
    allowed = _MAX_WORK if exact else _QUICK_WORK
    # Ties are left out of the estimate, since only so many of them are followed.
    trees, work = search.estimate(bound - 1, np.random.default_rng(seed))
    found = search.run(bound, 3 * allowed) if work <= allowed else None
    if found is None:
        if exact:
            reason = f"it would try about {trees:.0e} trees" if work > allowed else "too many tie"
            raise _refusal(len(names), reason)
        return searched
    cost, recipes = found
    shortest = [
        measured_tree(search.parents(recipe), search.order, names, alignment, alphabet)[0]
        for recipe in recipes[:MAX_TREES]
    ]
    return ShortestTrees(shortest, score - bound + cost, True, len(recipes) <= MAX_TREES)


def _refusal(count: int, reason: str) -> InputError:
    return InputError(
        f"an exact parsimony search of these {count:,} sequences could not finish: {reason}; "
        "use the default search, or fewer sequences"
    )


def _farthest_first(alignment: Codes, alphabet: Alphabet) -> Rows:
    """Order the rows so that cost grows early, which cuts the search near its root."""
    known = alignment < alphabet.size
    apart = np.array(
        [((alignment != row) & known & (row < alphabet.size)).sum(axis=1) for row in alignment]
    )
    order = [int(apart.max(axis=1).argmax())]
    while len(order) < len(alignment):
        nearest = apart[order].min(axis=0)
        nearest[order] = -1
        order.append(int(nearest.argmax()))
    return np.array(order)


class _BranchAndBound:
    """Trees are recipes (see `fitch.extend`), and grow a batch at a time."""

    def __init__(self, alignment: Codes, alphabet: Alphabet, order: Rows) -> None:
        self.order, self._builder = order, Builder(alignment, alphabet, order)
        self._rings, self._tips = self._builder.rings, len(order)
        self._built = np.full(self._tips, -1, np.int32)
        self._edge_work = _OVERHEAD + self._rings.sets.shape[1] // WORDS
        codes = self._builder.codes
        allowed = alphabet.allowed[codes] > 0
        seen = np.logical_or.accumulate(allowed, axis=0)
        # A row that shares no state with those before it costs a change wherever it goes.
        novel = np.append(0, (~(allowed[1:] & seen[:-1]).any(axis=2)).sum(axis=1))
        self._still_to_come = np.append(np.cumsum(novel[::-1])[::-1], 0)
        self._start = self._built[None].copy(), novel[1:2].astype(np.int32)

    def _grow(
        self, recipes: Integers, costs: Integers, level: int, bound: int
    ) -> tuple[Integers, Integers]:
        """Add the next tip in every way that could end within the bound."""
        room = (bound - self._still_to_come[level + 1] - costs).astype(np.int32)
        added = np.full((len(recipes), self._tips + 3 * (level - 2)), -1, np.int32)
        fitch.extend(self._rings, self._built, recipes, level, room, added)
        rows, halves = np.divmod(np.flatnonzero(added >= 0), added.shape[1])
        grown = recipes[rows]
        grown[:, level] = halves
        return grown, costs[rows] + added[rows, halves]

    def estimate(self, bound: int, rng: np.random.Generator) -> tuple[float, float]:
        """Return the trees that a run would try, and its work, from a sample at each level."""
        (recipes, costs), weight, trees = self._start, 1.0, 0.0
        for level in range(2, self._tips):
            trees += weight * len(recipes) * (2 * level - 3)
            recipes, costs = self._grow(recipes, costs, level, bound)
            if len(recipes) > _PROBES:
                # Cheap trees have the most descendants, so every cost must be in the sample.
                step = len(recipes) / _PROBES
                ranks = ((np.arange(_PROBES) + rng.random()) * step).astype(np.int64)
                kept = np.sort(np.argsort(costs, kind="stable")[ranks])
                recipes, costs, weight = recipes[kept], costs[kept], weight * step
        return trees, trees * self._edge_work

    def run(self, bound: int, work: float) -> tuple[int, Integers] | None:
        """Return the least cost and its recipes, or None if that takes more than `work`."""
        pending, found = [(*self._start, 2)], self._start[0][:0]
        while pending:
            recipes, costs, level = pending.pop()
            work -= len(recipes) * (2 * level - 3) * self._edge_work
            if work < 0:
                return None
            recipes, costs = self._grow(recipes, costs, level, bound - (len(found) > MAX_TREES))
            if level + 1 < self._tips:
                for at in range(0, len(recipes), _BATCH):
                    pending.append((recipes[at : at + _BATCH], costs[at : at + _BATCH], level + 1))
            elif len(recipes):
                if costs.min() < bound:
                    bound, found = int(costs.min()), found[:0]
                found = np.concatenate([found, recipes[costs == bound]])
        return bound, found

    def parents(self, recipe: Integers) -> Integers:
        unused = np.empty((1, 0), np.int32)
        fitch.extend(self._rings, self._built, recipe[None], self._tips, unused[0], unused)
        return self._builder.snapshot()[1]
