"""Best edges of several programs on one tree, however each wrote and numbered it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from budwood.formats.jplace import read_jplace


class Placed(NamedTuple):
    """An edge is the bit set of the tips on its side without the first tip by name."""

    edges: set[int]
    best: dict[str, int]
    weights: dict[str, dict[int, float]]

    def distance(self, one: int, other: int) -> int:
        """Count the nodes between two edges, as the placement benchmarks do."""
        between = self.edges - {one, other}
        return (one != other) + sum((one & ~it == 0) != (other & ~it == 0) for it in between)


def read_placed(path: Path) -> Placed:
    jplace = read_jplace(path)
    tree = jplace.tree
    bit = {name: 1 << at for at, name in enumerate(sorted(tree.tip_names))}
    below = [
        bit[label] if row >= 0 else 0 for label, row in zip(tree.labels, tree.row, strict=True)
    ]
    for node, parent in enumerate(tree.parent[:-1].tolist()):
        below[parent] |= below[node]
    sides = [side ^ below[-1] if side & 1 else side for side in below]
    placed = Placed(set(sides) - {0}, {}, {})
    for names, start, stop in zip(jplace.names, jplace.offsets, jplace.offsets[1:], strict=False):
        weights: dict[int, float] = {}
        for edge, weight in zip(jplace.edge[start:stop], jplace.weight[start:stop], strict=True):
            weights[sides[edge]] = weights.get(sides[edge], 0) + float(weight)
        for name, _ in names if weights else ():
            placed.best[name], placed.weights[name] = sides[jplace.edge[start]], weights
    return placed


def distances(programs: Mapping[str, Placed], one: str, other: str) -> dict[str, int]:
    """Compare two programs on the queries that all have placed."""
    first, second = programs[one], programs[other]
    shared = [name for name in first.best if all(name in it.best for it in programs.values())]
    return {name: first.distance(first.best[name], second.best[name]) for name in shared}
