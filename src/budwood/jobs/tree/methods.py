"""Run each method of `infer` on checked input, and say what it found."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.jobs.tree.distances import measure, reordered
from budwood.jobs.tree.inputs import Alignment, absent, load_tree
from budwood.jobs.tree.models import model_for
from budwood.jobs.tree.request import Request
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


def by_distance(data: Alignment | DistanceMatrix, request: Request, threads: int) -> Found:
    from budwood.inference import distance_trees
    from budwood.inference.distances import pairwise_distances

    build = getattr(distance_trees, request.method)
    matrix, distance, model = measure(data, request.distance, request.model, threads)
    matrix = reordered(matrix, sorted(range(len(matrix.names)), key=matrix.names.__getitem__))
    tree = build(matrix.values, matrix.names)
    if isinstance(data, DistanceMatrix):
        return Found(tree)

    def again(names: list[str], rows: Codes, _: int) -> Tree:
        return build(pairwise_distances(rows, data.alphabet, distance, model=model).matrix, names)

    return Found(tree, model=model, again=again)


def by_parsimony(data: Alignment, request: Request, _: int) -> Found:
    from budwood.inference.parsimony import informative_sites
    from budwood.inference.parsimony_exact import infer_parsimony

    log.info("Informative columns: %s", f"{informative_sites(data.codes, data.alphabet).sum():,}")
    exact = request.exhaustive or None
    found = infer_parsimony(
        data.names, data.codes, data.alphabet, exact=exact, seed=request.seed, stage=log.info
    )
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


def by_likelihood(data: Alignment, request: Request, threads: int) -> Found:
    from budwood.inference.ml import infer_ml

    constraint = _constraint(data, request)
    spec = None if request.model is None else model_for(data, request.model)
    found = infer_ml(
        *(data.names, data.codes, data.alphabet, spec),
        thorough=request.thorough,
        exhaustive=request.exhaustive,
        constraint=constraint,
        supports=request.support in (None, "local") and not request.replicates,
        seed=request.seed,
        threads=threads,
        stage=log.info,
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


def by_mcmc(data: Alignment, request: Request, threads: int) -> Found:
    from budwood.inference.mcmc import sample_trees

    found = sample_trees(
        *(data.names, data.codes, data.alphabet, _spec(data, request, threads)),
        generations=request.generations,
        seed=request.seed,
        threads=threads,
        stage=log.info,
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


def _spec(data: Alignment, request: Request, threads: int) -> ModelSpec:
    if request.model is not None:
        return model_for(data, request.model)
    from budwood.inference.model_choice import choose_model
    from budwood.inference.parsimony_search import starting_tree

    tree, rows = starting_tree(data.names, data.codes, data.alphabet, seed=request.seed)
    candidates = choose_model(tree, data.codes[rows], data.alphabet, threads)
    _report_choice(candidates)
    return parse_model(candidates[0].name)


def _report_choice(candidates: Sequence["Candidate"]) -> None:
    best, *others = candidates
    behind = "".join(f"; {it.name} is {it.bic - best.bic:.1f} behind" for it in others[:1])
    log.info("Chose %s by BIC%s", best.name, behind)


def _constraint(data: Alignment, request: Request) -> Tree | None:
    if request.constraint is None:
        return None
    name, tree = load_tree(request.constraint, "--constraint")
    if unknown := absent(tree.tip_names, data.names):
        raise InputError(f"{name}: the constraint's tips {some(unknown)} are not in {data.source}")
    return tree
