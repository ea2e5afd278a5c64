"""A time-reversible substitution model with every parameter known."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.core.alphabet import Alphabet
from budwood.likelihood.matrices import Matrix, find_matrix

MIN_FREQUENCY = 1e-6  # A state that the reference lacks may still occur in a query.


def _braces(values: Iterable[float]) -> str:
    return "{" + "/".join(repr(float(value)) for value in values) + "}"


@dataclass(frozen=True)
class Gamma:
    """Equally likely categories of a gamma distribution (Yang 1994)."""

    count: int = 4
    shape: float = 1.0
    median: bool = False

    def categories(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return rates and weights, each up to a factor."""
        from budwood.likelihood.incomplete_gamma import gamma_quantiles  # It needs Numba.

        if self.median:
            rates = gamma_quantiles(float(self.shape), (np.arange(self.count) + 0.5) / self.count)[
                0
            ]
        else:
            below = gamma_quantiles(float(self.shape), np.arange(1, self.count) / self.count)[1]
            rates = np.diff(np.concatenate([[0.0], below, [1.0]]))
        return rates, np.ones(self.count)

    def __str__(self) -> str:
        return f"+G{self.count}{'a' if self.median else 'm'}{_braces([self.shape])}"


@dataclass(frozen=True)
class FreeRates:
    """Categories with any rates and weights."""

    rates: tuple[float, ...]
    weights: tuple[float, ...]

    def categories(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array(self.rates), np.array(self.weights)

    def __str__(self) -> str:
        return f"+R{len(self.rates)}{_braces(self.rates)}{_braces(self.weights)}"


@dataclass(frozen=True)
class Model:
    """The fields are the terms of a RAxML-NG string, which `str` gives without loss.

    The properties are normalised, so that an edge's length is its substitutions per column.
    """

    name: str
    exchange: tuple[float, ...] = ()  # The matrix's distinct rates; empty for its own.
    composition: tuple[float, ...] = ()  # State frequencies; empty for the matrix's own.
    invariant: float = 0.0
    variation: Gamma | FreeRates | None = None
    scale: float = 1.0  # Multiplies every length.

    def __str__(self) -> str:
        return "".join(
            [
                self.name,
                _braces(self.exchange) if self.exchange else "",
                f"+FU{_braces(self.composition)}" if self.composition else "",
                f"+IU{_braces([self.invariant])}" if self.invariant else "",
                str(self.variation or ""),
                f"+BU{_braces([self.scale])}" if self.scale != 1 else "",
            ]
        )

    @property
    def matrix(self) -> Matrix:
        matrix = find_matrix(self.name)
        assert matrix is not None
        return matrix

    @property
    def alphabet(self) -> Alphabet:
        return self.matrix.alphabet

    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        given = np.array(self.composition) if self.composition else self.matrix.frequencies
        if given is None:
            given = np.ones(self.alphabet.size)
        floored = np.maximum(given / given.sum(), MIN_FREQUENCY)
        return floored / floored.sum()

    @property
    def rates(self) -> NDArray[np.float64]:
        """Each category's rate; the first is 0 if some columns are invariant."""
        return self._categories[0]

    @property
    def weights(self) -> NDArray[np.float64]:
        return self._categories[1]

    @cached_property
    def _categories(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        rates, weights = self.variation.categories() if self.variation else (np.ones(1), np.ones(1))
        weights = weights / weights.sum() * (1 - self.invariant)
        if self.invariant:
            rates, weights = np.append(0.0, rates), np.append(self.invariant, weights)
        return rates * self.scale / (rates @ weights), weights

    @cached_property
    def generator(self) -> NDArray[np.float64]:
        """The rate matrix Q, with one substitution per unit of length."""
        matrix, size = self.matrix, self.alphabet.size
        upper = np.zeros((size, size))
        upper[np.triu_indices(size, 1)] = (
            np.array(self.exchange)[matrix.groups] if self.exchange else matrix.exchange
        )
        flow = (upper + upper.T) * self.frequencies
        leaving = flow.sum(axis=1)
        return (flow - np.diag(leaving)) / (leaving @ self.frequencies)

    @cached_property
    def eigen(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return (values, right, left), where Q = right @ diag(values) @ left."""
        root = np.sqrt(self.frequencies)
        values, vectors = np.linalg.eigh(self.generator * root[:, None] / root)
        values[-1] = 0.0
        return np.minimum(values, 0.0), vectors / root[:, None], vectors.T * root

    def transitions(self, lengths: ArrayLike) -> NDArray[np.float64]:
        """Return P[..., from, to] for lengths that are already multiplied by their rate."""
        values, right, left = self.eigen
        size = len(values)
        spans = np.asarray(lengths, np.float64)
        projections = (right.T[:, :, None] * left[:, None, :]).reshape(size, -1)
        # expm1 keeps the small chances of change on a short edge exact.
        chances = np.expm1(spans.reshape(-1, 1) * values) @ projections
        chances[:, :: size + 1] += 1.0
        return np.maximum(chances, 0.0, out=chances).reshape(*spans.shape, size, size)
