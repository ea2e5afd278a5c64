"""Estimate an alignment and its tree in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, UNKNOWN, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, row_names
from budwood.inference.distance_trees import bme
from budwood.inference.distances import pairwise_distances
from budwood.inference.ml import infer_ml
from budwood.likelihood.fit import starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec
from budwood.msa.alignment import Msa, informative_columns
from budwood.msa.decomposition import Aligner, Decomposition, Merger, align_in_subsets, cut
from budwood.msa.guide import as_guide, tree_from_rows, tree_from_sequences
from budwood.msa.indels import fitted_scoring
from budwood.msa.progressive import REGION_SIZE, Merged, align_along, score_of
from budwood.msa.refine import refine
from budwood.msa.scoring import Scoring, default_model

_MOST_ITERATIONS = 6
# A round's gain in score, for each residue, that earns another; and that earns a fresh start.
_WORTHWHILE, _UNSETTLED = 0.005, 0.02
_RARE_INDELS = 0.5
_OWN_WAY = "clades", None, "progressive"  # Decomposition, subset aligner and merger.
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
    deadline = time.monotonic() + (np.inf if settings.time_limit is None else settings.time_limit)
    tree = tree_from_sequences(sequences, alphabet, threads) if start is None else as_guide(start)
    scoring = fitted_scoring(sequences, tree, default_model(sequences, alphabet))
    loop = _Loop(sequences, alphabet, settings, seed, threads, stage)
    iterations, searches = _plan(sequences, alphabet, tree, settings)
    stage("Making a quick first alignment" if iterations else "Aligning")
    started = time.monotonic()
    if iterations:
        draft = align_along(sequences, tree, scoring, consistent=False, threads=threads)
        loop.results.append(draft)
    else:
        loop.realign(tree, scoring, refines=False)
    for number in range(1, iterations + 1):
        spent, started = time.monotonic() - started, time.monotonic()
        if started + spent > deadline or (settings.iterations is None and loop.gain < _WORTHWHILE):
            break
        if searches:
            found = loop.tree_of(number - 1)
            tree = as_guide(found.tree)
            scoring = fitted_scoring(sequences, tree, found.model or scoring.model)
        else:
            tree = tree_from_rows(_masked_rows(sequences, loop.results[-1].msa), alphabet, threads)
        stage(f"Aligning along the tree (round {number})")
        loop.realign(tree, scoring, refines=searches and _needs_ancestors(tree, alphabet))
    if loop.refined and settings.iterations is None and time.monotonic() < deadline:
        loop.shed_the_tree(scoring)
        return loop.estimate(len(loop.results) - 1, wants_tree)
    return loop.estimate(loop.best, wants_tree)


def _plan(sequences: Batch, alphabet: Alphabet, tree: Tree, settings: Settings) -> tuple[int, bool]:
    """Return the most iterations, and whether each searches for its tree."""
    searches = len(sequences) >= _FEWEST_SEARCHED and _needs_ancestors(tree, alphabet)
    searches |= settings.tree_method is not None or (settings.iterations or 0) > 1
    usual = _MOST_ITERATIONS if searches else 1
    iterations = usual if settings.iterations is None else settings.iterations
    return iterations * (len(sequences) > 1), searches


@dataclass
class _Loop:
    """The alignments so far, and the trees that were made from them."""

    sequences: Batch
    alphabet: Alphabet
    settings: Settings
    seed: int
    threads: int
    stage: Callable[[str], object]
    results: list[Merged] = field(default_factory=list)
    trees: dict[int, Found] = field(default_factory=dict)
    refined: bool = False

    @property
    def gain(self) -> float:
        """The last round's gain in score, for each residue; the draft sets no mark."""
        earlier = max((result.score for result in self.results[1:-1]), default=-np.inf)
        return (self.results[-1].score - earlier) / len(self.sequences.data)

    def tree_of(self, number: int) -> Found:
        if number not in self.trees:
            self.stage("Estimating the tree")
            rows = _masked_rows(self.sequences, self.results[number].msa)
            found = estimate_tree(rows, self.alphabet, self.settings, self.seed, self.threads)
            self.trees[number] = found
        return self.trees[number]

    def realign(self, tree: Tree, scoring: Scoring, *, refines: bool) -> None:
        """With `refines`, a settled alignment is improved where it stands, not made anew."""
        sequences, settings, threads = self.sequences, self.settings, self.threads
        size = settings.subset_size or REGION_SIZE
        # Where indels are rare, third parties add nothing to what the ancestors say.
        consistent = not refines or scoring.indels > _RARE_INDELS
        how = settings.decomposition, settings.aligner, settings.merger
        if how != _OWN_WAY and len(sequences) > 1:
            subset = cut(tree, settings.decomposition, size)
            msa = align_in_subsets(
                sequences, tree, scoring, subset, *how[1:], consistent=consistent, threads=threads
            )
        elif refines and self.gain < _UNSETTLED:
            msa = refine(sequences, self.results[-1].msa, tree, scoring)
        else:
            result = align_along(
                sequences, tree, scoring, consistent=consistent, region_size=size, threads=threads
            )
            if not refines:
                self.results.append(result)
                return
            msa = refine(sequences, result.msa, tree, scoring)
        self.refined = refines and how == _OWN_WAY
        self.results.append(Merged(msa, score_of(sequences, msa, tree, scoring)))

    def shed_the_tree(self, scoring: Scoring) -> None:
        """Take the last tree from an alignment that owes little to the trees before it.

        An alignment of ancestors leans towards its guide tree wherever a gap could lie either
        way, and so hands that tree's errors on. One from pairs is less exact, but impartial.
        """
        sequences, best = self.sequences, self.best
        tree = as_guide(self.tree_of(best).tree)
        self.stage("Aligning from pairs, for an impartial tree")
        self.results.append(
            align_along(sequences, tree, scoring, consistent=True, threads=self.threads)
        )
        found = self.tree_of(len(self.results) - 1)
        self.stage("Aligning along that tree")
        tree = as_guide(found.tree)
        msa = refine(sequences, self.results[best].msa, tree, scoring)
        self.trees[len(self.results)] = found._replace(log_likelihood=None)
        self.results.append(Merged(msa, score_of(sequences, msa, tree, scoring)))

    @property
    def best(self) -> int:
        """The round with the best score; the draft only if there is no other."""
        scores = [result.score for result in self.results]
        return max(range(len(scores)), key=lambda number: (number > 0, scores[number]))

    def estimate(self, best: int, wants_tree: bool) -> Estimate:
        results = self.results
        tree, model = self.tree_of(best)[:2] if wants_tree else (None, None)
        likelihoods = {number: found.log_likelihood for number, found in self.trees.items()}
        rounds = [
            Round(result.score, likelihoods.get(number), result.msa.width, number == best)
            for number, result in enumerate(results)
        ]
        return Estimate(results[best].msa, tree, model, rounds)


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


def _masked_rows(sequences: Batch, msa: Msa) -> NDArray[np.uint8]:
    return msa.rows(sequences.data).compress(informative_columns(msa), axis=1)


def _needs_ancestors(tree: Tree, alphabet: Alphabet) -> bool:
    """Saturated nucleotides align well only through their ancestors, hence with a good tree."""
    start, stop = tree.tip_span
    below, tips = (stop - start)[:-1], len(tree.tips)
    mean_path = (tree.length[:-1] * below * (tips - below)).sum() / (tips * (tips - 1) / 2)
    return bool(alphabet is DNA and mean_path > _SATURATED)
