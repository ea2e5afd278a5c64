import subprocess
import sys

import numpy as np

from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.tree import Tree
from budwood.formats.newick import parse_newick
from budwood.jobs import display


def test_names_stay_text_in_a_notebook():
    name = "<script>alert(1)</script>"
    page = display.summary_html(
        name,
        {name: name, "absent": None},
        display.table_html([name], [[name]], 1),
        display.tree_html(parse_newick(f"('{name}':1,b:1,c:1);")),
    )
    assert "<script" not in page and "absent" not in page
    assert page.count("&lt;script&gt;") == 6


def test_a_long_table_is_cut_without_being_read():
    rows = ([number, 0.123456789, None] for number in range(1000, 10**12))
    page = display.table_html(["a", "b", "c"], rows, 5000)
    assert "1,009" in page and "1,010" not in page and "0.1234568" in page
    assert "10 of 5,000 rows" in page


def test_ids_that_look_like_numbers_or_gaps_survive_in_a_frame():
    table = b'id\ttaxid\tweight\n007\t562\t0.1\nNA\t\t\n"x\t9\t1\n'
    frame = display.frame_of_tsv(table, ["id"])
    assert frame["id"].tolist() == ["007", "NA", '"x']
    assert frame["taxid"].dropna().tolist() == [562, 9] and frame["taxid"].dtype == "Int64"
    assert frame["weight"].isna().tolist() == [False, True, False]


def test_a_tree_keeps_its_names_and_lengths():
    tree = display.skbio_tree(parse_newick("((E_coli:1,'b c':2)0.9:3,d:4);"))
    assert [tip.name for tip in tree.tips()] == ["E_coli", "b c", "d"]
    assert tree.find("E_coli").distance(tree.find("d")) == 8 and tree.length is None


def test_a_deep_tree_converts():
    depth = 5000
    parent = np.append(np.arange(1, depth), -1).astype(np.int32)
    assert display.skbio_tree(Tree(parent, np.ones(depth), [""] * depth)).count() == depth


def test_alignments_take_the_fitting_type():
    for rows, alphabet, kind, first in [
        (["ac?t", "AU~T"], DNA, "DNA", "ACNT"),
        (["acgu", "A-GU"], DNA, "RNA", "ACGU"),
        (["mk?L", "M-KL"], PROTEIN, "Protein", "MKXL"),
    ]:
        alignment = display.skbio_alignment(["a", "b"], rows, alphabet)
        assert (alignment.dtype.__name__, str(alignment.loc["a"])) == (kind, first)


def test_distances_keep_their_names():
    assert display.skbio_distances(["a", "b"], [[0, 2], [2, 0]])["b", "a"] == 2


def test_pandas_and_scikit_bio_wait_until_asked_for():
    code = "import sys, budwood.jobs.display; sys.exit(bool({'pandas', 'skbio'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
