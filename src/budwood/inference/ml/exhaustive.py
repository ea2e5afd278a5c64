"""Fit every topology of a few tips."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from budwood.inference.ml.moves import Effort
from budwood.inference.ml.region import Region
from budwood.inference.ml.search import Search
from budwood.inference.ml.topology import Topology

MAX_TIPS = 9  # 135,135 topologies; ten tips have 15 times as many.
_EFFORT = Effort(tolerance=1e-4)
_MAX_ROUNDS = 50


def topologies(tips: int, length: float) -> Iterator[Topology]:
    """Add each tip after the third to every edge in turn."""
    for choices in product(*(range(2 * tip - 3) for tip in range(3, tips))):
        edges = [(3 * tip, 3 * tips + tip) for tip in range(3)]
        for tip, choice in enumerate(choices, 3):
            (near, far), joint = edges[choice], 3 * (tips + tip - 2)
            edges[choice] = near, joint
            edges += [(far, joint + 1), (3 * tip, joint + 2)]
        topology = Topology(np.zeros(6 * tips - 6, np.int64), np.zeros(6 * tips - 6))
        ends = np.array(edges)
        topology.link(ends[:, 0], ends[:, 1], length)
        yield topology


def try_all(search: Search) -> None:
    """Take the best topology that the constraint allows, under the present model."""
    tips = search.topology.tips
    region = Region(search.slabs, search.topology, np.ones(tips, np.int64), *search.marks)
    region.give_rows(np.arange(tips), np.arange(tips))
    best = _settle(region, -np.inf)
    search.topology = region.topology.copy()
    for topology in topologies(tips, search.topology.length[3 * tips :].mean()):
        region.restore(topology)
        if len(search.marks.fixed) and not region.obeys_constraint(_EFFORT):
            continue
        if (value := _settle(region, best)) > best + _EFFORT.tolerance:
            best, search.topology = value, region.topology.copy()


def _settle(region: Region, rival: float) -> float:
    """Fit the lengths, until they settle or gain too slowly ever to reach a rival."""
    value = region.smooth(_EFFORT)
    for _ in range(_MAX_ROUNDS):
        before, value = value, region.smooth(_EFFORT)
        if value - before < max(_EFFORT.tolerance, (rival - value) / _MAX_ROUNDS):
            break
    return value
