"""Align further sequences to a backbone through its ensemble of HMMs, as UPP does."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN, Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch, gather
from budwood.core.tree import Tree
from budwood.ensemble.align import align
from budwood.ensemble.band import align_along
from budwood.ensemble.ensemble import Ensemble, build_ensemble
from budwood.ensemble.viterbi import IMPOSSIBLE, Matrix, Profiles, fill, new_matrix
from budwood.msa.backbone import Rows, chunks
from budwood.msa.means import Means
from budwood.msa.pieces import add_pieces
from budwood.msa.strands import turn

_BATCHES = 64  # Enough to share out evenly, unless their size is then outside these residues:
_SMALLEST_BATCH, LARGEST_BATCH = 10_000, 500_000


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


class _Added(NamedTuple):
    columns: NDArray[np.int32]  # Of the residues once the reversed sequences are turned round.
    reversed: NDArray[np.bool_]
    unrelated: NDArray[np.bool_]


class _Target(NamedTuple):
    ensemble: Ensemble
    width: int
    orient: bool


def add_rows(
    draft: Draft,
    rows: Rows,
    backbone: Callable[[], tuple[Tree, NDArray[np.uint8]]],
    alphabet: Alphabet,
    *,
    orient: bool,
    means: Means,
) -> None:
    """Give the rows the columns of a backbone: a tree, and rows that follow its tips."""

    def run(rest: Sequence[Rows]) -> Iterator[_Added]:
        tree, aligned = backbone()
        ensemble = build_ensemble(tree, aligned, alphabet, threads=means.threads)
        target = _Target(ensemble, aligned.shape[1], orient)
        return means.workers.map(_add, target, map(draft.sequences.take, rest))

    size = np.clip(draft.sequences.lengths[rows].sum() // _BATCHES, _SMALLEST_BATCH, LARGEST_BATCH)
    batches = chunks(draft.sequences, rows, int(size))
    for batch, added in zip(batches, means.steps.each("added", batches, run), strict=True):
        draft.columns[gather(draft.sequences.offsets, batch)[0]] = added.columns
        draft.reversed[batch], draft.unrelated[batch] = added.reversed, added.unrelated
        turn(draft.sequences, batch[added.reversed])


def _add(target: _Target, queries: Batch) -> _Added:
    ensemble, draft = target.ensemble, Draft.of(queries)
    found = align(ensemble, queries)
    accepted = found.homologous & (target.orient | (found.strand >= 0))
    draft.reversed[:] = accepted & (found.strand < 0)
    turn(draft.sequences, np.flatnonzero(draft.reversed))
    for row in range(len(queries)):
        if accepted[row]:
            path = found.columns[queries.offsets[row] : queries.offsets[row + 1]]
            draft.of_row(row)[:] = path[:: found.strand[row]]
        elif queries[row].min(initial=UNKNOWN) < UNKNOWN:
            draft.unrelated[row] = True
            _align_anyway(ensemble, queries[row], draft.of_row(row))
    related = np.flatnonzero(accepted)
    positions = gather(queries.offsets, related)[0]
    columns = draft.columns[positions]
    add_pieces(ensemble, draft.sequences.take(related), columns, target.width)
    draft.columns[positions] = columns
    return _Added(draft.columns, draft.reversed, draft.unrelated)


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
