"""Estimate an alignment and its tree in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, UNKNOWN, Alphabet
from budwood.core.choices import Decomposition, Merger, TreeMethod
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, row_names
from budwood.inference.distance_trees import bme
from budwood.inference.distances import pairwise_distances
from budwood.inference.ml import infer_ml
from budwood.likelihood.fit import starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec
from budwood.msa.alignment import Msa, informative_columns, masked_rows
from budwood.msa.decomposition import Aligner, align_in_subsets, cut
from budwood.msa.following import score_of
from budwood.msa.guide import as_guide, tree_from_rows, tree_from_sequences
from budwood.msa.indels import fitted_scoring
from budwood.msa.means import SERIAL, Means
from budwood.msa.progressive import REGION_SIZE, Merged, align_along
from budwood.msa.refine import refine
from budwood.msa.scoring import Scoring, default_model

_MOST_ITERATIONS, _MOST_PASSES = 6, 4
_WORTHWHILE = 0.005  # The gain in score, for each residue, by which a round or pass earns another.
_RARE_INDELS = 0.5
_OWN_WAY = "clades", None, "progressive"  # Decomposition, subset aligner and merger.
SATURATED = 1.2  # Substitutions per site.
FEWEST_SEARCHED = 20  # Below this, a tree search does not improve the alignment.


@dataclass(frozen=True)
class Settings:
    """What is None is chosen from the data."""

    decomposition: Decomposition = "clades"
    subset_size: int | None = None
    aligner: Aligner | None = None
    merger: Merger = "progressive"
    tree_method: TreeMethod | None = None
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
    means: Means = SERIAL,
) -> Estimate:
    """Take distinct sequences of codes without gaps, on one strand, and none empty.

    A quick first alignment only gives the first tree. Of the later ones, that with the best score
    is kept. The likelihood would not do: it ignores gaps, and so rewards forced matches.
    """
    deadline = time.monotonic() + (np.inf if settings.time_limit is None else settings.time_limit)
    if start is None:
        first_tree = partial(tree_from_sequences, sequences, alphabet, means.threads)
        tree = means.steps.once("guide", first_tree)
    else:
        tree = as_guide(start)
    scoring = fitted_scoring(sequences, tree, default_model(sequences, alphabet))
    loop = _Loop(sequences, alphabet, settings, seed, means)
    iterations, searches = _plan(sequences, alphabet, tree, settings)
    means.stage("Making a quick first alignment" if iterations else "Aligning")
    started = time.monotonic()
    if iterations:
        loop.add(partial(align_along, sequences, tree, scoring, consistent=False))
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
            tree = tree_from_rows(loop.rows_of(number - 1), alphabet, means.threads)
        means.stage(f"Aligning along the tree (round {number})")
        loop.realign(tree, scoring, refines=searches and _needs_ancestors(tree, alphabet))
    if loop.refined and settings.iterations is None and time.monotonic() < deadline:
        loop.shed_the_tree(scoring)
        return loop.estimate(len(loop.results) - 1, wants_tree)
    return loop.estimate(loop.best, wants_tree)


def _plan(sequences: Batch, alphabet: Alphabet, tree: Tree, settings: Settings) -> tuple[int, bool]:
    """Return the most iterations, and whether each searches for its tree."""
    searches = len(sequences) >= FEWEST_SEARCHED and _needs_ancestors(tree, alphabet)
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
    means: Means
    results: list[Merged] = field(default_factory=list)
    trees: dict[int, Found] = field(default_factory=dict)
    refined: bool = False

    @property
    def gain(self) -> float:
        """The last round's gain in score, for each residue; the draft sets no mark."""
        earlier = max((result.score for result in self.results[1:-1]), default=-np.inf)
        return (self.results[-1].score - earlier) / len(self.sequences.data)

    def rows_of(self, number: int) -> NDArray[np.uint8]:
        msa = self.results[number].msa
        return masked_rows(self.sequences, msa, informative_columns(msa))

    def tree_of(self, number: int) -> Found:
        if number not in self.trees:
            self.means.stage("Estimating the tree")
            rows, means = self.rows_of(number), self.means.within(f"round{number}")
            self.trees[number] = estimate_tree(rows, self.alphabet, self.settings, self.seed, means)
        return self.trees[number]

    def add(self, align: Callable[..., Merged]) -> None:
        """Take the next alignment from an earlier run, or else from `align(means=...)`."""
        means = self.means.within(f"round{len(self.results)}")
        self.results.append(means.steps.once("alignment", partial(align, means=means)))

    def realign(self, tree: Tree, scoring: Scoring, *, refines: bool) -> None:
        """With `refines`, only the draft is made anew; a later alignment is improved in place."""
        sequences, settings = self.sequences, self.settings
        size = settings.subset_size or REGION_SIZE
        # Where indels are rare, third parties add nothing to what the ancestors say.
        consistent = not refines or scoring.indels > _RARE_INDELS
        how = settings.decomposition, settings.aligner, settings.merger

        def align(means: Means) -> Merged:
            if how != _OWN_WAY and len(sequences) > 1:
                subset = cut(tree, settings.decomposition, size)
                msa = align_in_subsets(
                    sequences, tree, scoring, subset, *how[1:], consistent=consistent, means=means
                )
                return Merged(msa, score_of(sequences, msa, tree, scoring))
            if refines and len(self.results) > 1:
                return self.polish(Merged(self.results[-1].msa, -np.inf), tree, scoring, means)
            anew = align_along(
                sequences, tree, scoring, consistent=consistent, region_size=size, means=means
            )
            return self.polish(anew, tree, scoring, means) if refines else anew

        self.add(align)
        self.refined = refines and how == _OWN_WAY

    def polish(self, result: Merged, tree: Tree, scoring: Scoring, means: Means) -> Merged:
        """Refine until that gains little. The score is that under this tree, if it is known."""
        for number in range(_MOST_PASSES):
            again = partial(refine, self.sequences, result.msa, tree, scoring, means.workers)
            before, result = result.score, means.steps.once(f"pass{number}", again)
            if result.score - before < _WORTHWHILE * len(self.sequences.data):
                break
        return result

    def shed_the_tree(self, scoring: Scoring) -> None:
        """Refine once more, along the tree of an alignment that owes little to the trees before it.

        An alignment of ancestors leans towards its guide tree wherever a gap could lie either
        way, and so hands that tree's errors on. One from pairs is less exact, but impartial.
        """
        sequences, best = self.sequences, self.results[self.best].msa
        tree = as_guide(self.tree_of(self.best).tree)
        self.means.stage("Aligning from pairs, for an impartial tree")
        self.add(partial(align_along, sequences, tree, scoring, consistent=True, near=best))
        found = self.tree_of(len(self.results) - 1)
        self.means.stage("Aligning along that tree")
        self.add(
            lambda means: refine(sequences, best, as_guide(found.tree), scoring, means.workers)
        )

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
    rows: NDArray[np.uint8], alphabet: Alphabet, settings: Settings, seed: int, means: Means
) -> Found:
    """Return a tree whose tips are named by row number."""
    by_distance = settings.tree_method == "bme" or rows.min() >= UNKNOWN
    if not by_distance:
        means.vet(rows)
    names, threads, steps = row_names(len(rows)), means.threads, means.steps.within("tree")

    def search() -> Found:
        if by_distance:
            distances = pairwise_distances(rows, alphabet, threads=threads).matrix
            return Found(bme(distances, names), None, None)
        spec = ModelSpec(*starting_model(rows, alphabet, settings.model))
        found = infer_ml(
            names, rows, alphabet, spec, supports=False, seed=seed, threads=threads, steps=steps
        )
        return Found(found.tree, found.model, found.log_likelihood)

    return steps.once("found", search)


def _needs_ancestors(tree: Tree, alphabet: Alphabet) -> bool:
    """Saturated nucleotides align well only through their ancestors, hence with a good tree."""
    start, stop = tree.tip_span
    below, tips = (stop - start)[:-1], len(tree.tips)
    mean_path = (tree.length[:-1] * below * (tips - below)).sum() / (tips * (tips - 1) / 2)
    return bool(alphabet is DNA and mean_path > SATURATED)
