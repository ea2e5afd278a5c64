import numpy as np
import pytest
from support import random_tree

from budwood.core.tree import Tree
from budwood.labels.neighbours import NOBODY, Groups, Neighbours, Spots
from budwood.placement.nearest import find_nearest_tips


def bushy_tree(rng):
    """With polytomies, and edges of no length."""
    parent = [-1, 0, 0, *(rng.integers(node) for node in range(3, 40))]
    labels = [f"t{node}" for node in range(40)]
    return Tree.from_parents(parent, rng.choice([0, 1, 2.5, 7], 40), labels)[0]


def from_node(tree, node):
    """Return the distance to every node."""
    distance, walked = np.full(len(tree), np.nan), 0.0
    while node >= 0:
        distance[node], walked, node = walked, walked + tree.length[node], tree.parent[node]
    for node in np.flatnonzero(np.isnan(distance))[::-1]:
        distance[node] = distance[tree.parent[node]] + tree.length[node]
    return distance


@pytest.mark.parametrize("seed", range(30))
def test_the_nearest_member_is_that_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    tree = bushy_tree(rng) if seed % 2 else random_tree(30, rng)
    tips = len(tree.tips)
    node = rng.integers(tree.root, size=tips)
    spots = Spots(node, rng.random(tips) * tree.length[node], rng.random(tips))
    group, silent = rng.integers(NOBODY, 4, tips), rng.random(tips) < 0.2
    near, groups = Neighbours.on(tree, find_nearest_tips(tree), spots, silent), Groups.of(group)
    for tip, (distance, found) in enumerate(zip(*near.of_all(groups), strict=True)):
        below, height, pendant = (field[tip] for field in spots)
        above = from_node(tree, tree.parent[below]) + tree.length[below] - height
        plain = pendant + np.minimum(from_node(tree, below) + height, above)[tree.tips]
        plain[silent | (group != group[tip]) | (group == NOBODY)] = plain[tip] = np.inf
        assert distance == pytest.approx(plain.min())
        assert found == NOBODY if np.isinf(distance) else plain[found] == pytest.approx(distance)
        assert near.of(tip, groups, but=found)[0] == pytest.approx(np.sort(plain)[1])


@pytest.mark.parametrize("seed", range(10))
def test_the_nearest_tips_through_both_ends_of_an_edge(seed):
    tree = bushy_tree(np.random.default_rng(seed))
    nearest, (start, stop) = find_nearest_tips(tree), tree.tip_span
    for node in range(tree.root):
        plain = from_node(tree, node)[tree.tips]
        inside = (start[node] <= np.arange(len(plain))) & (np.arange(len(plain)) < stop[node])
        for end, side in enumerate((inside, ~inside)):
            assert nearest.tip[node, end] == np.where(side, plain, np.inf).argmin()
            assert nearest.distance[node, end] == plain[side].min()
