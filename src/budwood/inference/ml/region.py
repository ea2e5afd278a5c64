"""A piece of a tree, loaded for the kernels of `moves`."""

import numpy as np
from numpy.typing import NDArray

from budwood.inference.ml import moves
from budwood.inference.ml.moves import INTERCHANGE, REGRAFT, SMOOTH, WEIGH, Effort, State
from budwood.inference.ml.topology import Indices, Topology
from budwood.likelihood.kernels import Floats
from budwood.likelihood.messages import ONES
from budwood.likelihood.slabs import Slabs

_MAX_SWEEPS = 40
_NO_LOGS = np.empty((1, 0, 0))


class Region:
    """Uses its thread's engine, so a thread has one region at a time."""

    def __init__(
        self, slabs: Slabs, topology: Topology, sizes: Indices, marks: Indices, fixed: Indices
    ) -> None:
        """The caller then gives each leaf a row or a partial; sizes and marks are by leaf."""
        leaves, nodes = topology.tips, len(topology.back) // 3
        count = nodes + leaves + 1
        self._slabs, self._nodes = slabs, nodes
        self._engine = slabs.engine(moves.FIRST_NODE + count)
        self._state = state = State(
            leaves,
            back=np.arange(3 * count),
            length=np.zeros(3 * count),
            facing=3 * np.arange(count),
            place=np.append(moves.FIRST_NODE + np.arange(count - 1), ONES) * slabs.stride,
            pending=np.zeros(count, np.int64),
            marks=np.concatenate([np.zeros(nodes, np.int64), marks, [0]]),
            sizes=np.concatenate([np.zeros(nodes, np.int64), sizes, [0]]),
            fixed=fixed,
            stack=np.empty(count + 8 * moves.MAX_RADIUS, np.int64),
            log_lengths=np.zeros(1),
            shortlist=np.empty((moves.MAX_TRIES, 2)),
        )
        self.topology = Topology(state.back[: 3 * nodes], state.length[: 3 * nodes])
        self.pending = state.pending[leaves:nodes]  # By inner node.
        self.counts = self._engine.counts  # By column; whoever changes them changes them back.
        self.sizes, self.marks = sizes, marks
        self._partials = state.place[nodes:-1]
        self.restore(topology)

    def give_rows(self, leaves: Indices, rows: Indices) -> None:
        self._slabs.fill(self._engine, rows, self._partials[leaves])

    def give_partial(self, leaf: int, partial: Floats) -> None:
        self._message(self._partials[leaf])[:] = partial

    def look_from(self, leaf: int) -> Floats:
        """Return the partial of all but a leaf, at the inner end of that leaf's edge."""
        target = self._state.place[leaf]
        moves.look_from(self._engine, self._state, leaf, target)
        return self._message(target).copy()

    def restore(self, topology: Topology) -> None:
        """Take another tree on the same leaves."""
        state, leaves = self._state, self._state.leaves
        self.topology.back[:], self.topology.length[:] = topology.back, topology.length
        state.back[1 : 3 * leaves : 3] = 3 * (self._nodes + np.arange(leaves))
        state.back[2 : 3 * leaves : 3] = 3 * (self._nodes + leaves)
        state.facing[: self._nodes] = -1

    def sweep(self, task: int, effort: Effort) -> float:
        return moves.sweep(self._engine, self._state, task, effort, _NO_LOGS)

    def smooth(self, effort: Effort) -> float:
        """Fit every length once; return the log-likelihood."""
        self.pending |= SMOOTH
        return self.sweep(SMOOTH, effort)

    def climb(self, effort: Effort, tasks: int = INTERCHANGE | REGRAFT) -> float:
        """Work until none of these tasks is pending, cheapest first; return the log-likelihood."""
        value = self.sweep(SMOOTH, effort)
        for _ in range(_MAX_SWEEPS):
            waiting = int(np.bitwise_or.reduce(self.pending)) & tasks
            if not waiting:
                break
            value = self.sweep(INTERCHANGE if waiting & INTERCHANGE else REGRAFT, effort)
        return value

    def weigh(self, inner: Indices, effort: Effort) -> NDArray[np.float64]:
        """For the edge at the first slot of some inner nodes, score the three arrangements.

        The result is (nodes, 3, columns), with the present arrangement first.
        """
        logs = np.zeros((len(self.pending), 3, len(self._slabs.counts)))
        self.pending[:] = 0
        self.pending[inner] = WEIGH
        moves.sweep(self._engine, self._state, WEIGH, effort, logs)
        return logs[inner]

    def around(self, nodes: Indices, most: int) -> Indices:
        """Return about so many inner nodes nearest to some nodes, as indices into `pending`."""
        leaves, neighbours = self.topology.tips, self.topology.back.reshape(-1, 3) // 3
        found = np.zeros(len(self._state.facing), np.bool_)
        found[nodes] = True
        inner = found[leaves : self._nodes]
        while np.count_nonzero(inner) < min(most, len(inner)):
            found[neighbours[found[: self._nodes]]] = True
        return np.flatnonzero(inner)

    def changed_near(self, leaves: Indices) -> NDArray[np.bool_]:
        return self._state.pending[leaves] != 0

    def obeys_constraint(self, effort: Effort) -> bool:
        self._state.marks[: self._nodes] = 0  # The node that is scored at would keep an old one.
        self.sweep(SMOOTH, effort)
        sides = self._state.marks[: self._nodes]
        return bool(np.isin(self._state.fixed, [sides, self.marks.sum() - sides]).all())

    def _message(self, offset: int) -> Floats:
        return self._engine.work[offset : offset + self._slabs.stride]
