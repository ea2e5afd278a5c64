"""Estimate profile HMMs from rows of an alignment.

A small subset says little about what it has not seen. Its estimates therefore lean on those of
the enclosing subset, and on how and where neighbouring tips differ throughout the reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, N_CODES
from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.core.simd import LANES, aligned_zeros
from budwood.ensemble.viterbi import BIT, CLOSE, EMIT, II, IM, IMPOSSIBLE, MI, MM, OPEN, Profiles

MAX_PAIRS = 2000  # Of neighbouring rows, from which the ways of change are learnt.
PARENT_WEIGHT = 2.0  # In sequences.
ERROR_RATE = 0.02  # Substitutions that any column may show.
DIVERGENCE = 0.5  # Of a query from its subset, relative to that between neighbouring tips.
MIN_OCCUPANCY = 0.0
PARENT_OCCUPANCY = 0.5
GAP_WEIGHT = 2.0  # Of the prior on transitions, in sequences.
GAP_FLOOR = 0.005
GAP_SCALE = 0.5
GAP_EXTEND = 0.5
MATCH, INSERT, DELETE = range(3)


class Survey(NamedTuple):
    """What the whole reference says about change."""

    spans: NDArray[np.int64]  # (row, 2): the columns from its first residue to past its last.
    distance: NDArray[np.float32]  # Of each row from its neighbours in the tree's order.
    background: NDArray[np.float32]
    exchange: NDArray[np.float32]  # (from, to): what a residue becomes when it changes.
    rate: NDArray[np.float32]  # Of substitution, by column; about 1 on average.
    indels: NDArray[np.float64]  # Expected before each column, per unit of distance.


class Composition(NamedTuple):
    """The columns of some rows."""

    frequencies: NDArray[np.float32]  # (state, column)
    occupancy: NDArray[np.float32]  # The share of residues, end gaps apart.


class Model(NamedTuple):
    scores: NDArray[np.int32]
    columns: NDArray[np.int32]
    length: int


def survey(alignment: NDArray[np.uint8], letters: int) -> Survey:
    rows, width = alignment.shape
    spans, distance = np.zeros((rows, 2), np.int64), np.zeros(rows + 1, np.float32)
    pairs, by_column = np.zeros((N_CODES, N_CODES)), np.zeros((3, width))
    _compare_neighbours(
        alignment, letters, 1 + rows // MAX_PAIRS, spans, distance, pairs, by_column
    )
    distance[0], distance[-1] = distance[1], distance[-2]
    distance = (distance[:-1] + distance[1:]) / 2 + np.float32(0.005)
    pairs = (pairs + pairs.T)[:letters, :letters]
    background = (pairs.sum(1) + 50) / (pairs.sum() + 50 * letters)
    changes = (pairs + 10 * letters * np.outer(background, background)) * (1 - np.eye(letters))
    compared, changed, indels = by_column
    mean = (changed.sum() + 1) / (compared.sum() + 10)
    return Survey(
        spans,
        distance,
        background.astype(np.float32),
        (changes / changes.sum(1, keepdims=True)).astype(np.float32),
        ((changed + 1) / (compared * mean + 1)).astype(np.float32),
        np.append(0, np.cumsum(indels)) / (compared.max() * mean + 1),
    )


@kernel
def _compare_neighbours(
    alignment: NDArray[np.uint8],
    letters: int,
    step: int,
    spans: NDArray[np.int64],
    distance: NDArray[np.float32],
    pairs: NDArray[np.float64],
    by_column: NDArray[np.float64],
) -> None:
    for row in range(len(alignment)):
        start, stop = 0, alignment.shape[1]
        while start < stop and alignment[row, start] == GAP:
            start += 1
        while start < stop and alignment[row, stop - 1] == GAP:
            stop -= 1
        spans[row, 0], spans[row, 1] = start, stop
        if row == 0:
            continue
        start, stop = max(start, spans[row - 1, 0]), min(stop, spans[row - 1, 1])
        above, below = alignment[row - 1, start:stop], alignment[row, start:stop]
        compared = changed = 0
        for column in range(len(above)):
            known = (above[column] < letters) & (below[column] < letters)
            compared += known
            changed += known & (above[column] != below[column])
        distance[row] = (changed + 0.1) / (compared + 1)
        if (row - 1) % step:
            continue
        was = 0
        for column in range(len(above)):
            a, b = above[column], below[column]
            if a != GAP or b != GAP:
                now = np.int64(a == GAP) - np.int64(b == GAP)
                by_column[2, start + column] += 0.5 * (now != was)  # Either end of an indel.
                was = now
                if a < letters and b < letters:
                    pairs[a, b] += 1
                    by_column[0, start + column] += 1
                    by_column[1, start + column] += a != b


def _weights(survey: Survey, rows: NDArray[np.int32]) -> NDArray[np.float32]:
    """Weigh rows by how far they lie from their neighbours, so that near copies count once."""
    return np.minimum(survey.distance[rows] / min(survey.distance[rows].mean(), 0.1), 1.5)


def compose(
    alignment: NDArray[np.uint8], survey: Survey, rows: NDArray[np.int32], prior: Composition | None
) -> Composition:
    letters = len(survey.background)
    counts = np.zeros((letters + 2, alignment.shape[1]), np.float32)
    _count_residues(alignment, survey.spans, rows, _weights(survey, rows), counts)
    residues, gaps = counts[:-1].sum(0), counts[-1]
    if prior is None:
        counts = counts[:letters] + 0.5 * survey.background[:, None]
        occupancy = residues / (residues + gaps + 1e-6)
    else:
        counts = counts[:letters] + PARENT_WEIGHT * prior.frequencies
        occupancy = (residues + PARENT_WEIGHT * prior.occupancy) / (residues + gaps + PARENT_WEIGHT)
    return Composition(counts / counts.sum(0), occupancy)


@kernel
def _count_residues(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weights: NDArray[np.float32],
    counts: NDArray[np.float32],
) -> None:
    """Add up each state, then ambiguities, then gaps between residues."""
    letters = len(counts) - 2
    for index in range(len(rows)):
        row = rows[index]
        for column in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
            code = alignment[row, column]
            counts[np.uint64(min(code, letters) + (code == GAP)), column] += weights[index]


def estimate(
    alignment: NDArray[np.uint8],
    survey: Survey,
    rows: NDArray[np.int32],
    composition: Composition,
    wanted: NDArray[np.bool_],
) -> Model:
    """Make the profile of some rows, with a match state for each wanted column."""
    columns = np.flatnonzero(wanted if wanted.any() else ~wanted).astype(np.int32)
    length, letters = len(columns), len(survey.background)
    divergence = DIVERGENCE * float(survey.distance[rows].mean())

    frequencies = composition.frequencies[:, columns]
    change = np.minimum(ERROR_RATE + divergence * survey.rate[columns], 0.5)
    frequencies += change * (survey.exchange.T @ frequencies - frequencies)

    counts = np.zeros((3, 3, length), np.float32)
    _count_transitions(alignment, survey.spans, rows, _weights(survey, rows), columns, counts)
    indels = np.diff(survey.indels[np.append(columns, columns[-1]) + 1]).astype(np.float32)
    opening = np.minimum(GAP_FLOOR + GAP_SCALE * divergence * indels, 0.2)
    counts[MATCH, MATCH] += GAP_WEIGHT * (1 - 2 * opening)
    counts[MATCH, 1:] += GAP_WEIGHT * opening
    for gap in (INSERT, DELETE):
        counts[gap, gap] += GAP_WEIGHT * GAP_EXTEND
        counts[gap, MATCH] += GAP_WEIGHT * (1 - GAP_EXTEND)
    counts[INSERT, DELETE] = counts[DELETE, INSERT] = 1e-9  # Plan 7 has neither.
    moves = np.rint(BIT * np.log2(counts / counts.sum(1, keepdims=True))).astype(np.int32)
    deleted = offsets_of(moves[DELETE, DELETE])

    blocks = -(-length // LANES)
    padded = np.full((EMIT + letters + 1, blocks * LANES), IMPOSSIBLE // 4, np.int32)
    scores = padded[:, :length]
    scores[MM], scores[MI] = moves[MATCH, :DELETE]
    scores[IM], scores[II] = moves[INSERT, :DELETE]
    scores[OPEN] = moves[MATCH, DELETE] - deleted[1:]
    scores[CLOSE] = moves[DELETE, MATCH] + deleted[:-1]
    scores[EMIT:-1] = np.rint(BIT * np.log2(frequencies / survey.background[:, None]))
    scores[-1] = 0
    by_block = padded.reshape(-1, blocks, LANES).transpose(1, 0, 2)
    return Model(by_block, np.resize(columns, blocks * LANES), length)


@kernel
def _count_transitions(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weights: NDArray[np.float32],
    columns: NDArray[np.int32],
    counts: NDArray[np.float32],
) -> None:
    """Add up the moves (from, to, state) of each row between its first residue and its last."""
    for index in range(len(rows)):
        row, weight = rows[index], weights[index]
        for state in range(len(columns) - 1):
            here, there = np.uint64(columns[state]), np.uint64(columns[state + 1])
            if columns[state] < spans[row, 0] or columns[state + 1] >= spans[row, 1]:
                continue
            source = DELETE if alignment[row, here] == GAP else MATCH
            target = DELETE if alignment[row, there] == GAP else MATCH
            inserted = 0
            for column in range(here + np.uint64(1), there):
                inserted += alignment[row, column] != GAP
            if inserted and source == MATCH and target == MATCH:
                counts[MATCH, INSERT, state] += weight
                counts[INSERT, INSERT, state] += weight * (inserted - 1)
                source = INSERT
            counts[source, target, state] += weight


def join(models: Sequence[Model]) -> Profiles:
    offsets = offsets_of(np.array([len(model.scores) for model in models]))
    scores = aligned_zeros((offsets[-1], *models[0].scores.shape[1:]), np.int32)
    np.concatenate([model.scores for model in models], out=scores)
    columns = np.concatenate([model.columns for model in models])
    return Profiles(scores, columns, offsets[:-1], np.array([m.length for m in models], np.int64))
