"""The nested ensemble of one family (Nguyen et al. 2016).

The whole family has a model, and so has every piece cut from its tree. All share their match
columns. A piece's estimates lean on those of the piece that it was cut from.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, PROTEIN, Alphabet
from budwood.core.tree import row_names
from budwood.ensemble.decompose import nested_pieces
from budwood.families.estimates import (
    Counts,
    Rows,
    as_model,
    count,
    estimate_piece,
    estimate_whole,
    spans_of,
)
from budwood.families.library import Nest
from budwood.inference.distance_trees import nj
from budwood.inference.distances import pairwise_distances

MAX_ROWS = 3000  # The tree takes quadratic time, and more rows add little to the models.
OCCUPANCY = 0.2  # Of a match column, relative to the fullest.
UNRELATED = 0.9  # The share of differences from which two rows no longer share their weight.


class Splitting(NamedTuple):
    """A piece is cut while it exceeds both the size and the share, and is below the identity."""

    size: int = 10
    share: float = 0.1
    identity: float = 0.4


def nested_models(
    alignment: NDArray[np.uint8], splitting: Splitting, alphabet: Alphabet = PROTEIN
) -> Nest:
    """Take rows of codes, none empty. Their order, and copies, make no difference."""
    rows = _distinct(alignment)
    differences = pairwise_distances(rows, alphabet, "p").matrix
    saturation = np.minimum(differences / np.float32(UNRELATED), 1)
    tree = nj(-np.log1p(-0.95 * saturation), row_names(len(rows)))
    tips, overlap = np.array(tree.tip_names, np.int32), (1 - saturation) ** 2
    occupancy = 1 / overlap.sum(1) @ (rows != GAP)
    columns = np.flatnonzero(occupancy >= OCCUPANCY * occupancy.max()).astype(np.int32)
    aligned = Rows(rows, spans_of(rows), columns, alphabet)

    nest, enclosing = Nest([], []), list[Counts]()
    for piece in nested_pieces(tree, max(splitting.size, int(splitting.share * len(rows)))):
        if piece.depth > len(enclosing):  # Within a piece that stays whole.
            continue
        del enclosing[piece.depth :]
        members = tips[piece.rows]
        pairs = np.ix_(members, members)
        counts = count(aligned, members, 1 / overlap[pairs].sum(1))
        if enclosing:
            estimate = estimate_piece(counts, enclosing[-1], alphabet)
        else:
            estimate = estimate_whole(counts, alphabet)
        nest.models.append(as_model(estimate, aligned))
        nest.sizes.append(len(members))
        identity = 1 - differences[pairs].sum() / max(len(members) * (len(members) - 1), 1)
        if identity < splitting.identity:
            enclosing.append(estimate)
    return nest


def memory_of_nesting(rows: int, columns: int) -> int:
    return 6 * rows * columns + min(rows, MAX_ROWS) * (32 * min(rows, MAX_ROWS) + 8 * columns)


def _distinct(alignment: NDArray[np.uint8]) -> NDArray[np.uint8]:
    used = alignment.compress((alignment != GAP).any(0), axis=1)
    rows = np.unique(used.view(f"V{used.shape[1]}")).view(np.uint8).reshape(-1, used.shape[1])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(np.int64)]
