"""How taxa lie on the reference tree: what a label's evidence is measured against."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.tree import Tree
from budwood.labels.tip_text import TipText, index_tips
from budwood.likelihood.partitions import AnyModel
from budwood.placement.nearest import NearestTips
from budwood.placement.tables import Placer, column_rates

SMALL = 0.004  # Added to a distance before its logarithm is taken.
TRAITS = 8
_FAR = 4.0


class Landscape(NamedTuple):
    taxa: NDArray[np.int32]  # (tip, rank)
    taxon_count: int
    nearest: NearestTips
    rival: NDArray[np.int32]  # (tip, rank): the nearest tip of another taxon, or the tip itself.
    traits: NDArray[np.float32]  # (tip, rank, TRAITS); the first is the taxon's size.
    text: TipText
    rate: NDArray[np.float32]  # Of each column.


def survey(
    tree: Tree,
    alignment: NDArray[np.uint8],
    model: AnyModel,
    taxa: NDArray[np.int32],
    nearest: NearestTips,
    placer: Placer,
) -> Landscape:
    rival, isolation = _find_rivals(tree.parent, tree.length, tree.row, taxa)
    traits = _traits(taxa, nearest.tip[tree.tips, 1], nearest.distance[tree.tips, 1], isolation)
    text = index_tips(alignment, model.alphabet.size)
    return Landscape(
        taxa, int(taxa.max()) + 1, nearest, rival, traits, text, column_rates(placer, model)
    )


def _traits(
    taxa: NDArray[np.int32],
    neighbour: NDArray[np.int32],
    to_neighbour: NDArray[np.float32],
    isolation: NDArray[np.float32],
) -> NDArray[np.float32]:
    own = taxa + 1
    above = np.column_stack([np.zeros_like(own[:, 0]), own[:, :-1]])

    def summed(values: NDArray[np.generic], groups: NDArray[np.int32]) -> NDArray[Any]:
        return np.bincount(groups.ravel(), values.ravel())[groups]

    def nearby(values: NDArray[np.generic], reach: int) -> NDArray[np.float64]:
        """Average over the tips on both sides in tree order."""
        running = np.cumsum(np.pad(values, ((reach + 1, reach), (0, 0)), "edge"), 0, np.float64)
        return (running[2 * reach + 1 :] - running[: -2 * reach - 1]) / (2 * reach + 1)

    ones = np.ones(taxa.shape)
    size = summed(ones, own)
    among_kin = taxa[neighbour] == taxa
    spacing = summed(among_kin * to_neighbour.clip(max=_FAR)[:, None], own)
    traits = [
        size,
        SMALL + (spacing + 0.05) / (summed(among_kin, own) + 1),
        SMALL + isolation,
        np.exp(nearby(np.log(SMALL + isolation), 8)),
        # A tip among strangers may be mislabelled, and its taxon may be no clade.
        np.exp(np.mean([np.roll(taxa, by, 0) == taxa for by in (-3, -2, -1, 1, 2, 3)], axis=0)),
        (summed(among_kin, own) + 1) / (size + 1),
        # Where many taxa are known from one tip, many more are unknown.
        (summed(size == 1, above) + 0.3) / (summed(ones, above) + 1),
        0.02 + nearby(size == 1, 25),
    ]
    return np.stack(traits, axis=2, dtype=np.float32)


@kernel
def _find_rivals(
    parent: NDArray[np.int32],
    length: NDArray[np.float64],
    row: NDArray[np.int32],
    taxa: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Pass each node's two nearest tips of different taxa up the tree, then down."""
    edges = len(parent) - 1
    rival, isolation = np.empty(taxa.shape, np.int32), np.empty(taxa.shape, np.float32)
    tip, distance = np.empty((edges + 1, 2), np.int32), np.empty((edges + 1, 2), np.float64)
    for rank in range(taxa.shape[1]):
        for node in range(edges + 1):
            tip[node, 0] = tip[node, 1] = row[node]
            distance[node, 0], distance[node, 1] = 0.0 if row[node] >= 0 else np.inf, np.inf
        for step in range(2 * edges):
            edge = step if step < edges else 2 * edges - 1 - step
            source, target = (edge, parent[edge]) if step < edges else (parent[edge], edge)
            for which in range(2):
                offer, far = tip[source, which], distance[source, which] + length[edge]
                held = tip[target, 0]
                differs = held < 0 or taxa[held, rank] != taxa[offer, rank]
                if far < distance[target, 0]:
                    if differs:
                        tip[target, 1], distance[target, 1] = held, distance[target, 0]
                    tip[target, 0], distance[target, 0] = offer, far
                elif differs and far < distance[target, 1]:
                    tip[target, 1], distance[target, 1] = offer, far
        for node in range(edges + 1):
            if row[node] >= 0:
                rival[row[node], rank] = tip[node, 1]
                isolation[row[node], rank] = min(distance[node, 1], _FAR)
    return rival, isolation
