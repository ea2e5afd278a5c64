"""Translate DNA in the frames in which it fits a protein profile best.

Local Viterbi alignment, in which a residue may take one to five bases. It runs once for accurate
sequence and once for a noisy read, and the likelier of the two is taken. Its task is the frames
alone: the peptide is aligned afterwards like any other.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import PROTEIN, UNKNOWN
from budwood.core.jit import kernel, routine, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import (
    LANES,
    convert,
    item,
    largest,
    load,
    maximum,
    splat,
    store,
    where,
    window,
)
from budwood.core.translation import CODONS, STOP, codon
from budwood.ensemble.viterbi import BIT, EMIT, IMPOSSIBLE, Profiles

_RESIDUES = PROTEIN.size
_INDEL_RATES = 0.001, 0.09  # By base.
_NOISE_PENALTY = 8 * BIT  # Frameshifts can make anything fit a little better.
_OPEN, _EXTEND, _STOP_COST = 8 * BIT, BIT, 5 * BIT
_MOST_BASES = 5
_RING = 8  # Rows that are kept; a power of two above _MOST_BASES.
_RAMP = np.arange(LANES, dtype=np.int32) * _EXTEND

# A cell's trace: the bases of its match, the best way into the cell, and how its gaps began.
_BASES, _SOURCE, _INSERTING, _DELETING = 7, 24, 32, 64
_MATCH, _INSERT, _DELETE, _BEGIN = 0, 8, 16, 24


def _move_scores(rate: float) -> list[int]:
    """By the bases taken. Two or four stand for several codons, of which the best is scored."""
    half = rate / 2
    chances = [1, 3 * half**2, 0.6 * half, (1 - rate) ** 3, 1.4 * half, 6 * half**2]
    return [round(BIT * np.log2(chance)) for chance in chances]


_MOVES = np.array([_move_scores(rate) for rate in _INDEL_RATES], np.int32)


class Translations(NamedTuple):
    peptides: Batch  # A codon with a frameshift is UNKNOWN.
    position: NDArray[np.int64]  # Parallel to the peptides' data: where each codon starts.
    score: NDArray[np.float32]  # Bits.


class _Work(NamedTuple):
    odds: NDArray[np.int32]  # (row, state): by code of a residue, then by two bases of a codon.
    best: NDArray[np.int32]  # (ring, LANES + state)
    inserted: NDArray[np.int32]  # (ring, state): the way into an insertion from here.
    trace: NDArray[np.uint8]  # (rate, base, state)


def translate_along(profiles: Profiles, models: NDArray[np.int32], dna: Batch) -> Translations:
    """Take codes on the coding strand, and a model for each sequence.

    An accurate sequence is translated on from its aligned part, as far as a stop codon or the
    end of the model.
    """
    states = -(-profiles.length[models] // LANES) * LANES
    widest, cells = int(states.max(initial=0)), int((states * (dna.lengths + 1)).max(initial=0))
    work = _Work(
        np.empty((UNKNOWN + 1 + 17) * widest, np.int32),
        np.empty(_RING * (widest + LANES), np.int32),
        np.empty(_RING * widest, np.int32),
        np.empty((len(_INDEL_RATES), cells), np.uint8),
    )
    room = len(dna.data)
    found = Translations(
        Batch(np.empty(room, np.uint8), np.zeros(len(dna) + 1, np.int64)),
        np.empty(room, np.int64),
        np.empty(len(dna), np.float32),
    )
    residues, offsets = found.peptides.data, found.peptides.offsets
    _translate(profiles, models, dna.data, dna.offsets, work, residues, offsets, *found[1:])
    used = slice(offsets[-1])
    return found._replace(peptides=Batch(residues[used], offsets), position=found.position[used])


@kernel
def _translate(
    profiles: Profiles,
    models: NDArray[np.int32],
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    work: _Work,
    residues: NDArray[np.uint8],
    ends: NDArray[np.int64],
    position: NDArray[np.int64],
    score: NDArray[np.float32],
) -> None:
    for query in range(len(models)):
        dna, out = data[offsets[query] : offsets[query + 1]], ends[query]
        states = _tabulate(profiles, models[query], work.odds)
        best = _fill(dna, states, _MOVES[0], work, work.trace[0])
        other = _fill(dna, states, _MOVES[1], work, work.trace[1])
        noisy = other[0] - _NOISE_PENALTY > best[0]
        value, row, state = other if noisy else best
        score[query] = (value - _NOISE_PENALTY * noisy) / BIT
        count = 0
        if value > 0:
            trace, own = work.trace[np.int64(noisy)], (residues[out:], position[out:])
            length = 0 if noisy else profiles.length[models[query]]
            count = _read_off(dna, trace, states, row, state, length, *own)
        ends[query + 1] = out + count


@subkernel
def _residue(dna: NDArray[np.uint8], first: int, second: int, third: int) -> Any:
    return np.int64(item(CODONS, codon(item(dna, first), item(dna, second), item(dna, third))))


@routine
def _tabulate(profiles: Profiles, model: int, odds: NDArray[np.int32]) -> int:
    """Lay a model's emissions out by state; return their number, with the padding."""
    scores, first = profiles.scores, profiles.first_block[model]
    states = (profiles.length[model] + LANES - 1) // LANES * LANES
    for at in range(0, states, LANES):
        block = ((first + at // LANES) * scores.shape[1] + EMIT) * LANES
        for code in range(UNKNOWN + 1):
            row = convert(load(scores, block + min(code, _RESIDUES) * LANES, LANES), np.int32)
            store(odds, code * states + at, row - _STOP_COST * (code == STOP))
        store(odds, (UNKNOWN + 17) * states + at, load(odds, UNKNOWN * states + at, LANES))
        for pair in range(16):
            a, b, top = pair >> 2, pair & 3, splat(np.int32(IMPOSSIBLE), LANES)
            for lost in range(4):
                for index in (codon(lost, a, b), codon(a, lost, b), codon(a, b, lost)):
                    top = maximum(top, load(odds, item(CODONS, index) * states + at, LANES))
            store(odds, (UNKNOWN + 1 + pair) * states + at, top)
    return states


@subkernel
def _better(score: Any, mark: Any, rival: Any, its_mark: int) -> tuple[Any, Any]:
    return maximum(score, rival), where(rival > score, its_mark, mark)


@routine
def _fill(
    dna: NDArray[np.uint8],
    states: int,
    moves: NDArray[np.int32],
    work: _Work,
    trace: NDArray[np.uint8],
) -> tuple[int, int, int]:
    """Return the best score, the bases used by then, and the last state."""
    odds, best, inserted, stride = work.odds, work.best, work.inserted, states + LANES
    nothing, zero = splat(np.int32(IMPOSSIBLE), LANES), splat(np.int32(0), LANES)
    ramp = load(_RAMP, 0, LANES)
    for at in range(0, _RING * stride, LANES):
        store(best, at, zero if at < stride else nothing)
    for at in range(0, _RING * states, LANES):
        store(inserted, at, nothing)
    for at in range(0, states, LANES):
        store(trace, at, splat(np.uint8(_BEGIN), LANES))
    record = record_row = record_state = 0
    for row in range(1, len(dna) + 1):
        a, b, c, d = max(row - 4, 0), max(row - 3, 0), max(row - 2, 0), row - 1
        three, four = _residue(dna, b, c, d) * states, _residue(dna, a, b, c) * states
        fours = _residue(dna, a, b, d) * states, _residue(dna, a, c, d) * states
        pair = dna[c] * 4 + dna[d] if max(dna[c], dna[d]) < 4 else 16
        two, here = (UNKNOWN + 1 + pair) * states, row & _RING - 1
        store(best, here * stride, zero)
        top = top_state = zero
        before = carried = nothing
        for at in range(0, states, LANES):
            corner, neutral = LANES - 1 + at, load(odds, UNKNOWN * states + at, LANES)
            plain = load(odds, three + at, LANES)
            match = load(best, (row - 3 & _RING - 1) * stride + corner, LANES) + plain + moves[3]
            mark = splat(np.int32(3), LANES)
            longer = maximum(load(odds, fours[0] + at, LANES), load(odds, fours[1] + at, LANES))
            longer = maximum(longer, maximum(plain, load(odds, four + at, LANES)))
            shorter = load(odds, two + at, LANES)
            for bases, emitted in ((4, longer), (2, shorter), (5, neutral), (1, neutral)):
                earlier = load(best, (row - bases & _RING - 1) * stride + corner, LANES)
                match, mark = _better(match, mark, earlier + emitted + moves[bases], bases)
            top, top_state = _better(top, top_state, match, at)

            # A deletion's score is a running maximum, once its extension is taken out.
            opened = window(before, match, 15) - _OPEN
            run = opened + ramp
            run = maximum(run, window(nothing, run, 15))
            run = maximum(run, window(nothing, run, 14))
            run = maximum(run, window(nothing, run, 12))
            delete = maximum(maximum(run, window(nothing, run, 8)), carried) - ramp
            before, carried = match, splat(delete[LANES - 1], LANES) - _EXTEND
            insert = load(inserted, (row - 3 & _RING - 1) * states + at, LANES)
            store(inserted, here * states + at, maximum(match - _OPEN, insert - _EXTEND))

            value, source = _better(match, zero, insert, _INSERT)
            value, source = _better(value, source, delete, _DELETE)
            store(best, here * stride + LANES + at, maximum(value, zero))
            mark |= where(value > 0, source, _BEGIN) | where(delete > opened, _DELETING, zero)
            mark |= where(insert - _EXTEND > match - _OPEN, _INSERTING, zero)
            store(trace, row * states + at, convert(mark, np.uint8))
        if largest(top) > record:
            record, record_row, lane = largest(top), row, 0
            while top[lane] != record:
                lane += 1
            record_state = top_state[lane] + lane
    return record, record_row, record_state


@routine
def _read_off(
    dna: NDArray[np.uint8],
    trace: NDArray[np.uint8],
    states: int,
    row: int,
    state: int,
    length: int,
    residues: NDArray[np.uint8],
    position: NDArray[np.int64],
) -> int:
    """Write the peptide, on to the ends of a model of this `length`; return its own length."""
    count, end, source, after = 0, row, _MATCH, length - 1 - state
    while source != _BEGIN:
        mark = trace[row * states + state]
        if source == _DELETE:
            state, source = state - 1, _DELETE if mark & _DELETING else _MATCH
            continue
        bases = 3 if source == _INSERT else mark & _BASES
        row -= bases
        residues[count] = _residue(dna, row, row + 1, row + 2) if bases == 3 else UNKNOWN
        position[count], count = row, count + 1
        if source == _INSERT:
            source = _INSERT if trace[row * states + state] & _INSERTING else _MATCH
        else:
            state -= 1
            source = trace[row * states + state] & _SOURCE if state >= 0 else _BEGIN
    for _ in range(min(state + 1, length, row // 3)):
        if _residue(dna, row - 3, row - 2, row - 1) == STOP:
            break
        row -= 3
        residues[count], position[count] = _residue(dna, row, row + 1, row + 2), row
        count += 1
    for at in range(count // 2):
        other = count - 1 - at
        residues[at], residues[other] = residues[other], residues[at]
        position[at], position[other] = position[other], position[at]
    for _ in range(min(after, (len(dna) - end) // 3)):
        if _residue(dna, end, end + 1, end + 2) == STOP:
            break
        residues[count], position[count] = _residue(dna, end, end + 1, end + 2), end
        count, end = count + 1, end + 3
    for at in range(count):
        residues[at] = UNKNOWN if residues[at] == STOP else residues[at]
    return count
