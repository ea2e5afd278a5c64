"""A model's sampled parameters as named numbers, and their means as a model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from budwood.likelihood.model import FreeRates, Gamma, Model
from budwood.likelihood.spec import Part


def named_values(models: Sequence[Model], free: Part) -> dict[str, np.ndarray]:
    """Rates of exchange add up to 1, and rate categories go from slow to fast."""
    first, columns = models[0], dict[str, np.ndarray]()
    if Part.EXCHANGE in free and first.matrix.groups is not None:
        pairs = ["".join(pair) for pair in combinations(first.alphabet.states, 2)]
        rates = np.array([model.exchange for model in models])
        leaders = np.unique(first.matrix.groups, return_index=True)[1]
        for pair, values in zip(leaders, rates.T / rates.sum(axis=1), strict=True):
            columns[f"rate_{pairs[pair]}"] = values
    if Part.FREQUENCIES in free:
        shares = np.array([model.composition for model in models]).T
        for state, values in zip(first.alphabet.states, shares, strict=True):
            columns[f"frequency_{state}"] = values
    if Part.INVARIANT in free:
        columns["invariant"] = np.array([model.invariant for model in models])
    variations = [model.variation for model in models] if Part.VARIATION in free else []
    if shapes := [it.shape for it in variations if isinstance(it, Gamma)]:
        columns["shape"] = np.array(shapes)
    if mixtures := [it for it in variations if isinstance(it, FreeRates)]:
        ordered = np.array([sorted(zip(it.rates, it.weights, strict=True)) for it in mixtures])
        for at in range(ordered.shape[1] if ordered.shape[1] > 1 else 0):
            columns[f"speed_{at + 1}"], columns[f"weight_{at + 1}"] = ordered[:, at].T
    return columns


def mean_model(models: Sequence[Model], free: Part) -> Model:
    columns, model = named_values(models, free), models[0]

    def means(prefix: str) -> tuple[float, ...]:
        found = (values.mean() for name, values in columns.items() if name.startswith(prefix))
        return tuple(float(f"{mean:.6g}") for mean in found)

    model = replace(
        model,
        exchange=means("rate_") or model.exchange,
        composition=means("frequency_") or model.composition,
        invariant=sum(means("invariant")) or model.invariant,
    )
    if isinstance(model.variation, Gamma) and "shape" in columns:
        return replace(model, variation=replace(model.variation, shape=means("shape")[0]))
    if "speed_1" in columns:
        return replace(model, variation=FreeRates(means("speed_"), means("weight_")))
    return model
