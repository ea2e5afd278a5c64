"""Run each method of `infer` on checked input, and say what it found."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.inference.bootstrap import replicates, supports
from budwood.jobs.tree.distances import measure, reordered
from budwood.jobs.tree.inputs import Alignment
from budwood.jobs.tree.problem import Problem
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec, Part, parse_model

if TYPE_CHECKING:
    from budwood.inference.model_choice import Candidate

Codes = NDArray[np.uint8]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Convergence:
    converged: bool
    generations: int  # Of each chain.
    burn_in: int
    split_spread: float  # The mean standard deviation of split frequencies between the chains.
    split_error: float  # The largest standard error of a split's frequency.
    ess: dict[str, float]  # Effective sample sizes.
    psrf: dict[str, float]  # Potential scale reduction factors.
    trace: dict[str, NDArray[np.number]] = field(repr=False)  # By column, with the burn-in.


@dataclass(frozen=True, eq=False)
class Found:
    tree: Tree
    supports: NDArray[np.float64] | None = None
    model: Model | None = None
    log_likelihood: float | None = None
    parsimony: int | None = None
    trees: Sequence[Tree] = ()  # Equally short, or sampled.
    convergence: Convergence | None = None
    again: Callable[[list[str], Codes, int], Tree] | None = None  # On other rows, with a seed.


def solve(problem: Problem[Any]) -> Found:
    request, methods = (
        problem.request,
        {"ml": _by_likelihood, "parsimony": _by_parsimony, "mcmc": _by_mcmc},
    )
    found = methods.get(request.method, _by_distance)(problem)
    if not request.replicates:
        return found
    trees, transfer = _bootstrap(problem, found), request.support == "transfer"
    values = supports(found.tree, trees, transfer=transfer, threads=problem.threads)
    return replace(found, supports=values, trees=trees)


def _bootstrap(problem: Problem[Alignment], found: Found) -> list[Tree]:
    data, count, trees = problem.data, problem.request.replicates, []

    def infer_shuffled(rows: Codes, seed: int) -> Tree:
        """In a fixed order, ties would always break the same way, and so seem well supported."""
        assert found.again
        order = np.random.default_rng(seed).permutation(len(rows))
        return found.again([data.names[row] for row in order], rows[order], seed)

    how = problem.request.seed, problem.threads, problem.steps
    for tree in replicates(infer_shuffled, data.codes, count, *how):
        trees.append(tree)
        if 5 * len(trees) % count < 5:
            log.info("Bootstrap: %d of %d replicates", len(trees), count)
    return trees


def _by_distance(problem: Problem[Alignment | DistanceMatrix]) -> Found:
    from budwood.inference import distance_trees
    from budwood.inference.distances import pairwise_distances

    data, request = problem.data, problem.request
    build = getattr(distance_trees, request.method)
    matrix, distance, model = measure(data, request.distance, problem.spec, problem.threads)
    matrix = reordered(matrix, sorted(range(len(matrix.names)), key=matrix.names.__getitem__))
    tree = build(matrix.values, matrix.names)
    if isinstance(data, DistanceMatrix):
        return Found(tree)

    def again(names: list[str], rows: Codes, _: int) -> Tree:
        return build(pairwise_distances(rows, data.alphabet, distance, model=model).matrix, names)

    return Found(tree, model=model, again=again)


def _by_parsimony(problem: Problem[Alignment]) -> Found:
    from budwood.inference.parsimony import informative_sites
    from budwood.inference.parsimony_exact import infer_parsimony

    data, request = problem.data, problem.request
    log.info("Informative columns: %s", f"{informative_sites(data.codes, data.alphabet).sum():,}")
    search = partial(
        infer_parsimony, exact=request.exhaustive or None, seed=request.seed, stage=log.info
    )
    found = problem.steps.once("shortest", partial(search, data.names, data.codes, data.alphabet))
    proof = "no tree is shorter" if found.exact else "the shortest that the search found"
    log.info("Parsimony length: %d (%s)", found.score, proof)
    if len(found.trees) > 1:
        more = "" if found.complete else "more than "
        log.warning("%s trees are equally short; this is the first", f"{more}{len(found.trees):,}")

    def again(names: list[str], rows: Codes, seed: int) -> Tree:
        trees = infer_parsimony(
            names, rows, data.alphabet, exact=request.exhaustive, seed=seed
        ).trees
        return trees[seed % len(trees)]

    return Found(found.trees[0], parsimony=found.score, trees=found.trees, again=again)


def _by_likelihood(problem: Problem[Alignment]) -> Found:
    from budwood.inference.ml import infer_ml

    data, request, constraint = problem.data, problem.request, problem.constraint
    found = infer_ml(
        *(data.names, data.codes, data.alphabet, problem.spec),
        thorough=request.thorough,
        exhaustive=request.exhaustive,
        constraint=constraint,
        supports=request.has_local_supports,
        seed=request.seed,
        threads=problem.threads,
        stage=log.info,
        steps=problem.steps,
    )
    if found.candidates:
        _report_choice(found.candidates)
    log.info("Model: %s", found.model)
    log.info("Log-likelihood: %.4f", found.log_likelihood)

    def again(names: list[str], rows: Codes, seed: int) -> Tree:
        return infer_ml(
            *(names, rows, data.alphabet, ModelSpec(found.model, Part.LENGTHS)),
            thorough=request.thorough,
            exhaustive=request.exhaustive,
            constraint=constraint,
            supports=False,
            seed=seed,
        ).tree

    return Found(found.tree, found.supports, found.model, found.log_likelihood, again=again)


def _by_mcmc(problem: Problem[Alignment]) -> Found:
    from budwood.inference.mcmc import sample_trees

    data, request = problem.data, problem.request
    found = sample_trees(
        *(data.names, data.codes, data.alphabet, problem.spec or _chosen_spec(problem)),
        generations=request.generations,
        seed=request.seed,
        threads=problem.threads,
        stage=log.info,
        steps=problem.steps,
    )
    figures = Convergence(
        *(found.converged, found.generations, found.burn_in, found.split_spread),
        *(found.split_error, found.ess, found.psrf, found.trace),
    )
    samples = [tree for chain in found.trees for tree in chain]
    _report_convergence(figures, len(samples))
    return Found(found.tree, found.supports, found.model, trees=samples, convergence=figures)


def _report_convergence(figures: Convergence, samples: int) -> None:
    log.info(
        f"{samples:,} samples from two chains of {figures.generations:,} generations, "
        f"after a burn-in of {figures.burn_in:,}"
    )
    log.info("Mean standard deviation of split frequencies: %.4f", figures.split_spread)
    log.info("Largest standard error of a split's frequency: %.4f", figures.split_error)
    for name, size in figures.ess.items():
        log.info("  %-16s ESS %6.0f   PSRF %.3f", name, size, figures.psrf[name])
    if not figures.converged:
        log.warning("the chains have not converged; give more --generations")


def _chosen_spec(problem: Problem[Alignment]) -> ModelSpec:
    from budwood.inference.model_choice import choose_model
    from budwood.inference.parsimony_search import starting_tree

    data, seed = problem.data, problem.request.seed
    tree, rows = starting_tree(data.names, data.codes, data.alphabet, seed=seed)
    choose = partial(choose_model, tree, data.codes[rows], data.alphabet, problem.threads)
    candidates = problem.steps.once("models", choose)
    _report_choice(candidates)
    return parse_model(candidates[0].name)


def _report_choice(candidates: Sequence["Candidate"]) -> None:
    best, *others = candidates
    behind = "".join(f"; {it.name} is {it.bic - best.bic:.1f} behind" for it in others[:1])
    log.info("Chose %s by BIC%s", best.name, behind)
