"""What placement keeps of a reference: state posteriors at points along the tree, and their costs.

On a large tree a column's rate is nearly certain, and one posterior serves for all rates. On a
small one it is not, and a "state" here is a pair of a rate and a letter.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.alphabet import GAP, N_CODES
from budwood.core.simd import LANES
from budwood.core.tree import Tree
from budwood.core.workers import run_all
from budwood.likelihood.model import Model
from budwood.likelihood.partitions import (
    AnyModel,
    PartitionPosteriors,
    by_partition,
    stacked_rates,
    stacked_transitions,
)
from budwood.placement.costs import CostGatherer, Costs
from budwood.placement.segments import Segments, cut_tree
from budwood.placement.states import StateGatherer, States

_SMALL_TREE = 100  # Tips.
_SPARSE = 0.1  # Few queries have a letter in a column where only this share of the tips has one.
# One lane for each pendant length: as good as zero, then doubling.
PENDANTS = np.append(1e-6, 2.5e-4 * 2.0 ** np.arange(LANES - 1))


class Placer(NamedTuple):
    segments: Segments
    first_edge: NDArray[np.int32]  # The edges below edge i are `first_edge[i]` to `i - 1`.
    column: NDArray[np.int32]  # Alignment column -> column of these tables; -1 if all gaps.
    states: States
    costs: Costs
    partition: NDArray[np.int32]  # By column.
    rate_posterior: NDArray[np.float32]  # (column, rate)
    transitions: NDArray[np.float32]  # (partition, query code, rate, state, pendant)
    log_frequency: NDArray[np.float64]  # By query code, for columns that are all gaps.
    log_likelihood: float  # Of the reference alone.


def build_placer(
    tree: Tree, alignment: NDArray[np.uint8], model: AnyModel, threads: int = 1
) -> Placer:
    used = np.flatnonzero(alignment.min(axis=0) < GAP)
    column = np.full(alignment.shape[1], -1, np.int32)
    column[used] = np.arange(len(used))
    if len(used) < len(column):
        alignment = alignment.take(used, axis=1)
    models, partition = by_partition(model, len(column))
    partition = np.pad(partition[used], (0, -len(used) % LANES), "edge")
    size, width, rate_count = model.alphabet.size, len(partition), stacked_rates(models).shape[1]
    usual_pendant = float(np.clip(tree.length[tree.tips].mean(), 0.02, 0.5))
    points, segments = cut_tree(tree, usual_pendant, len(used) * size)

    rates_apart = len(tree.tips) <= _SMALL_TREE
    # (rate, group): whether the rate draws on that group of states.
    draws = np.eye(rate_count) if rates_apart else np.ones((rate_count, 1))
    usual = np.einsum("rg,prsq->prgsq", draws, stacked_transitions(models, usual_pendant))
    states = StateGatherer(segments, draws.shape[1] * size // 4, width)
    costs = CostGatherer(segments, size, width)
    rate_posterior, column_likelihood = np.zeros((width, rate_count), np.float32), np.zeros(width)
    first_tips = np.searchsorted(points.tips, segments.block_starts)

    def fill(posteriors: PartitionPosteriors, first: int) -> None:
        own = slice(first, first + LANES)
        next_slab = posteriors.slab_by_rate if rates_apart else posteriors.slab
        column_likelihood[own], rates, slab = next_slab(first)
        rate_posterior[own] = rates.T
        reach = np.einsum("crgsq,rc->qgsc", usual[partition[own]], rates)
        states.add(first, slab, _far_from_letters(alignment[:, own], first_tips))
        costs.add(first, slab, reach.astype(np.float32, order="C").reshape(size, -1, LANES))

    # Nothing else holds the posteriors, so their buffers make room for the finished tables.
    slabs = range(0, width, LANES)
    run_all(
        partial(fill, PartitionPosteriors(points, alignment, models, partition)), slabs, threads
    )
    return Placer(
        segments,
        tree.tips[tree.tip_span[0]],
        column,
        states.finish(),
        costs.finish(),
        partition,
        rate_posterior,
        _transitions(models, draws),
        np.log((model.alphabet.allowed @ model.frequencies).clip(1e-12)),
        float(column_likelihood[: len(used)].sum()),
    )


def column_rates(placer: Placer, model: AnyModel) -> NDArray[np.float32]:
    """Return each alignment column's posterior mean rate; 1 if it is all gaps."""
    rates = stacked_rates(by_partition(model, len(placer.column))[0])[placer.partition]
    means = np.append((placer.rate_posterior * rates).sum(axis=1), 1)
    return means[placer.column].astype(np.float32)


def _far_from_letters(codes: NDArray[np.uint8], first_tips: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return (block, 16): a sparse column in which the block's tips all have gaps.

    The posteriors there drift a little from point to point, and would fill the tables.
    """
    before = np.zeros((len(codes) + 1, LANES), np.int32)
    np.cumsum(codes < GAP, axis=0, out=before[1:, : codes.shape[1]])
    sparse = (before[-1] < _SPARSE * len(codes)) & (len(codes) > _SMALL_TREE)
    return sparse & (np.diff(before[first_tips], axis=0) == 0)


def _transitions(models: Sequence[Model], draws: NDArray[np.float64]) -> NDArray[np.float32]:
    alphabet, by_state = models[0].alphabet, stacked_transitions(models, PENDANTS)
    shape = len(models), N_CODES, len(draws), draws.shape[1] * alphabet.size, LANES
    by_code = np.einsum("prlsq,cq->pcrsl", by_state, alphabet.allowed).clip(1e-12)
    transitions = simd.aligned_zeros(shape, np.float32)
    transitions[:] = np.einsum("rg,pcrsl->pcrgsl", draws, by_code).reshape(shape)
    return transitions
