import dendropy
import numpy as np
import pytest
from support import random_tree, tip_distances

from budwood.formats.newick import format_newick, parse_newick
from budwood.inference import rooting
from budwood.inference.splits import Splits


def heights(tree):
    return dict(zip(tree.tip_names, rooting.depths(tree)[tree.tips], strict=True))


def rooted_at(tree, spot):
    return rooting.reroot(tree, spot).tree


@pytest.mark.parametrize("seed", range(10))
def test_moving_the_root_keeps_distances_and_traces_edges(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(3 + seed, rng)
    hashes = Splits(tree.tip_names).hashes
    for node in range(len(tree) - 1):
        rooted = rooting.reroot(tree, rooting.Spot(node, tree.length[node] / 3))
        again = rooting.unroot(rooted.tree)
        assert len(again.tree) == len(tree) == len(rooted.tree) - 1
        for before, after in ((tree, rooted), (rooted.tree, again)):
            assert tip_distances(after.tree) == pytest.approx(tip_distances(tree))
            np.testing.assert_array_equal(hashes(after.tree), hashes(before)[after.edges])


@pytest.mark.parametrize("seed", range(15))
def test_midpoint_agrees_with_dendropy(seed):
    tree = random_tree(3 + 2 * seed, np.random.default_rng(seed))
    theirs = dendropy.Tree.get(data=format_newick(tree), schema="newick")
    theirs.reroot_at_midpoint()
    expected = {tip.taxon.label: tip.distance_from_root() for tip in theirs.leaf_node_iter()}
    assert heights(rooted_at(tree, rooting.midpoint_spot(tree))) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_no_point_has_less_variance(seed):
    tree = random_tree(2 + seed, np.random.default_rng(seed))

    def variance(spot):
        return np.var(list(heights(rooted_at(tree, spot)).values()))

    spots = [
        rooting.Spot(node, height)
        for node in range(len(tree) - 1)
        for height in np.linspace(0, tree.length[node], 15)
    ]
    assert variance(rooting.minimum_variance_spot(tree)) <= min(map(variance, spots)) + 1e-15


@pytest.mark.parametrize(
    ("text", "outgroup", "cut_off"),
    [
        ("((a,b),(c,d),e);", "ab", "ab"),
        ("((a,b),(c,d),e);", "abe", "abe"),
        ("((a,b),(c,d),(e,f));", "ac", "abcd"),
        ("((a,b,c),d,e);", "ab", "ab"),
        ("((a,b,c),d,e);", "ade", "ade"),
        ("((a,b),c,d,e);", "de", "de"),
    ],
)
def test_outgroup(text, outgroup, cut_off):
    def mask(tree):
        return np.isin(tree.tip_names, list(outgroup))

    given = parse_newick(text)
    tree = rooting.gather(given, mask(given)).tree
    found = rooting.outgroup_spot(tree, mask(tree))[1]
    assert "".join(sorted(np.array(tree.tip_names)[found])) == cut_off
