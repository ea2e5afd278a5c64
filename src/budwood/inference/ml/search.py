"""A tree and a model that are improved in turn."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from budwood.inference.ml.constraint import Marks
from budwood.inference.ml.moves import INTERCHANGE, REGRAFT, SMOOTH, Effort
from budwood.inference.ml.regions import Loaded, Regions
from budwood.inference.ml.topology import Topology
from budwood.likelihood.fit import refit
from budwood.likelihood.model import Model
from budwood.likelihood.patterns import Patterns
from budwood.likelihood.slabs import Slabs, rate_posteriors
from budwood.likelihood.spec import Part

_PASSES = 3  # Each after the first looks at the cuts of the one before.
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
    log_likelihood: float = -np.inf  # At the last `refit`.
    slabs: Slabs = field(init=False)

    def refit(self, tolerance: float) -> None:
        """Fit the model and all lengths together, under the whole mixture of rates."""
        tree, slots = self.topology.to_tree()
        patterns = self.patterns.of_rows(slots[tree.tips] // 3)
        tree, self.model, self.log_likelihood = refit(
            tree, patterns, self.model, self.free, tolerance=tolerance, threads=self.threads
        )
        self.topology.link(slots[:-1], self.topology.back[slots[:-1]], tree.length[:-1])

    def lay_out(self, floor: float) -> None:
        """Decide which rates each column may have from here on; see `Slabs`."""
        tree, slots = self.topology.to_tree()
        codes = self.patterns.codes[slots[tree.tips] // 3]
        posteriors = rate_posteriors(tree, codes, self.model, self.threads)
        self.slabs = Slabs(self.patterns, self.model, posteriors, floor)

    def visit(self, work: Callable[[Loaded], object], busy: np.ndarray | None = None) -> None:
        """Work on the regions that have a busy node, or on all."""
        if busy is None:
            busy = np.ones(len(self.topology.back) // 3, np.bool_)
        start = int(self.rng.integers(self.topology.tips))
        Regions(self.topology, self.slabs, self.marks, busy, start).visit(work, self.threads)

    def climb(self, effort: Effort, tasks: int = INTERCHANGE | REGRAFT) -> None:
        """Try these tasks everywhere, and again wherever something changes."""
        pending = np.full(len(self.topology.back) // 3, SMOOTH | tasks)

        def work(loaded: Loaded) -> None:
            region, slots, cuts = loaded
            leaves = region.topology.tips
            nodes = slots[3 * leaves :: 3] // 3
            region.pending[:] = pending[nodes]
            hindered = region.pending[region.topology.back[3 * cuts] // 3 - leaves] != 0
            region.climb(effort, tasks)
            unsettled = cuts[hindered | region.changed_near(cuts)]
            pending[nodes] = 0
            pending[nodes[region.around(unsettled, _NEAR_A_CUT * len(unsettled))]] = tasks

        for _ in range(_PASSES):
            if pending[self.topology.tips :].any():
                self.visit(work, pending != 0)
