"""What placement keeps of a reference: state posteriors at points along the tree.

Long edges are cut into segments, so that the posterior anywhere is close to a linear blend of
those at the two nearest points. Segment i runs from point i to its parent.

On a large tree a column's rate is nearly certain, and one posterior serves for all rates. On a
small one it is not, and a "state" here is a pair of a rate and a letter.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.alphabet import GAP
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import offsets_of, owners
from budwood.core.simd import LANES
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.likelihood.model import Model
from budwood.likelihood.posteriors import Posteriors

BLOCK = 64  # Segments that are screened together.
_SMALL_TREE = 100  # Tips.
_FEWEST_POINTS = 200  # A small tree can afford short segments.
COST_UNIT = 16  # Screening costs are in this fraction of a log unit.
# One lane for each pendant length: as good as zero, then doubling.
PENDANTS = np.append(1e-6, 2.5e-4 * 2.0 ** np.arange(LANES - 1))

# A probability is one byte on a softened logit scale, which is finest near 0 and near 1.
_NEAR_ZERO, _NEAR_ONE = 3e-4, 0.03
_LOWEST = float(np.log(_NEAR_ZERO / (1 + _NEAR_ONE)))
_STEP = float(np.log((1 + _NEAR_ZERO) / _NEAR_ONE) - _LOWEST) / 255
_ODDS = np.exp(_LOWEST + _STEP * np.arange(256))
PROBABILITY = np.abs((_ODDS * (1 + _NEAR_ONE) - _NEAR_ZERO) / (1 + _ODDS)).astype(np.float32)


class Segments(NamedTuple):
    """The tree of points, and where each segment lies on the reference tree."""

    parent: NDArray[np.int32]
    first: NDArray[np.int64]  # The segments of edge i are `first[i]:first[i + 1]`.
    edge: NDArray[np.int32]
    start: NDArray[np.float64]  # From the child end of the edge.
    length: NDArray[np.float64]


class Placer(NamedTuple):
    segments: Segments
    first_edge: NDArray[np.int32]  # The edges below edge i are `first_edge[i]` to `i - 1`.
    column: NDArray[np.int32]  # Alignment column -> column of these tables; -1 if all gaps.
    states: NDArray[np.uint32]  # (point, states / 4, column): four probability bytes a word.
    bounds: NDArray[np.uint8]  # (column, letter, block): the least cost in the block.
    cost_row: NDArray[np.int32]  # (block, column, letter): a row of `costs`.
    costs: NDArray[np.uint8]  # (row, segment): cost above the bound. Most use row 0, all zeros.
    rate_posterior: NDArray[np.float32]  # (column, rate)
    transitions: NDArray[np.float32]  # (query code, rate, state, pendant)
    log_frequency: NDArray[np.float64]  # By query code, for columns that are all gaps.
    log_likelihood: float  # Of the reference alone.


def build_placer(
    tree: Tree, alignment: NDArray[np.uint8], model: Model, threads: int = 1
) -> Placer:
    used = np.flatnonzero(alignment.min(axis=0) < GAP)
    column = np.full(alignment.shape[1], -1, np.int32)
    column[used] = np.arange(len(used))
    if len(used) < len(column):
        alignment = np.ascontiguousarray(alignment[:, used])
    usual_pendant = float(np.clip(tree.length[tree.tips].mean(), 0.02, 0.5))
    points, segments = _cut_long_edges(tree, usual_pendant, len(used) * model.alphabet.size)

    size, width, blocks = model.alphabet.size, _pad(len(used), LANES), -(-points.root // BLOCK)
    rates_apart = len(tree.tips) <= _SMALL_TREE
    # (rate, group): whether the rate draws on that group of states.
    draws = np.eye(len(model.rates)) if rates_apart else np.ones((len(model.rates), 1))
    state_count = draws.shape[1] * size
    states = simd.aligned_zeros((len(points), state_count // 4, width), np.uint32)
    bounds = simd.aligned_zeros((width, size, _pad(blocks, BLOCK)), np.uint8)
    cost_row = np.zeros((blocks, width, size), np.int32)
    # Memory that is never written to costs nothing.
    costs = simd.aligned_zeros((cost_row.size + 1, BLOCK), np.uint8)
    rate_posterior = np.zeros((width, len(model.rates)), np.float32)
    column_likelihood = np.zeros(width)
    posteriors = Posteriors(points, alignment, model)
    next_slab = posteriors.slab_by_rate if rates_apart else posteriors.slab
    usual = np.einsum("rg,rsq->rgsq", draws, model.transitions(model.rates * usual_pendant))

    def fill(first: int) -> NDArray[np.uint8]:
        column_likelihood[first : first + LANES], rates, slab = next_slab(first)
        rate_posterior[first : first + LANES] = rates.T
        mixed = np.einsum("rgsq,rc->qgsc", usual, rates).astype(np.float32, order="C")
        _fill_states(slab, first, states)
        return _list_costs(
            slab, mixed.reshape(size, -1, LANES), points.parent, first, bounds, cost_row
        )

    rows, slabs = 1, range(0, width, LANES)
    for first, listed in zip(slabs, ordered_map(fill, slabs, threads), strict=True):
        own = cost_row[:, first : first + LANES]
        own += (own > 0) * np.int32(rows - 1)
        costs[rows : rows + len(listed)] = listed
        rows += len(listed)
    allowed = model.alphabet.allowed
    by_state = model.transitions(np.outer(model.rates, PENDANTS))
    transitions = simd.aligned_zeros(
        (len(allowed), len(model.rates), state_count, LANES), np.float32
    )
    by_code = np.einsum("rpsq,cq->crsp", by_state, allowed).clip(1e-12)
    transitions[:] = np.einsum("rg,crsp->crgsp", draws, by_code).reshape(transitions.shape)
    return Placer(
        segments,
        tree.tips[tree.tip_span[0]],
        column,
        states,
        bounds,
        cost_row,
        costs[:rows],
        rate_posterior,
        transitions,
        np.log((allowed @ model.frequencies).clip(1e-12)),
        float(column_likelihood[: len(used)].sum()),
    )


def _pad(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _cut_long_edges(tree: Tree, usual_pendant: float, cells: int) -> tuple[Tree, Segments]:
    """Blending errs by the square of a segment's length, which matters less for distant queries."""
    length = np.append(tree.length[:-1], 0.0)
    spare_points = max(len(tree) // 2, 40_000_000 // cells)
    longest = min(1.5 * usual_pendant, 0.1, max(length.sum() / _FEWEST_POINTS, 0.02))
    longest = max(longest, length.sum() / spare_points)
    pieces = np.ceil(length / longest).clip(1, 32).astype(np.int64)
    first = offsets_of(pieces)
    edge = owners(first)
    parent = np.arange(1, len(edge) + 1, dtype=np.int32)
    parent[first[1:] - 1] = np.append(first[tree.parent[:-1]], -1)
    step = (length / pieces)[edge]
    points = Tree(parent, step, [""] * len(edge))
    start = step * (np.arange(len(edge)) - first[edge])
    return points, Segments(parent, first, edge.astype(np.int32), start, step)


@subkernel
def letter_chance(placer: Placer, point: int, column: int, letter: int) -> float:
    """Return the posterior of one letter at a point, in a column of the tables."""
    words = placer.bounds.shape[1] // 4
    groups, chance = placer.states.shape[1] // words, 0.0
    for group in range(groups):
        packed = placer.states[point, group * words + letter // 4, column]
        share = placer.rate_posterior[column, group] if groups > 1 else 1.0
        chance += share * PROBABILITY[packed >> 8 * (letter % 4) & 255]
    return min(chance, 1.0)


@kernel
def _fill_states(slab: NDArray[np.float32], first: int, states: NDArray[np.uint32]) -> None:
    for word in range(states.shape[0] * states.shape[1]):
        packed = simd.splat(np.int32(0), LANES)
        for byte in range(4):
            chance = simd.minimum(simd.load(slab, (4 * word + byte) * LANES, LANES), 1.0)
            logit = simd.log((chance + _NEAR_ZERO) / (1.0 + _NEAR_ONE - chance))
            packed |= simd.convert((logit - _LOWEST) * (1 / _STEP) + 0.5, np.int32) << 8 * byte
        simd.store(states, word * states.shape[2] + first, simd.reinterpret(packed, np.uint32))


@subkernel
def _point_cost(slab: NDArray[np.float32], mixed: NDArray[np.float32], point: int, to: int) -> Any:
    size = slab.shape[1]
    chance = simd.splat(np.float32(1e-30), LANES)
    for state in range(size):
        held = simd.load(slab, (point * size + state) * LANES, LANES)
        chance += held * simd.load(mixed, (to * size + state) * LANES, LANES)
    cost = simd.minimum(0.5 - COST_UNIT * simd.log(chance), 255.0)
    return simd.convert(simd.convert(cost, np.int32), np.uint8)


@kernel
def _list_costs(
    slab: NDArray[np.float32],
    mixed: NDArray[np.float32],
    parent: NDArray[np.int32],
    first: int,
    bounds: NDArray[np.uint8],
    cost_row: NDArray[np.int32],
) -> NDArray[np.uint8]:
    """Return a slab's rows of costs, which `cost_row` numbers from 1.

    A segment costs what the cheaper of its ends does: no point on it can do better.
    """
    points, size = len(slab), len(mixed)
    at_point = np.empty((points, size, LANES), np.uint8)
    for point in range(points):
        for state in range(size):
            simd.store(
                at_point, (point * size + state) * LANES, _point_cost(slab, mixed, point, state)
            )
    tile = np.empty((BLOCK, LANES), np.uint8)
    costs, rows = np.empty((len(cost_row) * size * LANES, BLOCK), np.uint8), 0
    for block in range(len(cost_row)):
        for state in range(size):
            least, most = simd.splat(np.uint8(255), LANES), simd.splat(np.uint8(0), LANES)
            for lane in range(BLOCK):
                # The last block is filled up with copies of the last segment.
                point = min(block * BLOCK + lane, points - 2)
                cost = simd.minimum(
                    simd.load(at_point, (point * size + state) * LANES, LANES),
                    simd.load(at_point, (parent[point] * size + state) * LANES, LANES),
                )
                simd.store(tile, lane * LANES, cost)
                least, most = simd.minimum(least, cost), simd.maximum(most, cost)
            for column in range(LANES):
                bound = least[column]
                bounds[first + column, state, block] = bound
                if most[column] > bound:
                    for lane in range(BLOCK):
                        costs[rows, lane] = tile[lane, column] - bound
                    rows += 1
                    cost_row[block, first + column, state] = rows
    return costs[:rows]
