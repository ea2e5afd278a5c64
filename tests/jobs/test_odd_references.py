"""References that are legal but far from what a careful user would build."""

import json

import numpy as np
import pytest
from world import MODEL, bases

import budwood
from budwood.formats.newick import parse_newick

TREE = "((A:0.1,B:0.2):0.05,C:0.3,D:0.1);"
LINEAGES = {name: f"d__Life; p__{name}" for name in "ABCD"}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    shared = bases(100, rng)
    return {name: shared + bases(20, rng) for name in "ABCD"}


def place(rows, tree):
    queries = {"whole": rows["A"], "shared": rows["A"][:100]}
    parts = {"alignment": rows, "tree": tree, "model": MODEL, "taxonomy": LINEAGES}
    return budwood.place(queries, graft=True, **parts)


def test_negative_lengths_count_as_zero(rows, caplog):
    negative = place(rows, "((A:-0.1,B:0.2):-0.05,C:0.3,D:0.1);")
    assert "negative branch lengths" in caplog.text
    zero = place(rows, "((A:0,B:0.2):0,C:0.3,D:0.1);")
    assert negative.reads == zero.reads
    assert json.loads(negative.jplace)["tree"] == json.loads(zero.jplace)["tree"]
    assert (parse_newick(negative.grafted_tree).length[:-1] >= 0).all()


def test_lengths_in_years_get_a_warning(rows, caplog):
    place(rows, "((A:1,B:1):1,C:1,D:1);")
    assert "median branch length" not in caplog.text
    place(rows, "((A:40,B:40):25,C:65,D:65);")
    assert "median branch length is 40" in caplog.text


@pytest.mark.parametrize("blank", "-N")
@pytest.mark.parametrize("names", ["D", "CD", "BCD"])
def test_rows_without_residues(rows, names, blank):
    result = place(rows | dict.fromkeys(names, blank * 120), TREE)
    assert result.counts.placed == 2 and result.reads[0].nearest_tip == "A"
