"""Data with known truth, made by code too plain to be wrong."""

import numpy as np

from budwood.core.alphabet import DNA, GAP
from budwood.core.tree import Tree


def random_tree(tips, rng, mean_length=0.05):
    """Join random pairs until three subtrees are left; tips are named t0, t1, ..."""
    parent, free = [-1] * tips, list(range(tips))
    while len(free) > 1:
        for _ in range(3 if len(free) == 3 else 2):
            parent[free.pop(rng.integers(len(free)))] = len(parent)
        free.append(len(parent))
        parent.append(-1)
    length = np.append(rng.exponential(mean_length, len(parent) - 1) + 1e-4, np.nan)
    labels = [f"t{i}" if i < tips else "" for i in range(len(parent))]
    return Tree.from_parents(parent, length, labels)[0]


def evolve(tree, width, rng, states=4, shape=1.0, deletions=0.0):
    """Evolve codes with equal rates between states and gamma rates across columns.

    `deletions` is the number of short deletions for each substitution.
    """
    rates = rng.gamma(shape, 1 / shape, width)
    rows = np.empty((len(tree), width), np.uint8)
    rows[-1] = rng.integers(states, size=width)
    for node in range(len(tree) - 2, -1, -1):
        above = rows[tree.parent[node]]
        redrawn = rng.random(width) > np.exp(-rates * tree.length[node] * states / (states - 1))
        rows[node] = np.where(redrawn & (above != GAP), rng.integers(states, size=width), above)
        for start in rng.integers(width, size=rng.poisson(deletions * width * tree.length[node])):
            rows[node, start : start + rng.geometric(0.5)] = GAP
    return rows[tree.tips]


def text(codes, alphabet=DNA):
    return alphabet.decode(codes).tobytes().decode()


def codes(letters, alphabet=DNA):
    return alphabet.encode(np.frombuffer(letters.encode(), np.uint8))


def tip_distances(tree):
    """Return the path length between every two tips, by their names."""
    paths = {}
    for name, node in zip(tree.tip_names, tree.tips, strict=True):
        paths[name] = set()
        while node != tree.root:
            paths[name].add(node)
            node = tree.parent[node]
    return {(a, b): sum(tree.length[n] for n in paths[a] ^ paths[b]) for a in paths for b in paths}
