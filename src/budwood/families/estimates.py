"""Estimate a profile HMM for remote homologues, whose prior is a substitution model.

Placement's models (`ensemble.profiles`) count and pack in the same way, but learn their prior from
the reference: their queries are close to its rows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, Alphabet
from budwood.ensemble.profiles import Model, count_moves, count_residues, pack
from budwood.likelihood.model import Model as Substitution

# Substitutions a site between a member and the homologue that the prior stands for.
PROTEIN_TIME, NUCLEOTIDE_TIME = 1.5, 0.6
PRIOR_WEIGHT = 2.0  # In sequences, for each residue that a column tolerates.
PRIOR_SHARE = 0.06  # No count of sequences outweighs this.
PARENT_WEIGHT, PARENT_SHARE = 5.0, 0.5  # The same for a piece, whose prior is its parent.
LIKENESS = 0.4  # The power of the substitution odds, where the parent also says what fits a column.
PARENT_MOVES = 1.5
# Prior counts of moves, from and to match, insert and delete; Plan 7 lacks two of them.
MOVES = np.array([[3.9, 0.05, 0.05], [0.9, 1.1, 1e-9], [0.9, 1e-9, 1.1]], np.float32)

Floats = NDArray[np.float32]


class Rows(NamedTuple):
    """Aligned sequences, and the columns that get a match state."""

    codes: NDArray[np.uint8]
    spans: NDArray[np.int64]  # (row, 2): from its first residue to past its last.
    columns: NDArray[np.int32]
    alphabet: Alphabet


class Counts(NamedTuple):
    """In sequences; or, once estimated, in shares."""

    residues: Floats  # (residue, state)
    moves: Floats  # (from, to, state)


@cache
def substitution(alphabet: Alphabet) -> tuple[Floats, Floats]:
    """Return the background, and the odds of each residue in a distant homologue of each other."""
    if alphabet is DNA:
        model, time = Substitution("K80", (1.0, 2.5)), NUCLEOTIDE_TIME
    else:
        model, time = Substitution("Q.pfam"), PROTEIN_TIME
    background = model.frequencies
    return background.astype(np.float32), (model.transitions(time) / background).astype(np.float32)


def spans_of(codes: NDArray[np.uint8]) -> NDArray[np.int64]:
    filled = codes != GAP
    return np.column_stack([filled.argmax(1), codes.shape[1] - filled[:, ::-1].argmax(1)])


def count(rows: Rows, members: NDArray[np.int32], weight: Floats) -> Counts:
    codes, spans, columns, alphabet = rows
    residues = count_residues(codes, spans, members, weight, alphabet.size)[: alphabet.size]
    trace = 1e-3 * substitution(alphabet)[0][:, None]  # For a column that no member uses.
    return Counts(residues[:, columns] + trace, count_moves(codes, spans, members, weight, columns))


def variety(residues: Floats) -> Floats:
    """Return the effective number of different residues in each column."""
    shares = residues / residues.sum(0)
    return np.exp(-(shares * np.log(shares)).sum(0))


def estimate_whole(counts: Counts, alphabet: Alphabet) -> Counts:
    """A conserved column is trusted; a varied one may hold what has not been seen."""
    (background, odds), seen = substitution(alphabet), counts.residues
    related = background[:, None] * (odds @ (seen / seen.sum(0)))
    residues = _blend(seen, related, PRIOR_WEIGHT * variety(seen), PRIOR_SHARE)
    return Counts(residues, _chances(counts.moves + MOVES[:, :, None]))


def estimate_piece(counts: Counts, parent: Counts, alphabet: Alphabet) -> Counts:
    """A residue changes into one that is like it, and that the parent allows in its column."""
    odds, allowed, seen = substitution(alphabet)[1] ** LIKENESS, parent.residues, counts.residues
    related = allowed * (odds @ (seen / seen.sum(0) / (odds @ allowed)))
    residues = _blend(seen, related, PARENT_WEIGHT, PARENT_SHARE)
    return Counts(residues, _chances(counts.moves + PARENT_MOVES * parent.moves))


def as_model(estimate: Counts, rows: Rows) -> Model:
    odds = estimate.residues / substitution(rows.alphabet)[0][:, None]
    return pack(odds, estimate.moves, rows.columns)


def _blend(counts: Floats, prior: Floats, weight: Floats | float, share: float) -> Floats:
    return prior + (1 - share) * ((counts + weight * prior) / (counts.sum(0) + weight) - prior)


def _chances(moves: Floats) -> Floats:
    floored = np.maximum(moves, 1e-4 * moves.sum(1, keepdims=True))  # Or nesting would underflow.
    return floored / floored.sum(1, keepdims=True)
