"""A model for each set of columns, on one tree. A plain model is a partition of one."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.errors import InputError
from budwood.core.simd import LANES, aligned_zeros
from budwood.core.tree import Tree
from budwood.formats.partitions import Span, format_partition
from budwood.likelihood.kernels import Floats
from budwood.likelihood.model import Model
from budwood.likelihood.posteriors import Posteriors

_KEPT_PRUNERS = 4  # Three codon positions, and the next gene.

Slab = tuple[NDArray[np.float64], Floats, Floats]


class Partition(NamedTuple):
    name: str
    spans: tuple[Span, ...]
    model: Model  # Its `scale` is the partition's speed.


@dataclass(frozen=True)
class Partitioned:
    partitions: tuple[Partition, ...]

    def __str__(self) -> str:
        return "\n".join(
            format_partition(name, str(model), spans) for name, spans, model in self.partitions
        )

    @property
    def alphabet(self) -> Alphabet:
        return self.partitions[0].model.alphabet

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """What a sequence of no relation is measured against."""
        return np.mean([each.model.frequencies for each in self.partitions], axis=0)


AnyModel = Model | Partitioned


def by_partition(model: AnyModel, width: int) -> tuple[tuple[Model, ...], NDArray[np.int32]]:
    """Return the models, and for each column the number of its own."""
    if isinstance(model, Model):
        return (model,), np.zeros(width, np.int32)
    names, spans, models = zip(*model.partitions, strict=True)
    return models, assign_columns(names, spans, width)


def format_best_model(model: AnyModel, width: int) -> str:
    """Return RAxML-NG's bestModel file."""
    is_plain = isinstance(model, Model)
    return f"{format_partition('noname', str(model), [Span(1, width)]) if is_plain else model}\n"


def assign_columns(
    names: Sequence[str], spans: Sequence[Sequence[Span]], width: int
) -> NDArray[np.int32]:
    """Refuse partitions that do not hold every column exactly once."""
    owner = np.full(width, -1, np.int32)
    for number, (name, own) in enumerate(zip(names, spans, strict=True)):
        for span in own:
            if (span.last or span.first) > width:
                raise InputError(
                    f"partition {name!r} has the columns {span}, but the alignment has {width:,}"
                )
            columns = np.arange(span.first - 1, span.last or width, span.step)
            if len(taken := columns[~np.isin(owner[columns], (-1, number))]):
                other = names[owner[taken[0]]]
                raise InputError(f"column {taken[0] + 1} is in partitions {other!r} and {name!r}")
            owner[columns] = number
    if len(left := np.flatnonzero(owner < 0)):
        raise InputError(
            f"{len(left):,} of the alignment's {width:,} columns are in no partition; "
            f"the first is {left[0] + 1}"
        )
    return owner


def stacked_rates(models: Sequence[Model]) -> NDArray[np.float64]:
    """Return (partition, rate); a model with fewer rates than others repeats its last."""
    most = max(len(model.rates) for model in models)
    return np.array([np.pad(each.rates, (0, most - len(each.rates)), "edge") for each in models])


def stacked_transitions(models: Sequence[Model], lengths: ArrayLike) -> NDArray[np.float64]:
    """Return P[partition, rate, ..., from, to], where the dots are the shape of `lengths`."""
    pairs = zip(models, stacked_rates(models), strict=True)
    return np.array([each.transitions(np.multiply.outer(rates, lengths)) for each, rates in pairs])


class PartitionPosteriors:
    """`Posteriors`, with each column under its own model and the rates of `stacked_rates`."""

    def __init__(
        self,
        tree: Tree,
        alignment: NDArray[np.uint8],
        models: Sequence[Model],
        partition: NDArray[np.int32],
    ) -> None:
        self._partition = np.pad(partition, (0, LANES), "edge")
        self._rates, self._size = stacked_rates(models).shape[1], models[0].alphabet.size
        self._nodes, self._is_plain, self._lock = len(tree), len(models) == 1, threading.Lock()
        # Each holds a matrix for every edge, too much to keep for many genes.
        self._under = lru_cache(_KEPT_PRUNERS)(lambda at: Posteriors(tree, alignment, models[at]))

    def slab(self, first_column: int) -> Slab:
        return self._blend(Posteriors.slab, first_column, self._size)

    def slab_by_rate(self, first_column: int) -> Slab:
        return self._blend(Posteriors.slab_by_rate, first_column, self._rates * self._size)

    def _posteriors(self, number: int) -> Posteriors:
        with self._lock:
            return self._under(number)

    def _blend(self, compute: Callable[[Posteriors, int], Slab], first: int, states: int) -> Slab:
        if self._is_plain:
            return compute(self._posteriors(0), first)
        logs, shares = np.zeros(LANES), np.zeros((self._rates, LANES), np.float32)
        blended = aligned_zeros((self._nodes, states, LANES), np.float32)
        lanes = self._partition[first : first + LANES]
        for number in np.unique(lanes).tolist():
            own_logs, own_shares, own = compute(self._posteriors(number), first)
            np.copyto(logs, own_logs, where=lanes == number)
            np.copyto(shares[: len(own_shares)], own_shares, where=lanes == number)
            np.copyto(blended[:, : own.shape[1]], own, where=lanes == number)
        return logs, shares, blended
