"""Estimate an alignment and its tree in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, UNKNOWN, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.inference.distance_trees import bme
from budwood.inference.distances import pairwise_distances
from budwood.inference.ml import infer_ml
from budwood.likelihood.fit import starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec
from budwood.msa.alignment import Msa
from budwood.msa.decomposition import Aligner, Decomposition, Merger, align_in_subsets, cut
from budwood.msa.guide import (
    MOST_COMPARED,
    as_guide,
    row_names,
    tree_from_rows,
    tree_from_sequences,
)
from budwood.msa.indels import fitted_scoring
from budwood.msa.progressive import REGION_SIZE, Merged, align_along, follow
from budwood.msa.scoring import Scoring, default_model
from budwood.msa.subset import masked_rows

_MOST_ITERATIONS = 5
_WORTHWHILE = 0.004  # A round's gain in score, for each residue, that earns another.
_SATURATED = 1.2  # Substitutions per site.
_FEWEST_SEARCHED = 20  # Below this, a tree search does not improve the alignment.


@dataclass(frozen=True)
class Settings:
    """What is None is chosen from the data."""

    decomposition: Decomposition = "clades"
    subset_size: int | None = None
    aligner: Aligner | None = None
    merger: Merger = "progressive"
    tree_method: Literal["ml", "bme"] | None = None
    model: ModelSpec | None = None
    iterations: int | None = None
    time_limit: float | None = None  # Seconds; no round starts that would pass it.


class Round(NamedTuple):
    score: float  # The log odds that the sequences are related as the tree and alignment say.
    log_likelihood: float | None  # Of its masked alignment, if an ML tree was made from that.
    width: int
    kept: bool


class Found(NamedTuple):
    tree: Tree
    model: Model | None
    log_likelihood: float | None


class Estimate(NamedTuple):
    msa: Msa
    tree: Tree | None  # Its tips are named by row number.
    model: Model | None
    rounds: list[Round]


def co_estimate(
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings,
    *,
    start: Tree | None = None,
    wants_tree: bool = True,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], object] = lambda text: None,
) -> Estimate:
    """Take distinct sequences of codes without gaps, on one strand, and none empty.

    A quick first alignment only gives the first tree. Of the later ones, that with the best score
    is kept. The likelihood would not do: it ignores gaps, and so rewards forced matches.
    """
    began = time.monotonic()
    model = default_model(sequences, alphabet)
    tree = tree_from_sequences(sequences, alphabet, threads) if start is None else as_guide(start)
    # Saturated nucleotides align only through their ancestors, which need a good tree and model.
    searches = alphabet is DNA and len(sequences) >= _FEWEST_SEARCHED and _is_saturated(tree)
    searches |= settings.tree_method is not None or (settings.iterations or 0) > 1
    usual = _MOST_ITERATIONS if searches else int(len(sequences) <= MOST_COMPARED)
    iterations = usual if settings.iterations is None else settings.iterations
    iterations *= len(sequences) > 1
    results: list[Merged] = []
    trees: dict[int, Found] = {}

    def search(number: int) -> Found:
        if number not in trees:
            stage("Estimating the tree")
            rows = masked_rows(sequences, results[number].msa)
            trees[number] = estimate_tree(rows, alphabet, settings, seed, threads)
        return trees[number]

    for number in range(iterations + 1):
        started = time.monotonic()
        if number and searches:
            found = search(number - 1)
            tree, model = as_guide(found.tree), found.model or model
        elif number:
            tree = tree_from_rows(masked_rows(sequences, results[-1].msa), alphabet, threads)
        if searches or not number:
            scoring = fitted_scoring(sequences, tree, model)
        if number or not iterations:
            stage(f"Aligning along the tree (round {number})" if searches else "Aligning")
            results.append(_realign(sequences, tree, scoring, settings, threads))
        else:
            stage("Making a quick first alignment")
            results.append(align_along(sequences, tree, scoring, consistent=False, threads=threads))
        gain = results[-1].score - max((it.score for it in results[1:-1]), default=-np.inf)
        if settings.iterations is None and gain < _WORTHWHILE * len(sequences.data):
            break
        now = time.monotonic()
        if settings.time_limit is not None and 2 * now - started - began > settings.time_limit:
            break

    best = max(range(len(results)), key=lambda number: (number > 0, results[number].score))
    final = search(best) if wants_tree else None
    rounds = [
        Round(it.score, trees[at].log_likelihood if at in trees else None, it.msa.width, at == best)
        for at, it in enumerate(results)
    ]
    return Estimate(results[best].msa, final and final.tree, final and final.model, rounds)


def estimate_tree(
    rows: NDArray[np.uint8], alphabet: Alphabet, settings: Settings, seed: int, threads: int
) -> Found:
    """Return a tree whose tips are named by row number."""
    names = row_names(len(rows))
    if settings.tree_method == "bme" or rows.min() >= UNKNOWN:
        distances = pairwise_distances(rows, alphabet, threads=threads).matrix
        return Found(bme(distances, names), None, None)
    spec = ModelSpec(*starting_model(rows, alphabet, settings.model))
    found = infer_ml(names, rows, alphabet, spec, supports=False, seed=seed, threads=threads)
    return Found(found.tree, found.model, found.log_likelihood)


def _realign(
    sequences: Batch, tree: Tree, scoring: Scoring, settings: Settings, threads: int
) -> Merged:
    size = settings.subset_size or REGION_SIZE
    # Where indels are rare, the model holds so well that third parties add nothing to ancestors.
    consistent = scoring.indels > 0.5 or not _is_saturated(tree)
    if (settings.decomposition, settings.aligner, settings.merger) == (
        "clades",
        None,
        "progressive",
    ):
        return align_along(
            sequences, tree, scoring, consistent=consistent, region_size=size, threads=threads
        )
    msa = align_in_subsets(
        *(sequences, tree, scoring, cut(tree, settings.decomposition, size)),
        *(settings.aligner, settings.merger),
        consistent=consistent,
        threads=threads,
    )
    return Merged(msa, follow(sequences, msa, tree, scoring, scored=True)[1])


def _is_saturated(tree: Tree) -> bool:
    """Tell whether the mean path between two tips is too long for their pairwise alignment."""
    start, stop = tree.tip_span
    below, tips = (stop - start)[:-1], len(tree.tips)
    paths = (tree.length[:-1] * below * (tips - below)).sum()
    return bool(paths > _SATURATED * tips * (tips - 1) / 2)
