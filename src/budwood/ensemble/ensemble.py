"""Build the ensemble of profile HMMs for a reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, Alphabet
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.ensemble.decompose import nested_pieces
from budwood.ensemble.profiles import Composition, Model, coarse_model, compose, join, subset_model
from budwood.ensemble.router import Router, build_router
from budwood.ensemble.significance import independent_states
from budwood.ensemble.survey import Survey, spread, survey
from budwood.ensemble.viterbi import BIT, Profiles, fill, new_matrix

PRIOR_ROWS = 24  # Rows that stand for an enclosing piece.
COARSE_ROWS = 256  # Rows that stand for the whole reference, or for a screen's piece.
ROUTED_ROWS = 200  # Of a subset; with more, it would have most k-mers by chance.
PROBES = 24
PROBE_BITS = 200  # A probe is 100 nucleotides or 46 amino acids.
RECOGNISED = 35.0  # Bits that nine probes in ten must reach.


class Ensemble(NamedTuple):
    """Model i is subset i. Coarser models follow, to find the queries that k-mers miss.

    A subset's screen is the largest piece around it whose model recognises that piece's own
    sequences: the whole of a conserved reference, but the subset itself on a saturated one.
    """

    profiles: Profiles
    router: Router
    root: int  # The model of the whole reference.
    screen: NDArray[np.int64]  # A model, by subset.
    screen_count: int  # Distinct screens, the root included.
    searched: float  # Independent states that a query meets, over both strands.
    background: NDArray[np.float32]
    piece: NDArray[np.int32]  # The subset of each node of the tree.


def default_subset_size(tips: int) -> int:
    """Smaller subsets align better, but their number sets the memory and the router's time.

    A huge reference is dense, so its larger subsets are hardly more diverse.
    """
    return max(5, round(tips**0.5 / 5), round(tips**0.8 / 100))


def build_ensemble(
    tree: Tree,
    alignment: NDArray[np.uint8],
    alphabet: Alphabet,
    *,
    subset_size: int | None = None,
    threads: int = 1,
) -> Ensemble:
    """Build a model for each piece of `centroid_subsets(tree, subset_size)`."""
    size = subset_size or default_subset_size(len(alignment))
    reference = survey(alignment, alphabet.size)
    piece = np.empty(len(tree), np.int32)
    subsets: list[NDArray[np.int32]] = []
    coarse: list[Model] = []
    behind: list[int | None] = []  # Each subset's screen among the coarse models.

    def descend() -> Iterator[tuple[NDArray[np.int32], Composition | None]]:
        enclosing: list[tuple[Composition | None, int | None]] = [(None, None)]
        for depth, nodes, rows, final in nested_pieces(tree, size):
            del enclosing[depth + 1 :]
            prior, screen = enclosing[-1]
            if final:
                piece[nodes] = len(subsets)
                subsets.append(rows)
                behind.append(screen)
                yield rows, prior
                continue
            if screen is None:
                model, recognises = _propose_screen(reference, rows, prior)
                screen = len(coarse) if recognises else None
                if recognises or depth == 0:
                    coarse.append(model)
            sample = spread(reference, rows, PRIOR_ROWS if depth else COARSE_ROWS)
            enclosing.append((compose(reference, sample, prior), screen))

    models = list(ordered_map(lambda task: subset_model(reference, *task), descend(), threads))
    profiles = join(models + coarse)
    del models
    router = build_router(
        alignment, [spread(reference, rows, ROUTED_ROWS) for rows in subsets], profiles
    )
    root = len(subsets) if coarse else 0
    screens = [subset if at is None else root + at for subset, at in enumerate(behind)]
    count = len({root, *screens})
    strands = 2 if alphabet is DNA else 1
    searched = strands * independent_states(profiles, reference.background, root, count)
    return Ensemble(
        profiles,
        router,
        root,
        np.array(screens, np.int64),
        count,
        searched,
        reference.background,
        piece,
    )


def _propose_screen(
    reference: Survey, rows: NDArray[np.int32], prior: Composition | None
) -> tuple[Model, bool]:
    """Return one model of the rows, and whether it finds fragments of rows that it has not seen."""
    held_out = spread(reference, rows[1::4], PROBES)
    sample = spread(reference, np.setdiff1d(rows, held_out), COARSE_ROWS)
    model = coarse_model(reference, sample, prior)
    letters = len(reference.background)
    size = int(PROBE_BITS / np.log2(letters))
    profiles, matrix = join([model]), new_matrix(size, model.length)
    misses = 0
    for index in range(PROBES):
        residues = reference.alignment[held_out[index % len(held_out)]]
        residues = np.minimum(residues[residues != GAP], letters)
        start = int(index * 0.618 % 1 * max(len(residues) - size, 0))  # Spread along the gene.
        score = fill(profiles, 0, residues[start : start + size], matrix, False)[0]
        misses += score < RECOGNISED * BIT
        if misses > PROBES // 10:
            return model, False
    return model, True
