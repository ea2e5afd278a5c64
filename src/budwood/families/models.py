"""The nested ensemble of one protein family (Nguyen et al. 2016).

The whole family has a model, and so has every piece cut from its tree. All share their match
columns. A piece's estimates lean on those of the piece that it was cut from.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, PROTEIN
from budwood.ensemble.decompose import nested_pieces
from budwood.ensemble.profiles import count_moves, pack
from budwood.families.library import Nest
from budwood.inference.distance_trees import nj
from budwood.inference.distances import pairwise_distances
from budwood.likelihood.model import Model as Substitution

MAX_ROWS = 3000  # The tree takes quadratic time, and more rows add little to the models.
OCCUPANCY = 0.2  # Of a match column, relative to the fullest.
UNRELATED = 0.9  # The share of differences from which two rows no longer share their weight.
TIME = 1.5  # Substitutions a site between a member and the homologue that the prior stands for.
PRIOR_WEIGHT = 2.0  # In sequences, for each residue that a column tolerates.
PRIOR_SHARE = 0.06  # No count of sequences outweighs this.
PARENT_WEIGHT, PARENT_SHARE = 5.0, 0.5  # The same for a piece, whose prior is its parent.
LIKENESS = 0.4  # The power of the substitution odds, where the parent also says what fits a column.
PARENT_MOVES = 1.5
# Prior counts of moves, from and to match, insert and delete; Plan 7 lacks two of them.
MOVES = np.array([[3.9, 0.05, 0.05], [0.9, 1.1, 1e-9], [0.9, 1e-9, 1.1]], np.float32)

Floats = NDArray[np.float32]


class Splitting(NamedTuple):
    """A piece is cut while it exceeds both the size and the share, and is below the identity."""

    size: int = 10
    share: float = 0.1
    identity: float = 0.4


class _Estimate(NamedTuple):
    frequencies: Floats  # (residue, state)
    moves: Floats  # (from, to, state)


@cache
def substitution() -> tuple[Floats, Floats]:
    """Return the background, and the odds of each residue in a distant homologue of each other."""
    model = Substitution("Q.pfam")
    background = model.frequencies
    return background.astype(np.float32), (model.transitions(TIME) / background).astype(np.float32)


def nested_models(alignment: NDArray[np.uint8], splitting: Splitting) -> Nest:
    """Take rows of protein codes, none empty. Their order, and copies, make no difference."""
    rows = _distinct(alignment)
    filled = rows != GAP
    spans = np.column_stack([filled.argmax(1), rows.shape[1] - filled[:, ::-1].argmax(1)])
    differences = pairwise_distances(rows, PROTEIN, "p").matrix
    saturation = np.minimum(differences / np.float32(UNRELATED), 1)
    tree = nj(-np.log1p(-0.95 * saturation), [str(row) for row in range(len(rows))])
    tips, overlap = np.array(tree.tip_names, np.int32), (1 - saturation) ** 2
    occupancy = 1 / overlap.sum(1) @ filled
    columns = np.flatnonzero(occupancy >= OCCUPANCY * occupancy.max()).astype(np.int32)
    cells = np.minimum(rows[:, columns], PROTEIN.size) + (PROTEIN.size + 1) * np.arange(
        len(columns)
    )

    nest, enclosing = Nest([], []), list[_Estimate]()
    for piece in nested_pieces(tree, max(splitting.size, int(splitting.share * len(rows)))):
        if piece.depth > len(enclosing):  # Within a piece that stays whole.
            continue
        del enclosing[piece.depth :]
        members = tips[piece.rows]
        pairs = np.ix_(members, members)
        weight = 1 / overlap[pairs].sum(1)
        counts = _count_residues(cells[members], weight)
        moves = count_moves(rows, spans, members, weight, columns)
        estimate = _piece(counts, moves, enclosing[-1]) if enclosing else _whole(counts, moves)
        odds = estimate.frequencies / substitution()[0][:, None]
        nest.models.append(pack(odds, estimate.moves, columns))
        nest.sizes.append(len(members))
        identity = 1 - differences[pairs].sum() / max(len(members) * (len(members) - 1), 1)
        if identity < splitting.identity:
            enclosing.append(estimate)
    return nest


def _distinct(alignment: NDArray[np.uint8]) -> NDArray[np.uint8]:
    used = alignment.compress((alignment != GAP).any(0), axis=1)
    rows = np.unique(used.view(f"V{used.shape[1]}")).view(np.uint8).reshape(-1, used.shape[1])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(np.int64)]


def _count_residues(cells: NDArray[np.int64], weight: Floats) -> Floats:
    """Return weights by (residue, state). Gaps and ambiguities share a last code, and drop out."""
    states, codes = cells.shape[1], PROTEIN.size + 1
    counts = np.bincount(cells.ravel(), np.repeat(weight, states), states * codes)
    trace = 1e-3 * substitution()[0][:, None]  # For a column that a piece does not use.
    return counts.reshape(states, codes).T[:-1].astype(np.float32) + trace


def _whole(counts: Floats, moves: Floats) -> _Estimate:
    """A conserved column is trusted; a varied one may hold what has not been seen."""
    background, odds = substitution()
    observed = counts / counts.sum(0)
    variety = np.exp(-(observed * np.log(observed)).sum(0))
    related = background[:, None] * (odds @ observed)
    frequencies = _blend(counts, related, PRIOR_WEIGHT * variety, PRIOR_SHARE)
    return _Estimate(frequencies, _chances(moves + MOVES[:, :, None]))


def _piece(counts: Floats, moves: Floats, parent: _Estimate) -> _Estimate:
    """A residue changes into one that is like it, and that the parent allows in its column."""
    odds, allowed = substitution()[1] ** LIKENESS, parent.frequencies
    related = allowed * (odds @ (counts / counts.sum(0) / (odds @ allowed)))
    frequencies = _blend(counts, related, PARENT_WEIGHT, PARENT_SHARE)
    return _Estimate(frequencies, _chances(moves + PARENT_MOVES * parent.moves))


def _blend(counts: Floats, prior: Floats, weight: Floats | float, share: float) -> Floats:
    return prior + (1 - share) * ((counts + weight * prior) / (counts.sum(0) + weight) - prior)


def _chances(moves: Floats) -> Floats:
    floored = np.maximum(moves, 1e-4 * moves.sum(1, keepdims=True))  # Or nesting would underflow.
    return floored / floored.sum(1, keepdims=True)
