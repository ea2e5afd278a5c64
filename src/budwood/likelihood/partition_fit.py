"""Fit partitions together: shared branch lengths, and for each its own values and speed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from budwood.core.alphabet import Alphabet
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.formats.files import naming
from budwood.likelihood.ascent import Point, ascend
from budwood.likelihood.derivatives import Doubles
from budwood.likelihood.fit import LENGTH_RANGE, Codes, Problem, fit, slowest_first, starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.parameters import Parameters
from budwood.likelihood.partition_spec import AnySpec, PartitionSpec
from budwood.likelihood.partitions import AnyModel, Partition, Partitioned, assign_columns
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.spec import Part

_TOLERANCE = 2e-6
_LOG_SPEEDS = np.log([1e-3, 1e3])


class _Share(NamedTuple):
    """One partition's part in the fit. `Part.LENGTHS` in `free` frees its speed."""

    patterns: Patterns
    model: Model
    free: Part


def fit_any(
    tree: Tree, alignment: Codes, alphabet: Alphabet, spec: AnySpec | None, *, threads: int = 1
) -> tuple[Tree, AnyModel]:
    """Do as `fit` does. Partitions keep the tree's lengths if any of them comes with values."""
    if not isinstance(spec, PartitionSpec):
        return fit(tree, alignment, alphabet, spec, threads=threads)
    names, spans, _, _ = zip(*spec.entries, strict=True)
    owner = assign_columns(names, spans, alignment.shape[1])
    weights = np.bincount(owner) / len(owner)
    lengths = np.array([entry.tree_length for entry in spec.entries])
    speeds = lengths / (lengths @ weights) if lengths.all() else np.ones(len(lengths))
    shares, overall = [], slowest_first(alignment)[1]
    for number, (name, own) in enumerate(zip(names, spec.specs, strict=True)):
        columns = alignment.compress(owner == number, axis=1)
        with naming(f"partition {name!r}"):
            model, free = starting_model(columns, alphabet, own)
        patterns, distance = slowest_first(columns)
        free = free if len(patterns.counts) else Part.NONE
        if Part.LENGTHS in free:  # From far off, a large tree's columns settle in wrong categories.
            speeds[number] = distance / overall
        shares.append(_Share(patterns, _faster(model, speeds[number]), free))

    edges = tree.length[:-1]
    has_values = any(own and Part.LENGTHS not in own.free for own in spec.specs)
    has_lengths = bool((edges > 0).any() and not np.isnan(edges).any())
    frees_lengths = spec.frees_lengths or not (has_values and has_lengths)
    models = [share.model for share in shares]
    if frees_lengths:
        tree = fit(tree, alignment, alphabet, None, threads=threads)[0]
    if frees_lengths or any(share.free for share in shares):
        problem = _Joint(tree, shares, frees_lengths, threads)
        tree, models = problem.result(ascend(problem.evaluate, problem.start, _TOLERANCE).position)
    if not has_values:  # Only products of speed and length matter, so make the mean speed 1.
        mean = float(weights @ [model.scale for model in models])
        tree, models = tree.with_lengths(tree.length * mean), [_faster(m, 1 / mean) for m in models]
    return tree, Partitioned(tuple(map(Partition, names, spans, models)))


def _faster(model: Model, factor: float) -> Model:
    return model if factor == 1 else replace(model, scale=float(f"{model.scale * factor:.6g}"))


class _Joint:
    """A position is the lengths' square roots, then each partition's log speed and parameters.

    Each partition is a `Problem` on the lengths times its speed; the chain rule does the rest.
    """

    def __init__(self, tree: Tree, shares: list[_Share], frees_lengths: bool, threads: int) -> None:
        self._tree, self._shares, self._threads = tree, shares, threads
        self._frees_lengths = frees_lengths
        self._parameters = [Parameters(share.model, share.free) for share in shares]
        roots = np.sqrt(tree.length[:-1].clip(0))
        pieces = [roots, *(np.append(0.0, each.start) for each in self._parameters)]
        self._cuts = np.cumsum([len(piece) for piece in pieces])[:-1]
        self.start = np.concatenate(pieces)

    def result(self, position: Doubles) -> tuple[Tree, list[Model]]:
        roots, *vectors = np.split(position, self._cuts)
        lengths = np.append(roots**2, self._tree.length[-1])
        return self._tree.with_lengths(lengths) if self._frees_lengths else self._tree, [
            _faster(parameters.model(vector[1:], 6), np.exp(vector[0]))
            for parameters, vector in zip(self._parameters, vectors, strict=True)
        ]

    def evaluate(self, position: Doubles) -> Point:
        roots, *vectors = np.split(position, self._cuts)
        edges, pairs = len(roots), list(zip(self._shares, vectors, strict=True))
        points = list(ordered_map(lambda pair: self._alone(roots, *pair), pairs, self._threads))
        slope, bend = np.zeros(edges), np.zeros(edges)
        slopes, speed_bends, lows, highs = [], [], [], []
        for point, (share, vector) in zip(points, pairs, strict=True):
            own_roots, own_slope = point.position[:edges], point.slope[:edges]
            own_bend = 1 / point.divide(np.ones(len(point.position)))[:edges]
            slope += own_slope * np.exp(vector[0] / 2)
            bend += own_bend * np.exp(vector[0])
            slopes.append(np.append((own_slope * own_roots).sum() / 2, point.slope[edges:]))
            speed_bends.append((own_bend * own_roots**2).sum() / 4 + 1)
            reach = 1.0 if Part.LENGTHS in share.free else 0.0
            lows.append(np.append(max(vector[0] - reach, _LOG_SPEEDS[0]), point.low[edges:]))
            highs.append(np.append(min(vector[0] + reach, _LOG_SPEEDS[1]), point.high[edges:]))

        def divide(values: Doubles) -> Doubles:
            first, *others = np.split(values, self._cuts)
            parts = [first / bend]
            for point, speed_bend, own in zip(points, speed_bends, others, strict=True):
                divided = point.divide(np.append(np.zeros(edges), own[1:]))
                parts.append(np.append(own[0] / speed_bend, divided[edges:]))
            return np.concatenate(parts)

        low = high = roots
        if self._frees_lengths:
            low, high = np.clip([roots / 3, roots * 3], *np.sqrt(LENGTH_RANGE))
        return Point(
            position,
            sum(point.value for point in points),
            np.concatenate([slope, *slopes]),
            divide,
            np.concatenate([low, *lows]),
            np.concatenate([high, *highs]),
        )

    def _alone(self, roots: Doubles, share: _Share, vector: Doubles) -> Point:
        """The problem is made anew each time: the buffers of many genes would not fit together."""
        problem = Problem(self._tree, share.patterns, share.model, share.free | Part.LENGTHS, 1)
        return problem.evaluate(np.append(roots * np.exp(vector[0] / 2), vector[1:]))
