"""Work on a large tree a few hundred tips at a time, with the rest summed up at the cuts.

That bounds memory, keeps messages in cache, and gives threads work whose result does not depend
on their number. Each pass cuts elsewhere. No subtree can move across a cut, though, so some passes
take regions as large as memory allows, one at a time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.workers import run_all
from budwood.inference.ml.constraint import Marks
from budwood.inference.ml.region import Region
from budwood.inference.ml.topology import Indices, Topology, following, preceding
from budwood.likelihood.kernels import Floats
from budwood.likelihood.slabs import Slabs

_SMALL_LEAVES, _MIN_LEAVES = 600, 32
_SMALL_BYTES, _LARGE_BYTES = 2**28, 2**30  # Of messages: one region's, and all threads'.


class Loaded(NamedTuple):
    region: Region
    slots: Indices  # The tree's slot for each of the region's; an inner node's first faces up.
    cuts: Indices  # The leaves that are not tips.


class _Crossing(NamedTuple):
    """All that lies on one side of a cut."""

    partial: Floats
    size: int
    mark: int


def most_leaves(stride: int, large: bool) -> int:
    by_leaf = 12 * stride  # Three messages.
    most = _LARGE_BYTES // by_leaf if large else min(_SMALL_BYTES // by_leaf, _SMALL_LEAVES)
    return max(most, _MIN_LEAVES)


@kernel
def _cut(back: Indices, order: Indices, busy: NDArray[np.bool_], limit: int) -> Indices:
    """Number the regions from the top down, and return each inner node's; -1 for a tip."""
    tips = len(back) // 6 + 1
    sizes, owner = np.ones(len(busy), np.int64), np.full(len(busy), -1, np.int64)
    tops = np.zeros(len(busy), np.bool_)
    for at in range(len(order) - 1, -1, -1):
        slot = order[at]
        if slot >= 3 * tips:
            size = sizes[back[following(slot)] // 3] + sizes[back[preceding(slot)] // 3]
            enough = (limit + 1) // 2 if busy[slot // 3] else (limit + 3) // 4
            tops[slot // 3] = at == 0 or (size >= enough and tips > limit)
            sizes[slot // 3] = 1 if tops[slot // 3] else size
    count = 0
    for slot in order:
        if tops[slot // 3]:
            owner[slot // 3], count = count, count + 1
        elif slot >= 3 * tips:
            owner[slot // 3] = owner[back[slot] // 3]
    return owner


class Regions:
    """One way to cut a tree, which avoids busy nodes where it can."""

    def __init__(
        self,
        topology: Topology,
        slabs: Slabs,
        marks: Marks,
        busy: NDArray[np.bool_],
        rng: np.random.Generator,
        large: bool,
    ) -> None:
        self._topology, self._slabs, self._marks = topology, slabs, marks
        order = topology.descend(int(rng.integers(topology.tips)))
        limit = most_leaves(slabs.stride, large)
        if topology.tips > limit:
            limit = int(limit * rng.uniform(0.6, 1.0))
        self._most_threads = max(most_leaves(slabs.stride, large=True) // limit, 1)
        self._owner = _cut(topology.back, order, busy, limit)
        inner = order[order >= 3 * topology.tips]
        owners = self._owner[inner // 3]
        ends = np.cumsum(np.bincount(owners))[:-1]
        self._members = np.split(inner[np.argsort(owners, kind="stable")], ends)
        self._above = [int(self._owner[topology.back[slots[0]] // 3]) for slots in self._members]
        self._needed = [bool(busy[slots // 3].any()) for slots in self._members]
        depths = [0] * len(self._members)
        for number in range(1, len(depths)):
            depths[number] = depths[self._above[number]] + 1
        self._waves: list[list[int]] = [[] for _ in range(max(depths) + 1)]
        for number, depth in enumerate(depths):
            self._waves[depth].append(number)
        for number in range(len(depths) - 1, 0, -1):
            self._needed[self._above[number]] |= self._needed[number]
        self._crossings: dict[tuple[int, int], _Crossing] = {}  # By regions: from, to.

    def visit(self, work: Callable[[Loaded], object], threads: int) -> None:
        """Work on each region with a busy node, and copy its changes into the tree."""

        def rise(number: int) -> None:
            self._cross(self._load(number), number, 0)

        def fall(number: int) -> None:
            loaded = self._load(number)
            work(loaded)
            for leaf in loaded.cuts[loaded.cuts > 0].tolist():
                self._cross(loaded, number, leaf)
            local, slots = loaded.region.topology, loaded.slots
            own = np.arange(3 * local.tips, len(slots))
            self._topology.link(slots[own], slots[local.back[own]], local.length[own])

        threads = min(threads, self._most_threads)
        for wave in self._waves[:0:-1]:
            run_all(rise, wave, threads)
        for wave in self._waves:
            run_all(fall, [number for number in wave if self._needed[number]], threads)

    def _cross(self, loaded: Loaded, number: int, leaf: int) -> None:
        neighbour = int(self._owner[loaded.slots[3 * leaf] // 3])
        region = loaded.region
        size, mark = (int(np.delete(it, leaf).sum()) for it in (region.sizes, region.marks))
        self._crossings[number, neighbour] = _Crossing(region.look_from(leaf), size, mark)

    def _load(self, number: int) -> Loaded:
        """Leaf 0 is the way up."""
        back, upward = self._topology.back, self._members[number][:, None]
        own = (upward - upward % 3 + (upward + np.arange(3)) % 3).ravel()
        ports = back[own][self._owner[back[own] // 3] != number]
        slots = np.concatenate([np.repeat(ports, 3), own])
        sorter = np.argsort(slots, kind="stable")
        local = sorter[np.searchsorted(slots, back[slots], sorter=sorter)]
        neighbours = self._owner[ports // 3]
        tips, cuts = np.flatnonzero(neighbours < 0), np.flatnonzero(neighbours >= 0)
        keys = {leaf: (int(neighbours[leaf]), number) for leaf in cuts.tolist()}
        known = {leaf: self._crossings[key] for leaf, key in keys.items() if key in self._crossings}
        sizes, marks = np.ones(len(ports), np.int64), np.zeros(len(ports), np.int64)
        marks[tips] = self._marks.keys[ports[tips] // 3]
        for leaf, crossing in known.items():
            sizes[leaf], marks[leaf] = crossing.size, crossing.mark
        topology = Topology(local, self._topology.length[slots])
        region = Region(self._slabs, topology, sizes, marks, self._marks.fixed)
        region.give_rows(tips, ports[tips] // 3)
        for leaf, crossing in known.items():
            region.give_partial(leaf, crossing.partial)
        return Loaded(region, slots, cuts)
