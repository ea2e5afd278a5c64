"""A tree and a model that are improved in turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.inference.ml.constraint import Marks
from budwood.inference.ml.moves import INTERCHANGE, REGRAFT, SMOOTH, Effort
from budwood.inference.ml.regions import Loaded, Regions
from budwood.inference.ml.topology import Topology
from budwood.inference.steps import UNKEPT, Result, Steps
from budwood.likelihood.fit import refit
from budwood.likelihood.gamma_peaks import highest_peak
from budwood.likelihood.model import Gamma, Model
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.slabs import Slabs, rate_posteriors
from budwood.likelihood.spec import Part

_PASSES = 3  # Each after the first looks at the cuts of the one before.
_RIPPLING_TIPS = 200
_NEAR_A_CUT = 12  # Nodes.


@dataclass(eq=False)
class Search:
    topology: Topology
    patterns: Patterns
    model: Model
    free: Part
    marks: Marks
    rng: np.random.Generator
    threads: int
    steps: Steps = UNKEPT
    log_likelihood: float = -np.inf  # At the last `refit`.
    slabs: Slabs = field(init=False)
    _taken: int = field(init=False, default=0)

    def step(self, work: Callable[[], Result]) -> Result:
        """Do work that changes the search, or take its outcome over from an earlier run."""

        def outcome() -> tuple[Result, Topology, Model, float, Any]:
            result, drawn = work(), self.rng.bit_generator.state
            return result, self.topology.copy(), self.model, self.log_likelihood, drawn

        self._taken += 1
        kept = self.steps.once(f"search{self._taken}", outcome)
        result, topology, self.model, self.log_likelihood, self.rng.bit_generator.state = kept
        self.topology = topology.copy()
        return result

    def refit(self, tolerance: float, *, survey: bool = False) -> None:
        """Fit the model and all lengths together, under the whole mixture of rates.

        A `survey` first looks for a higher peak than the nearest.
        """
        self.step(partial(self._refit, tolerance, survey))

    def _refit(self, tolerance: float, survey: bool) -> None:
        tree, slots = self.topology.to_tree()
        patterns = self.patterns.of_rows(slots[tree.tips] // 3)
        if survey and self._has_ripples():
            tree, self.model = highest_peak(tree, patterns, self.model, self.threads)
        tree, self.model, self.log_likelihood = refit(
            tree, patterns, self.model, self.free, tolerance=tolerance, threads=self.threads
        )
        self.topology.link(slots[:-1], self.topology.back[slots[:-1]], tree.length[:-1])

    def _has_ripples(self) -> bool:
        plain_gamma = isinstance(self.model.variation, Gamma) and not self.model.invariant
        return plain_gamma and Part.VARIATION in self.free and self.topology.tips > _RIPPLING_TIPS

    def lay_out(self, floor: float) -> None:
        """Decide which rates each column may have from here on; see `Slabs`."""
        tree, slots = self.topology.to_tree()
        codes = self.patterns.codes[slots[tree.tips] // 3]
        posteriors = rate_posteriors(tree, codes, self.model, self.threads)
        self.slabs = Slabs(self.patterns, self.model, posteriors, floor)

    def visit(
        self,
        work: Callable[[Loaded], object],
        busy: NDArray[np.bool_] | None = None,
        *,
        large: bool = False,
    ) -> None:
        """Work on the regions that have a busy node, or on all."""
        if busy is None:
            busy = np.ones(len(self.topology.back) // 3, np.bool_)
        regions = Regions(self.topology, self.slabs, self.marks, busy, self.rng, large)
        regions.visit(work, self.threads)
        if large:
            self.slabs.release()

    def climb(
        self, effort: Effort, tasks: int = INTERCHANGE | REGRAFT, *, large: bool = False
    ) -> float:
        """Try these tasks everywhere, and again wherever something changes; return the gain."""
        return self.step(partial(self._climb, effort, tasks, large))

    def _climb(self, effort: Effort, tasks: int, large: bool) -> float:
        gains: list[float] = []
        pending = np.full(len(self.topology.back) // 3, SMOOTH | tasks)

        def work(loaded: Loaded) -> None:
            region, slots, cuts = loaded
            leaves = region.topology.tips
            nodes = slots[3 * leaves :: 3] // 3
            region.pending[:] = pending[nodes]
            hindered = region.pending[region.topology.back[3 * cuts] // 3 - leaves] != 0
            smoothed = region.sweep(SMOOTH, effort)
            gains.append(region.climb(effort, tasks) - smoothed)
            unsettled = cuts[hindered | region.changed_near(cuts)]
            pending[nodes] = 0
            pending[nodes[region.around(unsettled, _NEAR_A_CUT * len(unsettled))]] = tasks

        for number in range(_PASSES):
            if pending[self.topology.tips :].any():
                self.visit(work, pending != 0, large=large and number == 0)
        return math.fsum(gains)
