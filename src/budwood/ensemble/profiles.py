"""Estimate profile HMMs from rows of an alignment.

A small subset says little about what it has not seen. Its estimates therefore lean on those of
the enclosing subset, and on how and where neighbouring tips differ throughout the reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.core.simd import LANES, aligned_zeros
from budwood.ensemble.survey import Survey, weights
from budwood.ensemble.viterbi import BIT, CLOSE, EMIT, II, IM, MI, MM, OPEN, Profiles

PARENT_WEIGHT = 4.0  # Of the enclosing piece's composition, in sequences.
DIVERGENCE = 0.8  # Of a query from its subset, relative to that between neighbouring tips.
MAX_CHANGE = 0.7
SUBSTITUTION_ERROR = 0.02  # Sequencing errors, which no count of sequences outweighs.
INDEL_ERROR = 0.002
GAP_WEIGHT = 1.0  # Of the prior on transitions, in sequences.
GAP_OPEN = 0.005  # In a column where the reference shows no indel.
GAP_EXTEND = 0.5
MATCH, INSERT, DELETE = range(3)


class Composition(NamedTuple):
    """The columns of some rows."""

    frequencies: NDArray[np.float32]  # (state, column)
    occupancy: NDArray[np.float32]  # The share of residues, end gaps apart.


class Model(NamedTuple):
    scores: NDArray[np.int16]
    deleted: NDArray[np.int32]
    columns: NDArray[np.int32]
    length: int


def compose(reference: Survey, rows: NDArray[np.int32], prior: Composition | None) -> Composition:
    letters, weight = len(reference.background), weights(reference, rows)
    counts = count_residues(reference.alignment, reference.spans, rows, weight, letters)
    residues, gaps = counts[:-1].sum(0), counts[-1]
    if prior is None:
        counts = counts[:letters] + 0.5 * reference.background[:, None]
        occupancy = residues / (residues + gaps + 1e-6)
    else:
        counts = counts[:letters] + PARENT_WEIGHT * prior.frequencies
        occupancy = (residues + PARENT_WEIGHT * prior.occupancy) / (residues + gaps + PARENT_WEIGHT)
    return Composition(counts / counts.sum(0), occupancy)


def count_residues(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weight: NDArray[np.float32],
    letters: int,
) -> NDArray[np.float32]:
    """Add up, by column, each state, then ambiguities, then gaps between residues."""
    counts = np.zeros((letters + 2, alignment.shape[1]), np.float32)
    _count_residues(alignment, spans, rows, weight, counts)
    return counts


@kernel
def _count_residues(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weight: NDArray[np.float32],
    counts: NDArray[np.float32],
) -> None:
    letters = len(counts) - 2
    for index in range(len(rows)):
        row = rows[index]
        for column in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
            code = alignment[row, column]
            counts[np.uint64(min(code, letters) + (code == GAP)), column] += weight[index]


def subset_model(reference: Survey, rows: NDArray[np.int32], prior: Composition | None) -> Model:
    """Give a match state to every column that the rows use, or that is usual around them."""
    wanted = (reference.alignment[rows] != GAP).any(0)
    if prior:
        wanted |= prior.occupancy > 0.5
    return _estimate(reference, rows, compose(reference, rows, prior), wanted)


def coarse_model(reference: Survey, rows: NDArray[np.int32], prior: Composition | None) -> Model:
    """Give match states to the usual columns alone."""
    composition = compose(reference, rows, prior)
    return _estimate(reference, rows, composition, composition.occupancy > 0.4)


def _estimate(
    reference: Survey, rows: NDArray[np.int32], composition: Composition, wanted: NDArray[np.bool_]
) -> Model:
    columns = np.flatnonzero(wanted).astype(np.int32) if wanted.any() else np.zeros(1, np.int32)
    divergence = DIVERGENCE * float(reference.distance[rows].mean())

    frequencies = composition.frequencies[:, columns]
    change = np.minimum(SUBSTITUTION_ERROR + divergence * reference.rate[columns], MAX_CHANGE)
    frequencies += change * (np.einsum("ft,fc->tc", reference.exchange, frequencies) - frequencies)

    weight = weights(reference, rows)
    moves = count_moves(reference.alignment, reference.spans, rows, weight, columns)
    indels = np.diff(reference.indels[np.append(columns, columns[-1]) + 1]).astype(np.float32)
    opening = np.minimum(GAP_OPEN + divergence * indels / 2, 0.2)
    moves[MATCH, MATCH] += GAP_WEIGHT * (1 - 2 * opening)
    moves[MATCH, INSERT:] += GAP_WEIGHT * opening
    for gap in (INSERT, DELETE):
        moves[gap, gap] += GAP_WEIGHT * GAP_EXTEND
        moves[gap, MATCH] += GAP_WEIGHT * (1 - GAP_EXTEND)
    moves[INSERT, DELETE] = moves[DELETE, INSERT] = 1e-9  # Plan 7 has neither.
    moves /= moves.sum(1, keepdims=True)
    moves[MATCH] *= 1 - 2 * INDEL_ERROR
    moves[MATCH, INSERT:] += INDEL_ERROR
    return pack(frequencies / reference.background[:, None], moves, columns)


def pack(
    odds: NDArray[np.float32], chances: NDArray[np.float32], columns: NDArray[np.int32]
) -> Model:
    """Lay out emission odds (residue, state) and transitions (from, to, state) for the kernel."""
    letters, length = odds.shape
    moves = np.rint(BIT * np.log2(chances)).astype(np.int32)
    deleted = offsets_of(np.maximum(moves[DELETE, DELETE], -6 * BIT))  # A block must fit int16.
    by_block = deleted[:-1:LANES]
    base = np.repeat(by_block, LANES)[:length]

    padded = np.full((EMIT + letters + 1, len(by_block) * LANES), -100 * BIT, np.int16)
    scores = padded[:, :length]
    scores[MM], scores[MI] = moves[MATCH, :DELETE]
    scores[IM], scores[II] = moves[INSERT, :DELETE]
    scores[OPEN] = moves[MATCH, DELETE] - (deleted[1:] - base)
    scores[CLOSE] = moves[DELETE, MATCH] + (deleted[:-1] - base)
    scores[EMIT:-1] = np.rint(BIT * np.log2(odds))
    scores[-1] = 0
    return Model(
        padded.reshape(len(padded), -1, LANES).transpose(1, 0, 2),
        by_block.astype(np.int32),
        np.resize(columns, padded.shape[1]),
        length,
    )


def count_moves(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weight: NDArray[np.float32],
    columns: NDArray[np.int32],
) -> NDArray[np.float32]:
    """Add up the moves (from, to, state) of each row between its first residue and its last."""
    counts = np.zeros((3, 3, len(columns)), np.float32)
    _count_moves(alignment, spans, rows, weight, columns, counts)
    return counts


@kernel
def _count_moves(
    alignment: NDArray[np.uint8],
    spans: NDArray[np.int64],
    rows: NDArray[np.int32],
    weight: NDArray[np.float32],
    columns: NDArray[np.int32],
    counts: NDArray[np.float32],
) -> None:
    for index in range(len(rows)):
        row = rows[index]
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
                counts[MATCH, INSERT, state] += weight[index]
                counts[INSERT, INSERT, state] += weight[index] * (inserted - 1)
                source = INSERT
            counts[source, target, state] += weight[index]


def join(models: Sequence[Model]) -> Profiles:
    offsets = offsets_of(np.array([len(model.scores) for model in models]))
    scores = aligned_zeros((offsets[-1], *models[0].scores.shape[1:]), np.int16)
    np.concatenate([model.scores for model in models], out=scores)
    columns = np.concatenate([model.columns for model in models])
    deleted = np.concatenate([model.deleted for model in models])
    lengths = np.array([model.length for model in models], np.int64)
    return Profiles(scores, deleted, columns, offsets[:-1], lengths)
