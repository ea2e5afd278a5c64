"""A profile HMM that is re-estimated from the sequences aligned to it, with no multiple aligner."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, N_CODES, Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.core.simd import LANES
from budwood.ensemble.band import align_along
from budwood.ensemble.profiles import Model, count_moves, join, pack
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
from budwood.likelihood.model import Model as Substitution

MAX_STATES = 2000  # Enough to show homology; it keeps the time linear in the length of a genome.
_BLUR = 0.9  # The prior's share of the emissions of a model of one sequence.
_VARIETY = 8.0  # Further residues to a column that halve that share.
_BONUS = 0.2  # Bits for each aligned residue, or a distant member would be clipped away.
# Prior counts of moves, from and to match, insert and delete; Plan 7 lacks two of them.
_MOVES = np.array([[2.88, 0.06, 0.06], [0.4, 0.6, 1e-9], [0.4, 1e-9, 0.6]], np.float32)


class Rows(NamedTuple):
    """Aligned sequences, and the columns that get a match state."""

    codes: NDArray[np.uint8]
    spans: NDArray[np.int64]  # (row, 2): from its first residue to past its last.
    weight: NDArray[np.float32]  # Sums to 1.
    columns: NDArray[np.int32]


@cache
def prior(alphabet: Alphabet) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the background, and the chances (to, from) of a residue in a distant relative."""
    if alphabet is DNA:
        model, distance = Substitution("K80", (1.0, 2.5)), 0.6
    else:
        model, distance = Substitution("BLOSUM62"), 1.5
    return model.frequencies.astype(np.float32), model.transitions(distance).T.astype(np.float32)


def describe_rows(codes: NDArray[np.uint8], letters: int) -> Rows:
    """Weigh the rows, and choose the columns that most of those which span them use."""
    filled = codes != GAP
    ends = filled.argmax(1), codes.shape[1] - filled[:, ::-1].argmax(1)
    spans, weight = np.column_stack(ends), np.zeros(len(codes), np.float32)
    _weigh(codes, letters, weight)
    weight /= weight.sum()
    residues = weight @ filled
    entering, leaving = (np.bincount(end, weight, codes.shape[1] + 1) for end in ends)
    spanning = np.cumsum(entering - leaving)[:-1]
    wanted = (2 * residues >= spanning) & (4 * residues >= residues.max())
    return Rows(codes, spans, weight, np.flatnonzero(wanted).astype(np.int32))


@kernel
def _weigh(codes: NDArray[np.uint8], letters: int, weight: NDArray[np.float32]) -> None:
    """Henikoff's position-based weights, in which a column counts less the more gaps it has."""
    count, width = codes.shape
    tally = np.zeros((width, N_CODES), np.float32)
    for row in range(count):
        for column in range(width):
            tally[column, codes[row, column]] += 1
    for column in range(width):
        kinds = 0
        for code in range(letters):
            kinds += tally[column, code] > 0
        filled = (count - tally[column, GAP]) / count
        for code in range(N_CODES):
            seen = tally[column, code]
            tally[column, code] = filled * filled / (kinds * seen) if code < letters and seen else 0
    for row in range(count):
        total = 1e-3
        for column in range(width):
            total += tally[column, codes[row, column]]
        weight[row] = total


def estimate(rows: Rows, chosen: NDArray[np.bool_], alphabet: Alphabet) -> Model:
    """Build the model of some rows. The less they vary, the more it leans on the prior."""
    background, exchange = prior(alphabet)
    members = np.flatnonzero(chosen).astype(np.int32)
    weight = rows.weight[members] / rows.weight[members].sum()
    states = np.arange(len(rows.columns), dtype=np.int32)
    cells = rows.codes[members][:, rows.columns].astype(np.int64) * len(states) + states
    counts = np.bincount(cells.ravel(), np.repeat(weight, len(states)), N_CODES * len(states))
    seen = counts.reshape(N_CODES, -1)[: alphabet.size] + 1e-4 * background[:, None]
    depth = seen.sum(0)
    seen /= depth
    variety = np.exp(-(seen * np.log(seen)).sum(0) @ depth / depth.sum())  # Residues to a column.
    blur = _BLUR / (1 + (variety - 1) * depth / _VARIETY)
    emissions = seen + blur * (exchange @ seen - seen)

    evidence = np.float32(min(len(members), variety**1.5))  # In sequences.
    moves = count_moves(rows.codes, rows.spans, members, weight * evidence, rows.columns)
    moves += _MOVES[:, :, None]
    return pack(emissions / background[:, None], moves / moves.sum(1, keepdims=True), states)


def model_of(sequence: NDArray[np.uint8], alphabet: Alphabet) -> Model:
    """Build the model of one sequence, or of the middle of a long one."""
    middle = sequence[max(len(sequence) - MAX_STATES, 0) // 2 :][:MAX_STATES]
    rows = describe_rows(middle[None].copy(), alphabet.size)
    return estimate(rows, np.ones(1, np.bool_), alphabet)


def align_to(model: Model, sequences: Batch, letters: int) -> Rows:
    """Align sequences to a model. Insertions and overhangs that many share become columns."""
    data, offsets = np.minimum(sequences.data, letters), sequences.offsets
    states = np.empty(len(data), np.int32)
    matrix = new_matrix(int(sequences.lengths.max()), model.length)
    profiles = join([model])
    profiles.scores[:, EMIT:] += int(_BONUS * BIT)
    _trace_all(profiles, data, offsets, matrix, np.empty((1, 2), np.int64), states)
    room = max(MAX_STATES - model.length, 0) // 2
    return describe_rows(_lay_out(data, offsets, states, model.length, room), letters)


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
    count = len(offsets) - 1
    before = np.zeros(length + 1, np.int64)  # The most residues inserted before each state.
    for index in range(count):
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
    rows = np.empty((count, column[length]), np.uint8)
    for index in range(count):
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
