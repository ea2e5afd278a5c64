"""A model's free parameters as one vector of logarithms."""

from dataclasses import replace

import numpy as np

from budwood.likelihood.derivatives import Derivatives, Doubles
from budwood.likelihood.model import FreeRates, Gamma, Model
from budwood.likelihood.spec import Part

_RATE_RANGE = (1e-2, 1e2)  # Only ratios matter, so they span 10,000-fold.
_SHARE_RANGE = (1e-4, 10.0)
_SHAPE_RANGE = (0.02, 100.0)
_ODDS_RANGE = (1e-6, 100.0)
_CATEGORY_RANGE = (1e-4, 1e3)
_STEP = 1e-5


class Parameters:
    """Maps vectors to models, and derivatives by a model's arrays to derivatives by the vector."""

    def __init__(self, model: Model, free: Part) -> None:
        self._model, self._free = model, free
        parts: list[tuple[Doubles | list[float], tuple[float, float]]] = []
        if Part.EXCHANGE in free:
            start = np.ones(model.matrix.parameter_count)
            start[model.matrix.groups] = model.matrix.exchange
            if model.exchange:
                start = model.exchange / np.sqrt(max(model.exchange) * min(model.exchange))
            parts.append((start, _RATE_RANGE))
        if Part.FREQUENCIES in free:
            parts.append((model.frequencies, _SHARE_RANGE))
        if Part.INVARIANT in free:
            parts.append(([model.invariant / (1 - model.invariant)], _ODDS_RANGE))
        if Part.VARIATION in free and isinstance(model.variation, Gamma):
            parts.append(([model.variation.shape], _SHAPE_RANGE))
        if Part.VARIATION in free and isinstance(model.variation, FreeRates):
            rates, weights = model.variation.categories()
            parts += [(rates, _CATEGORY_RANGE), (weights, _SHARE_RANGE)]
        table = [(value, *limits) for values, limits in parts for value in values]
        start, low, high = np.reshape(table, (-1, 3)).T
        self.start, self.low, self.high = np.log([np.clip(start, low, high), low, high])
        self._cuts = np.cumsum([len(values) for values, _ in parts])

    def model(self, vector: Doubles, digits: int = 17) -> Model:
        def rounded(values: Doubles) -> tuple[float, ...]:
            return tuple(float(f"{value:.{digits}g}") for value in values)

        model, parts = self._model, iter(np.split(np.exp(vector), self._cuts))
        if Part.EXCHANGE in self._free:
            rates, groups = next(parts), model.matrix.groups
            assert groups is not None
            model = replace(model, exchange=rounded(rates / rates[groups[-1]]))
        if Part.FREQUENCIES in self._free:
            shares = next(parts)
            model = replace(model, composition=rounded(shares / shares.sum()))
        if Part.INVARIANT in self._free:
            odds = next(parts)
            model = replace(model, invariant=rounded(odds / (1 + odds))[0])
        if Part.VARIATION in self._free and isinstance(model.variation, Gamma):
            shape = rounded(next(parts))[0]
            model = replace(model, variation=replace(model.variation, shape=shape))
        if Part.VARIATION in self._free and isinstance(model.variation, FreeRates):
            rates, weights = next(parts), next(parts)
            weights /= weights.sum()
            variation = FreeRates(rounded(rates / (rates @ weights)), rounded(weights))
            model = replace(model, variation=variation)
        return model

    def slope_and_curvature(
        self, vector: Doubles, found: Derivatives, changes: float, columns: int
    ) -> tuple[Doubles, Doubles]:
        """Return the gradient, and the information if `changes` substitutions had been seen."""
        model = self.model(vector)
        here = _flatten(model)
        jacobian = np.empty((len(vector), len(here)))
        for row, step in zip(jacobian, _STEP * np.eye(len(vector)), strict=True):
            row[:] = (_flatten(self.model(vector + step)) - here) / _STEP
        slopes = [found.generator.ravel(), found.frequencies, found.rates, found.weights]
        counts = [
            changes * np.maximum(model.frequencies[:, None] * model.generator, 0).ravel(),
            columns * model.frequencies,
            changes * model.rates * model.weights / model.scale,
            columns * model.weights,
        ]
        relative = jacobian / np.maximum(np.abs(here), 1e-100)
        return jacobian @ np.concatenate(slopes), relative * np.concatenate(counts) @ relative.T


def _flatten(model: Model) -> Doubles:
    return np.concatenate([model.generator.ravel(), model.frequencies, model.rates, model.weights])
