"""The steps of the quick, fast, thorough and exhaustive searches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.workers import ordered_map
from budwood.inference.ml.exhaustive import try_all
from budwood.inference.ml.moves import INTERCHANGE, MAX_RADIUS, REGRAFT, SMOOTH, Effort
from budwood.inference.ml.regions import Loaded, most_leaves
from budwood.inference.ml.search import Search
from budwood.inference.ml.topology import Topology
from budwood.inference.steps import UNKEPT
from budwood.likelihood.model import Model

Stage = Callable[[str], object]

# Posteriors below which a column's rate is left out.
_LOOSE_FLOOR, FAST_FLOOR, THOROUGH_FLOOR = 0.3, 0.05, 1e-3
# Gains, as shares of the log-likelihood, at which a fit stops.
_ROUGH, _GOOD, _EXACT = 3e-4, 2e-5, 1e-7

_FIRST = Effort(tolerance=0.1, margin=5.0, pull=0.5)
_LOOSE = Effort(tolerance=0.05, margin=6.0, cutoff=25.0, radius=20, tries=1, pull=1.0)
_CLOSE = Effort(tolerance=0.02, margin=8.0, cutoff=30.0, radius=15, tries=2)
_FURTHER = Effort(tolerance=0.02, margin=12.0, cutoff=70.0, radius=20, tries=3)
_WIDE = Effort(tolerance=0.005, margin=15.0, cutoff=100.0, radius=MAX_RADIUS, tries=4)
_SHAKEN = Effort(tolerance=0.02, margin=6.0, cutoff=25.0, radius=12, tries=1)
# Priors this weak decide only between arrangements that the data cannot tell apart.
_TIES = Effort(tolerance=0.01, margin=3.0, pull=0.25, balance=0.2)

_CUT_PASSES = 3  # At most, on a tree that is larger than a large region.
_FURTHER_PASSES = {DNA: 3, PROTEIN: 0}  # At most; one on protein would double the time.
# What the pass before must have gained: in all, and as a share of the log-likelihood.
_LEAST_WORTH, _WORTH_MORE = 10.0, 5e-5
_STARTS = 8
_PATCH = 30  # Nodes that are shaken together.
_MAX_ROUNDS, _IDLE_ROUNDS, _ROUND_GAIN = 30, 3, 0.5


def quick(search: Search, stage: Stage) -> None:
    stage("Searching by interchanges")
    search.lay_out(1.0)
    search.climb(_FIRST, INTERCHANGE)
    search.refit(_ROUGH)


def fast(search: Search, stage: Stage) -> None:
    quick(search, stage)
    stage("Searching by regrafts")
    search.lay_out(_LOOSE_FLOOR)
    is_cut = search.topology.tips > most_leaves(search.slabs.stride, large=True)
    for _ in range(_CUT_PASSES if is_cut else 1):
        if not _is_worth_more(search, search.climb(_LOOSE, large=True)):
            break
    search.lay_out(FAST_FLOOR)
    gain = search.climb(_CLOSE)
    for _ in range(_FURTHER_PASSES[search.model.alphabet]):
        if _is_worth_more(search, gain):
            gain = search.climb(_FURTHER, large=True)
    search.climb(_TIES, INTERCHANGE)
    stage("Fitting the model and the lengths")
    search.climb(_WIDE, SMOOTH)
    search.refit(_GOOD, survey=True)


def _is_worth_more(search: Search, gain: float) -> bool:
    return gain > max(_LEAST_WORTH, -_WORTH_MORE * search.log_likelihood)


def exhaustive(search: Search, stage: Stage) -> None:
    """The model is fitted to the best tree so far, and all are tried again if that changes."""
    stage("Trying every topology")
    search.lay_out(0.0)
    search.climb(_WIDE)
    search.refit(_EXACT)
    before = -np.inf
    while search.log_likelihood > before + 0.01:
        before = search.log_likelihood
        search.lay_out(0.0)
        search.step(partial(try_all, search))
        search.refit(_EXACT)


def thorough(search: Search, start: Callable[[int], Topology], stage: Stage) -> None:
    """Take the best of several starts, and shake it until that stops helping."""
    fast(search, stage)
    stage("Searching from other starting trees")

    def restart(seed: int) -> tuple[float, Topology, Model]:
        rng = np.random.default_rng(seed)
        other = replace(search, topology=start(seed), rng=rng, threads=1, steps=UNKEPT)
        fast(other, lambda text: None)
        return other.log_likelihood, other.topology, other.model

    seeds = search.rng.integers(2**31, size=_STARTS - 1).tolist()
    search.slabs.release()
    others = search.steps.each("start", seeds, lambda it: ordered_map(restart, it, search.threads))
    own = search.log_likelihood, search.topology, search.model
    _, topology, search.model = max([own, *others], key=lambda found: found[0])
    search.topology = topology.copy()
    search.lay_out(THOROUGH_FLOOR)
    search.climb(_WIDE, large=True)
    search.refit(_GOOD)
    idle = 0
    for number in range(1, _MAX_ROUNDS + 1):
        stage(f"Shaking the tree, round {number}: log-likelihood {search.log_likelihood:,.1f}")
        before, seed = search.log_likelihood, int(search.rng.integers(2**31))
        search.lay_out(THOROUGH_FLOOR)
        search.step(partial(search.visit, partial(_shake, seed=seed)))
        search.refit(_GOOD)
        idle = idle + 1 if search.log_likelihood < before + _ROUND_GAIN else 0
        if idle == _IDLE_ROUNDS:
            break
    search.climb(_TIES, INTERCHANGE)
    search.climb(_WIDE, large=True)
    search.refit(_EXACT)


def _shake(loaded: Loaded, seed: int) -> None:
    """The ratchet (Nixon 1999), a patch at a time: climb with resampled columns, then the real."""
    region = loaded.region
    rng = np.random.default_rng([seed, int(loaded.slots[0])])
    counts, leaves = region.counts.copy(), region.topology.tips
    best, kept = region.smooth(_SHAKEN), region.topology.copy()
    for centre in rng.integers(leaves - 2, size=3 + 2 * leaves // _PATCH).tolist():
        patch = region.around(np.array([leaves + centre]), _PATCH)
        for weights in (counts * rng.exponential(size=len(counts)), counts):
            region.counts[:] = weights
            region.pending[patch] = INTERCHANGE | REGRAFT
            value = region.climb(_SHAKEN)
        if value > best:
            best, kept = value, region.topology.copy()
        else:
            region.restore(kept)
    region.restore(kept)
