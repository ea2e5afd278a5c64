import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_tree, tip_distances

from budwood.core.errors import InputError
from budwood.formats.newick import format_newick, parse_newick
from budwood.placement.graft import graft


def grafted(newick, *queries):
    names, *numbers = zip(*queries, strict=True)
    return format_newick(graft(parse_newick(newick), names, *map(np.array, numbers)))


def test_many_on_one_edge():
    queries = ("z", 2, 1.0, 7.0), ("x", 2, 9.0, 5.0), ("y", 2, 1.0, 6.0)
    assert (
        grafted("((A:1,B:2)g:4,C);", *queries)
        == "((((A:1.0,B:2.0)g:1.0,y:6.0,z:7.0):3.0,x:5.0):0.0,C:0.0);"
    )


def test_reference_of_one_tip():
    assert grafted("A;", ("q", 0, 0.0, 0.5)) == "(A:0.0,q:0.5);"


def test_name_of_a_reference_tip_is_refused():
    with pytest.raises(InputError, match="'A'"):
        grafted("(A:1,B:1);", ("A", 0, 0.5, 0.5))


@given(st.integers(2, 7), st.integers(0, 9), st.integers(0, 999))
def test_distances_and_order(tips, count, seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(tips, rng)
    names = [f"q{number}" for number in range(count)]
    edge = rng.integers(tree.root, size=count)
    distal = tree.length[edge] * rng.choice([0, 0.3, 0.6, 1], count)
    pendant = rng.random(count)
    result = graft(tree, names, edge, distal, pendant)
    assert (result.length[:-1] >= 0).all()
    assert parse_newick(format_newick(result)).parent.tolist() == result.parent.tolist()
    distances = tip_distances(result)
    before = tip_distances(tree)
    assert {pair: distances[pair] for pair in before} == pytest.approx(before)
    for name, node, up, out in zip(names, edge, distal, pendant, strict=True):
        below = tip = tree.tips[tree.tip_span[0][node]]
        while below != node:
            up, below = up + tree.length[below], tree.parent[below]
        assert distances[name, tree.labels[tip]] == pytest.approx(up + out)
    backwards = graft(tree, names[::-1], edge[::-1], distal[::-1], pendant[::-1])
    assert format_newick(backwards) == format_newick(result)


def test_deep_ladder():
    tree = parse_newick("(" * 19_999 + "t:1" + "".join(f",t{i}:1):1" for i in range(19_999)) + ";")
    edge = np.arange(0, tree.root, 2)
    result = graft(tree, [f"q{i}" for i in edge], edge, edge * 0 + 0.5, edge * 0 + 0.1)
    assert len(parse_newick(format_newick(result)).tips) == 20_000 + len(edge)
