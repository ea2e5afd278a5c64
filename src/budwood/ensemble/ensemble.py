"""Build the ensemble of profile HMMs for a reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, Alphabet
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.ensemble import profiles as P
from budwood.ensemble.decompose import nested_pieces
from budwood.ensemble.profiles import Composition, Model, Survey, compose, estimate, join, survey
from budwood.ensemble.router import Router, build_router
from budwood.ensemble.viterbi import BIT, Profiles, fill, new_matrix

SUBSET_SIZE = 20
SAMPLE_SIZE = 24  # Rows that stand for an enclosing piece.
SCREEN_SAMPLE_SIZE = 256
PROBES = 24
PROBE_BITS = 200  # A probe is 100 nucleotides or 46 amino acids.
RECOGNISED = 35.0  # Bits.


class Ensemble(NamedTuple):
    """Model i is subset i. Coarser models follow, which screen the queries that k-mers miss.

    Each subset is behind one screen: the largest piece around it whose model still recognises
    that piece's own sequences. On a fast-evolving reference that is the subset itself.
    """

    profiles: Profiles
    router: Router
    screens: NDArray[np.int64]  # (screen, 3): its model, its first subset, and past its last.
    background: NDArray[np.float32]
    piece: NDArray[np.int32]  # The subset of each node of the tree.


def build_ensemble(
    tree: Tree,
    alignment: NDArray[np.uint8],
    alphabet: Alphabet,
    *,
    subset_size: int | None = None,
    threads: int = 1,
) -> Ensemble:
    """Build a model for each piece of `centroid_subsets(tree, subset_size)`."""
    facts = survey(alignment, alphabet.size)
    subsets: list[NDArray[np.int32]] = []
    piece = np.empty(len(tree), np.int32)
    screens: list[tuple[int, Model | None]] = []  # The first subset, and a coarser model.

    def descend() -> Iterator[tuple[NDArray[np.int32], Composition | None]]:
        enclosing: list[Composition | None] = [None]
        screen_depth = len(tree)
        for depth, nodes, rows, final in nested_pieces(tree, subset_size or SUBSET_SIZE):
            del enclosing[depth + 1 :]
            if depth <= screen_depth:
                coarse = None if final else _screen(alignment, facts, rows, enclosing[-1])
                screen_depth = depth if final or coarse else len(tree)
                if final or coarse:
                    screens.append((len(subsets), coarse))
            if final:
                piece[nodes] = len(subsets)
                subsets.append(rows)
                yield rows, enclosing[-1]
            else:
                sample = _spread(facts, rows, SAMPLE_SIZE if depth else SCREEN_SAMPLE_SIZE)
                enclosing.append(compose(alignment, facts, sample, enclosing[-1]))

    def model(task: tuple[NDArray[np.int32], Composition | None]) -> Model:
        rows, prior = task
        composition = compose(alignment, facts, rows, prior)
        wanted = (alignment[rows] != GAP).sum(0, dtype=np.int32) > P.MIN_OCCUPANCY * len(rows)
        if prior:
            wanted |= prior.occupancy > P.PARENT_OCCUPANCY
        return estimate(alignment, facts, rows, composition, wanted)

    models = list(ordered_map(model, descend(), threads))
    table = np.full((len(screens), 3), len(subsets), np.int64)
    for index, (first, coarse) in enumerate(screens):
        table[index, :2] = len(models) if coarse else first, first
        models += [coarse] if coarse else []
    table[:-1, 2] = table[1:, 1]
    profiles = join(models)
    del models
    router = build_router(alignment, subsets, profiles)
    return Ensemble(profiles, router, table, facts.background, piece)


def _spread(facts: Survey, rows: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """Pick up to `count` rows, evenly along the tree."""
    if len(rows) <= count:
        return rows
    along = np.cumsum(facts.distance[rows], dtype=np.float64)
    return np.unique(rows[np.searchsorted(along, (np.arange(count) + 0.5) * along[-1] / count)])


def _screen(
    alignment: NDArray[np.uint8], facts: Survey, rows: NDArray[np.int32], prior: Composition | None
) -> Model | None:
    """Return one model of the rows, if it recognises fragments of rows that it has not seen."""
    held_out = _spread(facts, rows[1::4], PROBES)
    sample = _spread(facts, np.setdiff1d(rows, held_out), SCREEN_SAMPLE_SIZE)
    composition = compose(alignment, facts, sample, prior)
    model = estimate(alignment, facts, sample, composition, composition.occupancy > 0.4)
    letters = len(facts.background)
    size = int(PROBE_BITS / np.log2(letters))
    profiles, matrix = join([model]), new_matrix(size, model.length)
    matrix.band[:] = 0, len(model.scores), 0
    bits = []
    for index in range(PROBES):
        residues = alignment[held_out[index % len(held_out)]]
        residues = np.minimum(residues[residues != GAP], letters)
        start = int(index * 0.618 % 1 * max(len(residues) - size, 0))
        bits.append(fill(profiles, 0, residues[start : start + size], matrix, False)[0] / BIT)
    return model if np.quantile(bits, 0.1) >= RECOGNISED else None
