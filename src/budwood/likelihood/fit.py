"""Fit what a model's specification leaves open, and the tree's lengths, on a fixed topology."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, N_CODES, UNKNOWN, Alphabet
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.likelihood.ascent import Point, ascend
from budwood.likelihood.derivatives import Doubles, differentiate
from budwood.likelihood.model import Model
from budwood.likelihood.parameters import Parameters
from budwood.likelihood.patterns import Patterns, find_patterns, row_blocks
from budwood.likelihood.pruning import Pruner, column_log_likelihoods, state_bits
from budwood.likelihood.spec import ModelSpec, Part, parse_model

LENGTH_RANGE = (1e-6, 10.0)
_TOLERANCE = 1e-5
_DIGITS = 6
_SAMPLED_PAIRS = 2000

Codes = NDArray[np.uint8]


def fit(
    tree: Tree, alignment: Codes, alphabet: Alphabet, spec: ModelSpec | None, *, threads: int = 1
) -> tuple[Tree, Model]:
    """Return the tree and a complete model; the default is GTR+G or LG+G.

    Given values stay as they are. So do the lengths, unless they are free or some are missing.
    """
    model, free = starting_model(alignment, alphabet, spec)
    if np.isnan(tree.length[:-1]).any() or not (tree.length[:-1] > 0).any():
        free |= Part.LENGTHS
    if not free:
        return tree, model
    patterns, distance = slowest_first(alignment)
    if Part.LENGTHS in free:
        tree = _starting_tree(tree, patterns, model, distance, threads)
    return refit(tree, patterns, model, free, threads=threads)[:2]


class Fitted(NamedTuple):
    tree: Tree
    model: Model
    log_likelihood: float


def refit(
    tree: Tree,
    patterns: Patterns,
    model: Model,
    free: Part,
    *,
    tolerance: float = _TOLERANCE,
    threads: int = 1,
) -> Fitted:
    """Climb from these lengths and values until steps gain under `tolerance` of the whole."""
    problem = Problem(tree, patterns, model, free, threads)
    top = ascend(problem.evaluate, problem.start, tolerance)
    return Fitted(*problem.result(top.position), top.value)


def starting_model(
    alignment: Codes, alphabet: Alphabet, spec: ModelSpec | None
) -> tuple[Model, Part]:
    """Count what is to be counted; return the model and the parts that are left to fit."""
    default = "GTR+G" if alphabet is DNA else "LG+G"
    spec = spec or parse_model(default)
    if spec.model.alphabet is not alphabet:
        raise InputError(
            f"the model {spec.model.name} is for {spec.model.alphabet.name} sequences, but the "
            f"alignment holds {alphabet.name} sequences; try {default}, or give no model"
        )
    model, free = spec.model, spec.free
    if Part.FREQUENCIES in spec.counted | free:
        model = replace(model, composition=count_frequencies(alignment, alphabet))
    if Part.INVARIANT in spec.counted | free:
        share = count_invariant(alignment, alphabet)
        start = max(share / 2, 0.01)  # Some constant columns are merely slow.
        model = replace(model, invariant=start if Part.INVARIANT in free else share)
    return model, free


def count_frequencies(alignment: Codes, alphabet: Alphabet) -> tuple[float, ...]:
    """An ambiguous letter is shared among its states; gaps and unknowns do not count."""
    counts = np.zeros(N_CODES)
    for rows in row_blocks(alignment):
        counts += np.bincount(rows.ravel(), minlength=N_CODES)
    allowed = alphabet.allowed[:UNKNOWN]
    states = counts[:UNKNOWN] / allowed.sum(axis=1) @ allowed
    if not states.any():
        states += 1
    return tuple(round(share, _DIGITS) for share in (states / states.sum()).tolist())


def count_invariant(alignment: Codes, alphabet: Alphabet) -> float:
    """Return the share of columns that may be constant, at most 0.99."""
    constant = may_be_constant(alignment, alphabet)
    return min(round(np.count_nonzero(constant) / max(len(constant), 1), _DIGITS), 0.99)


def may_be_constant(alignment: Codes, alphabet: Alphabet) -> NDArray[np.bool_]:
    """Tell in which columns all rows may have one state."""
    common = np.full(alignment.shape[1], -1, np.int32)
    for rows in row_blocks(alignment):
        common &= np.bitwise_and.reduce(state_bits(alphabet)[rows], axis=0)
    return common != 0


def slowest_first(alignment: Codes) -> tuple[Patterns, float]:
    """Sort the distinct columns by how often neighbouring tips differ; return that too.

    Columns of one slab then share a rate, and the pass down the tree skips the other rates.
    """
    patterns = find_patterns(alignment)
    step = 1 + len(alignment) // _SAMPLED_PAIRS
    upper, lower = patterns.codes[:-1:step], patterns.codes[1::step]
    known = (upper < UNKNOWN) & (lower < UNKNOWN)
    pairs, changes = known.sum(axis=0), (known & (upper != lower)).sum(axis=0)
    order = np.argsort((changes + 0.5) / (pairs + 1), kind="stable")
    distance = (changes @ patterns.counts + 1) / (pairs @ patterns.counts + 2)
    return patterns.in_order(order), distance


def _starting_tree(
    tree: Tree, patterns: Patterns, model: Model, distance: float, threads: int
) -> Tree:
    """Start from the given lengths if they beat equal ones; they may be years, or absent."""
    shortest = np.clip(min(0.3 / max(patterns.counts.sum(), 1), distance / 3), *LENGTH_RANGE)
    equal = np.append(np.full(len(tree) - 1, max(distance / 3, shortest)), tree.length[-1])
    if np.isnan(tree.length[:-1]).all():
        return tree.with_lengths(equal)
    given = np.clip(np.where(np.isnan(tree.length), equal, tree.length), shortest, LENGTH_RANGE[1])
    given[-1] = tree.length[-1]
    return max(
        (tree.with_lengths(equal), tree.with_lengths(given)),
        key=lambda start: (
            column_log_likelihoods(start, patterns.codes, model, threads=threads) @ patterns.counts
        ),
    )


class Problem:
    """A position is the square roots of the free lengths, then the model's parameters.

    Changes on an edge are nearly Poisson, so the log-likelihood is nearly quadratic in the root.
    """

    def __init__(
        self, tree: Tree, patterns: Patterns, model: Model, free: Part, threads: int
    ) -> None:
        self._tree, self._threads = tree, threads
        self._edges = len(tree) - 1 if Part.LENGTHS in free else 0
        self._by_matrix = bool(free & (Part.EXCHANGE | Part.FREQUENCIES))
        self._parameters = Parameters(model, free)
        self._pruner, self._counts = Pruner(tree, patterns.codes, model), patterns.counts
        self.start = np.append(np.sqrt(tree.length[: self._edges]), self._parameters.start)

    def result(self, position: Doubles, digits: int = _DIGITS) -> tuple[Tree, Model]:
        roots, vector = np.split(position, [self._edges])
        lengths = np.append(roots**2, self._tree.length[self._edges :])
        return self._tree.with_lengths(lengths), self._parameters.model(vector, digits)

    def evaluate(self, position: Doubles) -> Point:
        tree, model = self.result(position, digits=17)
        self._pruner.update(tree.length, model)
        found = differentiate(
            self._pruner, self._counts, by_matrix=self._by_matrix, threads=self._threads
        )
        roots, vector = np.split(position, [self._edges])
        changes = self._pruner.lengths[:-1] ** 2 * found.information
        slope, curvature = self._parameters.slope_and_curvature(
            vector, found, changes.sum(), int(self._counts.sum())
        )
        curvature += np.eye(len(vector))
        # A column's likelihood is nearly linear in a length, so information is minus curvature.
        by_length, information = found.lengths[: self._edges], found.information[: self._edges]
        bend = np.maximum(4 * roots**2 * information - 2 * by_length, np.abs(by_length)) + 1.0

        def divide(values: Doubles) -> Doubles:
            first, second = np.split(values, [self._edges])
            return np.append(first / bend, np.linalg.solve(curvature, second))

        shortest, longest = np.sqrt(LENGTH_RANGE)
        return Point(
            position,
            found.log_likelihood,
            np.append(2 * roots * by_length, slope),
            divide,
            np.append(
                np.maximum(roots / 3, shortest), np.maximum(vector - 1, self._parameters.low)
            ),
            np.append(
                np.minimum(roots * 3, longest), np.minimum(vector + 1, self._parameters.high)
            ),
        )
