"""A profile HMM that is re-estimated from the sequences aligned to it, with no multiple aligner."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, N_CODES, Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import LANES
from budwood.ensemble.band import align_along
from budwood.ensemble.profiles import Model, join
from budwood.ensemble.viterbi import (
    BIT,
    CELL_BLOCK,
    EMIT,
    Matrix,
    Profiles,
    fill,
    new_matrix,
    trace,
)
from budwood.families.estimates import (
    Counts,
    Rows,
    as_model,
    count,
    estimate_whole,
    spans_of,
    variety,
)

MAX_STATES = 2000  # Enough to show homology; it keeps the time linear in the length of a genome.
_TRUST = 0.4  # In residues, beside moves: a flat model reaches the members that it has not seen.
_BONUS = 0.2  # Bits for each aligned residue, or a distant member would be clipped away.

Weights = NDArray[np.float32]


def describe_rows(codes: NDArray[np.uint8], alphabet: Alphabet) -> tuple[Rows, Weights]:
    """Choose the columns that most of the rows which span them use, and weigh the rows."""
    spans, weight = spans_of(codes), np.zeros(len(codes), np.float32)
    _weigh(codes, alphabet.size, weight)
    weight /= weight.sum()
    residues = weight @ (codes != GAP)
    entering, leaving = (np.bincount(end, weight, codes.shape[1] + 1) for end in spans.T)
    spanning = np.cumsum(entering - leaving)[:-1]
    wanted = (2 * residues >= spanning) & (4 * residues >= residues.max())
    return Rows(codes, spans, np.flatnonzero(wanted).astype(np.int32), alphabet), weight


@kernel
def _weigh(codes: NDArray[np.uint8], letters: int, weight: NDArray[np.float32]) -> None:
    """Henikoff's position-based weights, in which a column counts less the more gaps it has."""
    rows, width = codes.shape
    tally = np.zeros((width, N_CODES), np.float32)
    for row in range(rows):
        for column in range(width):
            tally[column, codes[row, column]] += 1
    for column in range(width):
        kinds = 0
        for code in range(letters):
            kinds += tally[column, code] > 0
        filled = (rows - tally[column, GAP]) / rows
        for code in range(N_CODES):
            seen = tally[column, code]
            tally[column, code] = filled * filled / (kinds * seen) if code < letters and seen else 0
    for row in range(rows):
        total = 1e-3
        for column in range(width):
            total += tally[column, codes[row, column]]
        weight[row] = total


def estimate(rows: Rows, weight: Weights) -> Model:
    """Build the model of the rows that have weight. The less they vary, the less they count."""
    members = np.flatnonzero(weight).astype(np.int32)
    residues, moves = count(rows, members, weight[members] / weight.sum())
    usual = np.exp(np.average(np.log(variety(residues)), weights=residues.sum(0)))
    evidence = np.float32(min(len(members), usual**1.5))  # In sequences.
    counts = Counts(_TRUST * evidence * residues, evidence * moves)
    return as_model(estimate_whole(counts, rows.alphabet), rows)


def model_of(sequence: NDArray[np.uint8], alphabet: Alphabet) -> Model:
    """Build the model of one sequence, or of the middle of a long one."""
    middle = sequence[max(len(sequence) - MAX_STATES, 0) // 2 :][:MAX_STATES]
    return estimate(*describe_rows(middle[None].copy(), alphabet))


def align_to(model: Model, sequences: Batch, alphabet: Alphabet) -> tuple[Rows, Weights]:
    """Align sequences to a model. Insertions and overhangs that many share become columns."""
    data, offsets = np.minimum(sequences.data, alphabet.size), sequences.offsets
    states = np.empty(len(data), np.int32)
    matrix = new_matrix(int(sequences.lengths.max()), model.length)
    numbered = np.arange(len(model.columns), dtype=np.int32)  # So that a path is of states.
    profiles = join([model._replace(columns=numbered)])
    profiles.scores[:, EMIT:] += int(_BONUS * BIT)
    _trace_all(profiles, data, offsets, matrix, np.empty((1, 2), np.int64), states)
    room = max(MAX_STATES - model.length, 0) // 2
    return describe_rows(_lay_out(data, offsets, states, model.length, room), alphabet)


@kernel
def _trace_all(
    profiles: Profiles,
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    matrix: Matrix,
    anchor: NDArray[np.int64],
    states: NDArray[np.int32],
) -> None:
    blocks, model = (profiles.length[0] + LANES - 1) // LANES, np.int64(0)
    for index in range(len(offsets) - 1):
        start, stop = offsets[index], offsets[index + 1]
        query, path = data[start:stop], states[start:stop]
        fits = len(query) * blocks * CELL_BLOCK <= len(matrix.cells)
        for row in range(len(query)):
            matrix.low[row], matrix.high[row] = 0, blocks
        score, row, state = fill(profiles, model, query, matrix, fits)
        if fits:
            trace(profiles, model, query, matrix, row, state, path)
        else:
            # The rest of a genome would crowd the match out of the matrix.
            low, high = max(row - 2 * profiles.length[0], 0), row + 1
            for at in range(len(path)):
                path[at] = -1
            anchor[0, 0], anchor[0, 1] = row - low, state
            query, path = query[low:high], path[low:high]
            align_along(profiles, model, query, anchor, np.int64(1), score, matrix, path)


@kernel
def _lay_out(
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    states: NDArray[np.int32],
    length: int,
    room: int,
) -> NDArray[np.uint8]:
    """Return rows with insertions flush left, and up to `room` residues past the model's ends."""
    sequences = len(offsets) - 1
    before = np.zeros(length + 1, np.int64)  # The most residues inserted before each state.
    for index in range(sequences):
        last, run = -1, 0
        for at in range(offsets[index], offsets[index + 1]):
            if states[at] < 0:
                run += 1
                continue
            if last >= 0 or states[at] == 0:
                before[last + 1] = max(before[last + 1], run if last >= 0 else min(run, room))
            last, run = states[at], 0
        if last == length - 1:
            before[length] = max(before[length], min(run, room))
    column = np.empty(length + 1, np.int64)
    for state in range(length + 1):
        column[state] = before[state] + (column[state - 1] + 1 if state else 0)
    rows = np.empty((sequences, column[length]), np.uint8)
    for index in range(sequences):
        for place in range(rows.shape[1]):
            rows[index, place] = GAP
        start, stop = offsets[index], offsets[index + 1]
        first, last = start, stop - 1
        while states[first] < 0:
            first += 1
        while states[last] < 0:
            last -= 1
        low = max(start, first - room) if states[first] == 0 else first
        high = min(stop, last + 1 + room) if states[last] == length - 1 else last + 1
        place = column[states[first]] - (first - low) - 1
        for at in range(low, high):
            place = column[states[at]] if states[at] >= 0 else place + 1
            rows[index, place] = data[at]
    return rows
