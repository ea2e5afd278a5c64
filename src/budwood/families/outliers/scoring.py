"""Forward scores on the better strand, net of what composition alone explains."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.core.workers import run_all
from budwood.ensemble.composition import composition_discount
from budwood.ensemble.forward import forward
from budwood.ensemble.profiles import Model, join
from budwood.families.estimates import substitution
from budwood.msa.strands import turn

_CHUNK = 256
_RIGHT_STRAND = 60.0  # Bits that spare the search of the other strand.


def flipped(sequences: Batch, rows: NDArray[np.int64]) -> Batch:
    """Return a batch with the reverse complements of some nucleotide sequences."""
    if not len(rows):
        return sequences
    copy = Batch(sequences.data.copy(), sequences.offsets)
    turn(copy, rows)
    return copy


def score_strands(
    models: Sequence[Model],
    which: NDArray[np.int64],
    sequences: Batch,
    alphabet: Alphabet,
    threads: int = 1,
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Score sequence i with model `which[i]`; also tell where the other strand was better."""
    profiles, background = join(models), substitution(alphabet)[0]
    bits, opposite = np.empty(len(sequences)), np.zeros(len(sequences), np.bool_)

    def score(rows: NDArray[np.int64], batch: Batch) -> NDArray[np.float32]:
        discount = composition_discount(batch, background)
        return forward(profiles, which[rows], batch, np.arange(len(rows)), discount)

    def score_chunk(rows: NDArray[np.int64]) -> None:
        bits[rows] = score(rows, sequences.take(rows))
        if alphabet is DNA and len(weak := rows[bits[rows] < _RIGHT_STRAND]):
            other = score(weak, flipped(sequences.take(weak), np.arange(len(weak))))
            opposite[weak], bits[weak] = other > bits[weak], np.maximum(other, bits[weak])

    order = np.argsort(which, kind="stable")
    chunks = [order[start : start + _CHUNK] for start in range(0, len(order), _CHUNK)]
    run_all(score_chunk, chunks, threads if len(chunks) > 1 else 1)
    return bits, opposite
