"""Splits, consensus and supports, against DendroPy and plain sets."""

from collections import Counter

import dendropy
import numpy as np
import pytest
from dendropy.calculate import treecompare
from support import evolve, random_tree

from budwood.core.tree import Tree
from budwood.formats.newick import format_newick, parse_newick
from budwood.inference.bootstrap import replicates, supports
from budwood.inference.rooting import Spot, reroot
from budwood.inference.splits import consensus, difference


def sides(tree):
    """For the edge above each node, the tips on the side without t0."""
    below = [frozenset(tree.tip_names[a:b]) for a, b in zip(*tree.tip_span, strict=True)]
    return [below[-1] - tips if "t0" in tips else tips for tips in below]


def shaken(tree, rng, swaps):
    """Swap some names, draw new lengths, and perhaps root the tree."""
    labels = list(tree.labels)
    for _ in range(swaps):
        first, second = rng.choice(tree.tips, 2)
        labels[first], labels[second] = labels[second], labels[first]
    other = Tree(tree.parent, np.append(rng.random(len(tree) - 1), np.nan), labels)
    if rng.random() < 0.5:
        return other
    return reroot(other, Spot(int(rng.integers(len(tree) - 1)), 0.0)).tree


@pytest.mark.parametrize("seed", range(10))
def test_differences_agree_with_dendropy(seed):
    rng = np.random.default_rng(seed)
    first = random_tree(5 + 3 * seed, rng)
    second = consensus([shaken(first, rng, 2) for _ in range(3)])[0]  # It has polytomies.
    options = {"schema": "newick", "rooting": "force-unrooted"}
    names = dendropy.TaxonNamespace()
    theirs = [
        dendropy.Tree.get(data=format_newick(tree), taxon_namespace=names, **options)
        for tree in (first, second)
    ]
    found = difference(first, second)
    assert (found.false, found.missed) == treecompare.false_positives_and_negatives(*theirs)
    assert found.shared + found.missed == len(first.tips) - 3


@pytest.mark.parametrize("seed", range(30))
def test_consensus_has_the_majority_splits_with_their_mean_lengths(seed):
    rng = np.random.default_rng(seed)
    base = random_tree(3 + seed, rng)
    trees = [shaken(base, rng, 1) for _ in range(1 + seed % 7)]
    times, lengths = Counter(), Counter()
    for tree in trees:
        times.update(set(sides(tree)[:-1]))
        for side, length in zip(sides(tree)[:-1], tree.length[:-1], strict=True):
            lengths[side] += length
    tree, shares = consensus(trees)
    assert Counter(sides(tree)[:-1]) == {side: 1 for side in times if 2 * times[side] > len(trees)}
    for node, side in enumerate(sides(tree)[:-1]):
        assert tree.length[node] == pytest.approx(lengths[side] / times[side])
        expected = times[side] / len(trees) if tree.row[node] < 0 else np.nan
        assert shares[node] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("text", ["a;", "(a:1.0,b:1.0);"])
def test_consensus_of_trees_without_inner_edges(text):
    assert format_newick(consensus([parse_newick(text)] * 2)[0]) == text


@pytest.mark.parametrize("seed", range(10))
def test_supports_agree_with_their_definitions(seed):
    rng = np.random.default_rng(seed)
    count = 4 + 4 * seed
    tree = random_tree(count, rng)
    others = [shaken(tree, rng, swaps) for swaps in (0, 1, 2, 20)]
    classic, transfer = (supports(tree, others, transfer=it, threads=2) for it in (False, True))
    for node, side in enumerate(sides(tree)):
        small = min(len(side), count - len(side))
        if small < 2:
            assert np.isnan(classic[node]) and np.isnan(transfer[node])
            continue
        apart = [[len(side ^ theirs) for theirs in sides(other)[:-1]] for other in others]
        moves = np.array([min(*row, count - max(row)) for row in apart])
        assert classic[node] == np.mean(moves == 0)
        assert transfer[node] == pytest.approx(1 - moves.mean() / (small - 1))


def test_replicates_are_drawn_columns_whatever_the_threads():
    rng = np.random.default_rng(0)
    rows = evolve(random_tree(20, rng, 1.0), 30, rng)
    one, many = (list(replicates(lambda x, s: (x.T.tolist(), s), rows, 8, 1, n)) for n in (1, 3))
    assert one == many
    assert len({str(columns) for columns, _ in one}) == 8
    assert all(column in rows.T.tolist() for columns, _ in one for column in columns)
