"""From an alignment to a tree, a model and supports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN, Alphabet
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.inference.ml import exhaustive as every
from budwood.inference.ml import strategies
from budwood.inference.ml.constraint import mark, resolve
from budwood.inference.ml.duplicates import group_rows, put_back
from budwood.inference.ml.search import Search
from budwood.inference.ml.supports import local_supports
from budwood.inference.ml.topology import Indices, Topology
from budwood.inference.model_choice import Candidate, choose_model
from budwood.inference.parsimony import with_parsimony_lengths
from budwood.inference.parsimony_search import starting_tree
from budwood.inference.steps import UNKEPT, Steps
from budwood.likelihood.fit import refit, starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.patterns import Patterns, find_patterns
from budwood.likelihood.spec import ModelSpec, Part, parse_model

ALWAYS_EXHAUSTIVE = 6  # Distinct sequences.
_SAMPLED_TIPS = 150  # For the first fit of the model.

Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class MlTree:
    tree: Tree  # Unrooted, and binary but for sets of identical sequences.
    model: Model
    log_likelihood: float
    supports: NDArray[np.float64]  # By node, from 0 to 1; NaN where there is none.
    candidates: Sequence[Candidate] = ()  # Best first, if the model was chosen.
    exhaustive: bool = False


def infer_ml(
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
    spec: ModelSpec | None,
    *,
    quick: bool = False,
    thorough: bool = False,
    exhaustive: bool = False,
    constraint: Tree | None = None,
    supports: bool = True,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], object] = lambda text: None,
    steps: Steps = UNKEPT,
) -> MlTree:
    """Search for the most likely tree; without a `spec`, under the model with the best BIC.

    The result has every split of the constraint, which may have polytomies and may lack tips.
    """
    if constraint is not None and (unknown := set(constraint.tip_names) - set(names)):
        raise InputError(f"the constraint has the tip {min(unknown)!r}, which the alignment lacks")
    groups = group_rows(names, alignment, constraint)
    if exhaustive and len(groups) > every.MAX_TIPS:
        raise InputError(
            f"an exhaustive search of {len(groups)} distinct sequences could not finish; "
            f"the limit is {every.MAX_TIPS}"
        )
    kept, distinct = [names[rows[0]] for rows in groups], alignment[[rows[0] for rows in groups]]
    patterns = find_patterns(distinct)
    if not len(patterns.counts):
        raise InputError("the alignment holds only gaps and unknown letters")
    constraint = _restrict(constraint, kept)

    def start(seed: int) -> tuple[Tree, Indices]:
        return first_tree(kept, distinct, alphabet, constraint, seed)

    stage("Building a starting tree")
    tree, rows = steps.once("start", lambda: start(seed))
    candidates: Sequence[Candidate] = ()
    if spec is None:
        stage("Choosing a model")
        candidates = steps.once(
            "models", partial(choose_model, tree, distinct[rows], alphabet, threads)
        )
        spec = parse_model(candidates[0].name)
    model, free = starting_model(alignment, alphabet, spec)
    free |= Part.LENGTHS
    model = steps.once(
        "fit", partial(_first_fit, tree, patterns.of_rows(rows), model, free, threads)
    )
    exhaustive |= len(kept) <= ALWAYS_EXHAUSTIVE
    found = np.full(len(tree), np.nan)
    if len(kept) < 4:
        tree, model, value = refit(tree, patterns.of_rows(rows), model, free, tolerance=1e-9)
    else:
        topology, rng = Topology.from_tree(tree, rows), np.random.default_rng(seed)
        search = Search(
            topology, patterns, model, free, mark(kept, constraint), rng, threads, steps
        )
        if exhaustive:
            strategies.exhaustive(search, stage)
        elif thorough:
            strategies.thorough(search, lambda seed: Topology.from_tree(*start(seed)), stage)
        elif quick:
            strategies.quick(search, stage)
        else:
            strategies.fast(search, stage)
        tree, slots = search.topology.to_tree(kept)
        model, value = search.model, search.log_likelihood
        if supports:
            stage("Measuring supports")
            found = local_supports(search)[slots]
    # The data say nothing of an empty row's length, and a long one would mislead rooting.
    empty = {name for name, row in zip(kept, distinct, strict=True) if row.min() >= UNKNOWN}
    tree = tree.with_lengths(np.where([it in empty for it in tree.labels], 0.0, tree.length))
    tree, found = put_back(tree, found, [[names[row] for row in rows] for rows in groups])
    return MlTree(tree, model, value, found, candidates, exhaustive)


def _restrict(constraint: Tree | None, names: Sequence[str]) -> Tree | None:
    """Keep these tips; fewer than four constrain nothing."""
    if constraint is None:
        return None
    present = set(names)
    wanted = np.array([name in present for name in constraint.tip_names])
    return constraint.keep_tips(wanted)[0] if wanted.sum() > 3 else None


def first_tree(
    names: Sequence[str], alignment: Codes, alphabet: Alphabet, constraint: Tree | None, seed: int
) -> tuple[Tree, Indices]:
    tree, rows = starting_tree(names, alignment, alphabet, seed=seed)
    if constraint is not None:
        tree, row_of = resolve(constraint, tree), {name: row for row, name in enumerate(names)}
        rows = np.array([row_of[name] for name in tree.tip_names])
        tree = with_parsimony_lengths(tree, alignment[rows], alphabet)
    shortest = 0.1 / alignment.shape[1]
    return replace(tree, length=np.maximum(tree.length, shortest)), rows


def _first_fit(tree: Tree, patterns: Patterns, model: Model, free: Part, threads: int) -> Model:
    """Fit the model roughly, to tips from all over the tree."""
    if free == Part.LENGTHS:
        return model
    rows = np.arange(0, len(tree.tips), 1 + len(tree.tips) // _SAMPLED_TIPS)
    tree = tree.keep_tips(np.isin(np.arange(len(tree.tips)), rows))[0]
    return refit(tree, patterns.of_rows(rows), model, free, tolerance=1e-3, threads=threads).model
