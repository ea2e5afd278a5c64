import io

import dendropy
import numpy as np
import pytest
from Bio import Phylo
from hypothesis import given
from hypothesis import strategies as st
from support import random_tree

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.newick import format_newick, parse_newick, parse_tagged_newick
from budwood.formats.phyloxml import format_phyloxml
from budwood.formats.tree_files import parse_trees, read_tree

names = st.text("ab7.0_ '\"()[]{}:;,=é", min_size=1, max_size=6)


def test_nodes_come_in_post_order():
    tree = parse_newick("[&R] ((A:0.1, 'B''s' [x] :2e-1)95:[&y=(1,2)]0.05,\nC d:0.3,O'Hara);\n")
    assert tree.labels == ["A", "B's", "95", "C d", "O'Hara", ""]
    assert tree.parent.tolist() == [2, 2, 5, 5, 5, -1]
    np.testing.assert_array_equal(tree.length, [0.1, 0.2, 0.05, 0.3, np.nan, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "('r:1(x),y''z':1.0,B:1.0)'97:g__Foo; s__bar';",
        "(a_b,007,7,1.50);",
        "((A:1.0,B:1.0,C:1.0):1.0,D:1.0,(E:1.0):0.0);",
        "A;",
    ],
)
def test_text_survives(text):
    assert format_newick(parse_newick(text)) == text


@given(st.lists(names, min_size=2, max_size=8, unique=True), st.integers(0, 99))
def test_dendropy_reads_what_is_written(tips, seed):
    shape = random_tree(len(tips), np.random.default_rng(seed))
    labels = [f"x{tips[row]}" if row >= 0 else f"9 {tips[0]}" for row in shape.row]
    tree = Tree(shape.parent, shape.length, labels)
    other = dendropy.Tree.get(data=format_newick(tree), schema="newick", preserve_underscores=True)
    nodes = list(other.postorder_node_iter())
    assert [node.taxon.label if node.taxon else node.label for node in nodes] == labels
    assert [node.edge_length for node in nodes[:-1]] == tree.length[:-1].tolist()
    assert [nodes.index(node.parent_node) for node in nodes[:-1]] == tree.parent[:-1].tolist()
    again, tags = parse_tagged_newick(format_newick(tree, edge_numbers=True))
    assert again.labels == labels
    assert tags.tolist() == [*range(tree.root), -1]


def test_deep_ladder():
    text = "(" * 19_999 + "t" + "".join(f",t{tip})" for tip in range(19_999)) + ";"
    assert format_newick(parse_newick(text)) == text


@given(st.text("(),:;'[]A1 ", max_size=12))
def test_any_text_is_a_tree_or_refused(text):
    try:
        tree = parse_newick(text)
    except InputError:
        return
    assert (tree.parent[:-1] > np.arange(tree.root)).all()
    assert tree.parent[-1] == -1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no tree"),
        ("((A,B),C;", "parentheses"),
        ("(A,B));", "parentheses"),
        ("((A,B),C:0.", "parentheses"),
        ("(A:x,B);", "not a number"),
        ("(A:nan,B);", "not a number"),
        ("(A:0,1,B:0,2);", "decimal comma"),
        ("((A,B)(C,D));", "comma"),
        ("('A,B);", "quotes"),
        ("(A,B);\n(A,B);", "exactly one"),
        ("(A:1,5e-3,B:1);", "decimal comma"),
        (">A\nACGT\n", "this is FASTA"),
        ("My tree\n(A,B);", "line 2.*not Newick"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "t.nwk").write_text(text)
    with pytest.raises(InputError, match=f"t.nwk: .*{message}"):
        read_tree(tmp_path / "t.nwk")


@pytest.mark.parametrize(("text", "message"), [("(A,B,A);", "named 'A'"), ("(A,,B);", "no name")])
def test_tips_need_distinct_names(text, message):
    with pytest.raises(InputError, match=message):
        parse_trees(text)


@pytest.mark.parametrize(
    "text", ["(Ho\nmo:0.\n25,B);", "#NEXUS\nbegin trees;\ntree t = (Homo:0.25,B);\nend;"]
)
def test_one_tree_from_wrapped_lines_or_nexus(tmp_path, text):
    (tmp_path / "t").write_text(text)
    assert format_newick(read_tree(tmp_path / "t")) == "(Homo:0.25,B);"


def test_a_tree_is_written_alike_in_pieces_of_any_size(monkeypatch):
    tree = parse_newick("((a_b:1,'c d':2)x:3,(e,(f,g)));")
    monkeypatch.setattr("budwood.formats.newick._WRITTEN_AT_ONCE", 3)
    assert format_newick(tree, edge_numbers=True, strict=True) == (
        "(('a_b':1.0{0},'c d':2.0{1})x:3.0{2},(e{3},(f{4},g{5}){6}){7});"
    )


def test_two_edges_may_not_share_a_number():
    with pytest.raises(InputError, match=r"more than one edge .* number 1"):
        parse_tagged_newick("(A:1{0},B:1{1},C:1{1});")


def test_biopython_reads_the_phyloxml():
    tree = parse_newick("(('a<&>':0.1,'b\x01':2e-07)95:1.0,é);")
    theirs = Phylo.read(io.StringIO("".join(format_phyloxml(tree))), "phyloxml")
    clades = [(each.name, each.branch_length) for each in theirs.find_clades(order="postorder")]
    assert clades == [("a<&>", 0.1), ("b\ufffd", 2e-7), ("95", 1), ("é", None), (None, None)]
