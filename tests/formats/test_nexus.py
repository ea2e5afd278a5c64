import dendropy
import pytest

from budwood.core.errors import InputError
from budwood.formats.alignment import parse_alignment
from budwood.formats.newick import format_newick
from budwood.formats.tree_files import parse_trees


def nexus(matrix, settings="", ntax=2):
    return (
        f"#nexus\n[it's a [nested] comment;]\nBegin Data;\nDimensions ntax = {ntax} nchar = 6;\n"
        f"Format datatype=DNA {settings};\nMatrix\n{matrix}\n;\nEnd;\n"
    )


@pytest.mark.parametrize(
    ("matrix", "settings"),
    [
        ("a_1 ACGTAC\n'b''s; [2]' AC-?RC", ""),
        ("a_1 ACG TAC 'b''s; [2]' AC-?RC", "interleave=no"),
        ("a_1\nACG\nTAC\n\n'b''s; [2]'\nAC-[3]\n?{A G}C", ""),
        ("a_1 ACG\n'b''s; [2]' AC-\n\n[4]\n'b''s; [2]' ?(A,G)C\na_1 TAC", "interleave"),
        ("a_1 ACGTAC\n'b''s; [2]' ..*Z1.", 'matchchar=. gap=* missing = Z equate="1={AG}"'),
    ],
)
def test_layouts_of_one_matrix(matrix, settings):
    assert parse_alignment(nexus(matrix, settings)) == (["a_1", "b's; [2]"], [b"ACGTAC", b"AC-?RC"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nexus("a ACGT\nb ACGTAC"), r"'a' \(line 7\) has 4 columns"),
        (nexus("a ACGTACG\nb ACGTAC"), r"'a' \(line 7\) has 7 columns"),
        (nexus("a ACGTAC\na ACGTAC"), "lines 7 and 8 are both named 'a'"),
        (nexus("a ACG\na ACG\nb ACG\na TAC\na TAC\nb TAC", "interleave", 3), "lines 7 and 8"),
        (nexus("a ACGTAC"), "NTAX is 2, but the matrix has 1 rows"),
        (nexus("a 010101\nb 010101", "datatype=standard"), "DATATYPE=standard"),
        (nexus("a ACGTAC\nb ACGTAC", "transpose"), "TRANSPOSE"),
        (nexus("a ACGTAC\nb ACGTAC")[:-10], "cut short"),
        (nexus("a ACGTAC [\nb ACGTAC"), "line 7 is never closed"),
        ("#NEXUS\nbegin trees; tree t = (a,b); end;", "no DATA or CHARACTERS block"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_alignment(text)


def test_trees_are_translated_and_keep_posteriors():
    text = """#NEXUS
    begin taxa; taxlabels x y z; end;
    begin trees; tree 'a=b' = (3,1,y); translate 1 'a, b', 2 c_d, 3 007;
    tree * one [&lnP=-1] = [&U] ((1[&prob=1]:1,2:2)[&height=1,posterior=0.951234]:3,3:4); end;"""
    assert [format_newick(tree) for tree in parse_trees(text)] == [
        "(z,x,y);",
        "(('a, b':1.0,c_d:2.0)0.951:3.0,007:4.0);",
    ]


def test_several_newick_trees():
    trees = parse_trees("[&R] ('a;b',c)[0.5];\n\n(d,\ne);\n[end]\n")
    assert [tree.tip_names for tree in trees] == [["a;b", "c"], ["d", "e"]]
    with pytest.raises(InputError, match="line 3"):
        parse_trees("(a,b);\n(a,b);\n(a,b));")
    with pytest.raises(InputError, match="tree 2: more than one tip is named 'a'"):
        parse_trees("(a,b);(a,a);")


def test_real_files_agree_with_dendropy(shared):
    for path in [*(shared / "formats/nexus").iterdir(), shared / "trees/primates-12.nex"]:
        theirs = dendropy.DataSet.get(path=path, schema="nexus", preserve_underscores=True)
        for matrix in theirs.char_matrices:
            names, rows = parse_alignment(path.read_text())
            assert names == [taxon.label for taxon in matrix]
            assert [row.decode().upper() for row in rows] == [str(it) for it in matrix.values()]
        for trees in theirs.tree_lists:
            for ours, tree in zip(parse_trees(path.read_text()), trees, strict=True):
                assert ours.tip_names == [tip.taxon.label for tip in tree.leaf_node_iter()]
                lengths = [node.edge_length for node in tree.postorder_node_iter()]
                assert ours.length[:-1].tolist() == lengths[:-1]


def test_a_translation_ends_with_its_block():
    text = (
        "#NEXUS begin taxa; taxlabels a b c; end;"
        "begin trees; translate 1 c, 2 b, 3 a; tree t = (1,2,3); end;"
        "begin trees; tree u = (1,2,3); end;"
    )
    assert [tree.tip_names for tree in parse_trees(text)] == [list("cba"), list("abc")]
