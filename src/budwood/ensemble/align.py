"""Align queries to a reference through its ensemble."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, gather, owners
from budwood.ensemble.ensemble import Ensemble
from budwood.ensemble.search import find_hits

MAX_ALIGNMENTS = 8  # Of one query, under TIPP's rule.


@dataclass(frozen=True, slots=True, eq=False)
class Alignments:
    """`columns` runs parallel to the queries' data; the other arrays go by query."""

    columns: NDArray[np.int32]  # Of each residue as given; -1 if inserted, clipped or off target.
    strand: NDArray[np.int8]  # -1 if the reverse complement was aligned: its columns decrease.
    score: NDArray[np.float32]  # Bits, net of biased composition.
    subset: NDArray[np.int32]
    # Bits above the score that shows homology. A near miss keeps its columns; below that, -inf.
    margin: NDArray[np.float32]

    @property
    def homologous(self) -> NDArray[np.bool_]:
        return self.margin >= 0


def align(ensemble: Ensemble, queries: Batch) -> Alignments:
    """Align each query, given as codes without gaps, with its best model."""
    hits = find_hits(ensemble, queries, 1)
    return Alignments(
        hits.columns[0], hits.strand[0], hits.score[0], hits.subset[0], hits.margin[0]
    )


def align_several(
    ensemble: Ensemble, queries: Batch, support: float = 0.95
) -> tuple[NDArray[np.int64], NDArray[np.float32], Alignments]:
    """Align each query with as many of its best models as hold `support` of the odds, as in TIPP.

    Return each alignment's query and weight, and the alignments of `queries.take(query)`. A
    query's alignments are adjacent, best first, and their weights sum to 1.
    """
    hits = find_hits(ensemble, queries, MAX_ALIGNMENTS)
    order = np.argsort(-hits.score.T, axis=1, kind="stable")
    bits = np.take_along_axis(hits.score.T.astype(np.float64), order, axis=1)
    bits[:, 1:][np.take_along_axis(hits.margin.T, order, axis=1)[:, 1:] < 0] = -np.inf
    odds = np.exp2(bits - bits[:, :1])
    before = np.cumsum(odds, axis=1) - odds
    odds[:, 1:] *= (before < support * odds.sum(1, keepdims=True))[:, 1:]
    query, place = np.nonzero(odds)
    hit = order[query, place], query
    positions, offsets = gather(queries.offsets, query)
    columns = hits.columns[hit[0][owners(offsets)], positions]
    weight = (odds / odds.sum(1, keepdims=True))[query, place].astype(np.float32)
    chosen = hits.strand[hit], hits.score[hit], hits.subset[hit], hits.margin[hit]
    return query, weight, Alignments(columns, *chosen)
