"""Run two chains from different trees until they agree, and sum up what they sampled.

The priors are MrBayes's defaults: every topology equally likely; the tree's length exponential with
mean 10, shared out by a flat Dirichlet; flat Dirichlet rates and frequencies; the gamma shape
exponential with mean 1; a uniform share of invariant columns. Values that the model gives or
counts stay fixed.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, Alphabet
from budwood.core.errors import InputError
from budwood.core.simd import LANES
from budwood.core.tree import Tree
from budwood.core.workers import run_all
from budwood.inference.mcmc.chain import Chain, Sample, cycle_length
from budwood.inference.mcmc.convergence import (
    effective_size,
    scale_reduction,
    split_error,
    split_spread,
)
from budwood.inference.mcmc.summary import mean_model, named_values
from budwood.inference.packing import Codes
from budwood.inference.parsimony_search import starting_tree
from budwood.inference.splits import Splits, consensus
from budwood.inference.steps import UNKEPT, Steps
from budwood.likelihood.fit import refit, starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.patterns import Patterns, find_patterns
from budwood.likelihood.spec import ModelSpec, Part

CHAINS = 2
SAMPLES = 2000  # Of a chain, burn-in included.
BURN_IN = 0.25
MIN_GENERATIONS = 100
MAX_SPREAD, MAX_ERROR, MIN_ESS, MAX_PSRF = 0.015, 0.02, 200, 1.05

_MAX_WORK = 1e12  # Vector operations of a chain that is left to choose its length: minutes.
_BATCH = 20  # Samples between two chances for an interrupt.
_SECONDS_BETWEEN_CHECKPOINTS = 5.0


@dataclass(frozen=True)
class Posterior:
    tree: Tree  # The majority consensus, with mean lengths.
    supports: NDArray[np.float64]  # By node.
    model: Model  # Posterior means.
    trees: list[list[Tree]]  # By chain, after the burn-in.
    trace: dict[str, np.ndarray]  # A column for each quantity, with the burn-in.
    generations: int  # Proposals in each chain.
    burn_in: int
    split_spread: float
    split_error: float
    ess: dict[str, float]
    psrf: dict[str, float]
    converged: bool


def sample_trees(
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
    spec: ModelSpec | None,
    *,
    generations: int | None = None,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], None] = lambda _: None,
    steps: Steps = UNKEPT,
) -> Posterior:
    """Without `generations`, the run doubles until it converges or has taken some minutes."""
    if generations is not None and generations < MIN_GENERATIONS:
        raise InputError(f"a chain needs at least {MIN_GENERATIONS} generations, not {generations}")
    model, free = starting_model(alignment, alphabet, spec)
    free &= ~Part.LENGTHS
    tips, patterns = len(names), find_patterns(alignment)
    if tips == 1:
        tree = starting_tree(names, alignment, alphabet)[0]
        return Posterior(tree, np.full(1, np.nan), model, [[tree]], {}, 0, 0, 0, 0, {}, {}, True)
    if not len(patterns.counts):
        patterns = Patterns(np.full((tips, 1), GAP, np.uint8), np.zeros(1))
    slabs = -(-len(patterns.counts) // LANES) * len(model.rates)
    stage("Starting two chains")
    chains = [
        _start(names, alignment, patterns, model, free, rng)
        for rng in np.random.default_rng(seed).spawn(CHAINS)
    ]
    # A move sends a message from each node on a path to the top.
    work = 2 * np.sqrt(tips) * (slabs + 8) * alphabet.size * (alphabet.size + 6)
    most = generations or max(int(_MAX_WORK / work), SAMPLES)
    total = generations or min(SAMPLES * cycle_length(tips), most)
    if kept := steps.load("chains"):
        total, positions = kept
        for chain, position in zip(chains, positions, strict=True):
            chain.resume(position)
    saved = time.monotonic()
    while True:
        stage(f"Sampling to generation {total:,}")
        for stops in _batches(chains, total):
            run_all(methodcaller("sample_at", stops), chains, min(threads, CHAINS))
            if steps.keeper and time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                steps.save("chains", (total, [chain.position() for chain in chains]))
                saved = time.monotonic()
        posterior = _sum_up([chain.samples for chain in chains], free)
        if posterior.converged or 2 * total > most:
            return posterior
        total *= 2


def _start(
    names: Sequence[str],
    alignment: Codes,
    patterns: Patterns,
    model: Model,
    free: Part,
    rng: np.random.Generator,
) -> Chain:
    """Start from a parsimony tree of the chain's own, with lengths and a model fitted roughly."""
    tree, rows = starting_tree(names, alignment, model.alphabet, seed=int(rng.integers(2**32)))
    patterns, shortest = patterns.of_rows(rows), 0.2 / max(patterns.counts.sum(), 1)
    if patterns.counts.any():
        tree = tree.with_lengths(np.maximum(tree.length, shortest))
        tree, model, _ = refit(tree, patterns, model, free | Part.LENGTHS, tolerance=1e-4)
    return Chain(tree.with_lengths(np.maximum(tree.length, shortest)), patterns, model, free, rng)


def _batches(chains: list[Chain], total: int) -> Iterator[list[int]]:
    """Thin the samples, and yield where to take more, so that they spread evenly over `total`."""
    count = min(SAMPLES, total // 10)
    stops = [total * at // count for at in range(1, count + 1)]
    wanted, ahead = set(stops), [stop for stop in stops if stop > chains[0].generation]
    for chain in chains:
        chain.samples = [sample for sample in chain.samples if sample.generation in wanted]
    for at in range(0, len(ahead), _BATCH):
        yield ahead[at : at + _BATCH]


def _sum_up(chains: list[list[Sample]], free: Part) -> Posterior:
    samples, skipped = [it for chain in chains for it in chain], int(BURN_IN * len(chains[0]))
    values = {
        "log_likelihood": np.array([it.log_likelihood for it in samples]),
        "tree_length": np.array([it.tree.length[:-1].sum() for it in samples]),
        **named_values([it.model for it in samples], free),
    }
    settled = {name: column.reshape(CHAINS, -1)[:, skipped:] for name, column in values.items()}
    ess = {name: effective_size(rows) for name, rows in settled.items()}
    psrf = {name: scale_reduction(rows) for name, rows in settled.items()}
    # Copies, so that what a tree works out about itself does not stay with the chain.
    trees = [[replace(it.tree) for it in chain[skipped:]] for chain in chains]
    splits = Splits(trees[0][0].tip_names)
    hashes = [[splits.inner(tree) for tree in chain] for chain in trees]
    spread, error = split_spread(hashes), split_error(hashes)
    mixed = min(ess.values()) >= MIN_ESS and max(psrf.values()) <= MAX_PSRF
    trace = {
        "chain": np.repeat(np.arange(CHAINS) + 1, len(chains[0])),
        "generation": np.array([it.generation for it in samples]),
    }
    return Posterior(
        *consensus([tree for chain in trees for tree in chain]),
        mean_model([it.model for chain in chains for it in chain[skipped:]], free),
        trees,
        trace | values,
        chains[0][-1].generation,
        chains[0][skipped - 1].generation,
        spread,
        error,
        ess,
        psrf,
        mixed and spread <= MAX_SPREAD and error <= MAX_ERROR,
    )
