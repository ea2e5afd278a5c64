"""Align further sequences to a backbone through its ensemble of HMMs, as UPP does."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN, Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch, gather
from budwood.core.tree import Tree
from budwood.core.workers import run_all
from budwood.ensemble.align import align
from budwood.ensemble.band import align_along
from budwood.ensemble.ensemble import Ensemble, build_ensemble
from budwood.ensemble.viterbi import IMPOSSIBLE, Matrix, Profiles, fill, new_matrix
from budwood.msa.backbone import Rows, chunks
from budwood.msa.pieces import add_pieces
from budwood.msa.strands import turn


class Draft(NamedTuple):
    """An alignment in the making: `columns` is -1 for a residue that has none yet."""

    sequences: Batch
    columns: NDArray[np.int32]
    reversed: NDArray[np.bool_]
    unrelated: NDArray[np.bool_]

    @classmethod
    def of(cls, sequences: Batch) -> "Draft":
        flags = np.zeros((2, len(sequences)), np.bool_)
        own = Batch(sequences.data.copy(), sequences.offsets)
        return cls(own, np.full(len(own.data), -1, np.int32), *flags)

    def of_row(self, row: int) -> NDArray[np.int32]:
        return self.columns[self.sequences.offsets[row] : self.sequences.offsets[row + 1]]


def add_rows(
    draft: Draft,
    rows: Rows,
    tree: Tree,
    backbone: NDArray[np.uint8],
    alphabet: Alphabet,
    *,
    orient: bool,
    threads: int,
) -> None:
    """Give the rows the columns of a backbone, whose rows follow the tree's tips."""
    ensemble = build_ensemble(tree, backbone, alphabet, threads=threads)

    def add(chunk: Rows) -> None:
        queries = draft.sequences.take(chunk)
        found = align(ensemble, queries)
        opposed = found.strand < 0
        accepted = found.homologous & (orient | ~opposed)
        draft.reversed[chunk] = accepted & opposed
        turn(draft.sequences, chunk[accepted & opposed])
        for at, row in enumerate(chunk.tolist()):
            if accepted[at]:
                path = found.columns[queries.offsets[at] : queries.offsets[at + 1]]
                draft.of_row(row)[:] = path[:: found.strand[at]]
            elif queries[at].min(initial=UNKNOWN) < UNKNOWN:
                draft.unrelated[row] = True
                _align_anyway(ensemble, queries[at], draft.of_row(row))
        related = chunk[accepted]
        positions = gather(draft.sequences.offsets, related)[0]
        columns = draft.columns[positions]
        add_pieces(ensemble, draft.sequences.take(related), columns, backbone.shape[1])
        draft.columns[positions] = columns

    run_all(add, chunks(draft.sequences, rows), threads)


def _align_anyway(ensemble: Ensemble, query: NDArray[np.uint8], path: NDArray[np.int32]) -> None:
    """A fit too weak to prove homology is still the best guess, if there is homology."""
    profiles, models = ensemble.profiles, np.union1d(ensemble.screen, [ensemble.root])
    matrix = new_matrix(len(query), int(profiles.length.max()))
    _best_path(profiles, models, np.minimum(query, ensemble.router.letters), matrix, path)


@kernel
def _best_path(
    profiles: Profiles,
    models: NDArray[np.int64],
    query: NDArray[np.uint8],
    matrix: Matrix,
    path: NDArray[np.int32],
) -> None:
    end = np.zeros((1, 2), np.int64)
    best, best_score = models[0], np.int64(IMPOSSIBLE)
    for model in models:
        score, row, state = fill(profiles, model, query, matrix, np.bool_(False))
        if score > best_score:
            best, best_score, end[0, 0], end[0, 1] = model, score, row, state
    align_along(profiles, best, query, end, np.int64(1), best_score, matrix, path)
