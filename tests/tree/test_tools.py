"""score, root, compare, count, distances, simulate and draw, as commands and as functions."""

import csv
import gzip
import math
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import dendropy
import numpy as np
import pytest
import skbio
from dendropy.calculate import treescore
from support import tip_distances

import budwood
from budwood.formats.alignment import read_alignment
from budwood.formats.newick import parse_newick

SUPPORTED = "((a:1,b:1)91:1,(c:1,(d:1,e:9)92:1)93:1,(f:1,g:1)94:1);"


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def labels_by_split(text):
    tree, found = parse_newick(text), {}
    for label, start, stop in zip(tree.labels, *tree.tip_span, strict=True):
        side = set(tree.tip_names[start:stop])
        if len(side) > 1 and label:
            side = set(tree.tip_names) - side if "a" in side else side
            assert found.setdefault("".join(sorted(side)), label) == label
    return found


def test_help_loads_no_numpy():
    code = "import sys; from budwood.cli.main import main; main(['tree', 'infer', '--help']); "
    subprocess.run([sys.executable, "-c", code + "assert 'numpy' not in sys.modules"], check=True)


def test_score_of_a_pair_by_formula():
    pair = {"a": "ACGTACGTAC", "b": "ACGTACGTTT"}
    (kept,) = budwood.tree.score(pair, "(a:0.1,b:0.2);", model="JC", lengths="keep").scores
    same = 0.25 + 0.75 * math.exp(-0.4)
    expected = 10 * math.log(0.25) + 8 * math.log(same) + 2 * math.log((1 - same) / 3)
    assert (kept.log_likelihood, kept.parsimony) == (pytest.approx(expected, abs=1e-3), 2)
    (fitted,) = budwood.tree.score(pair, "(a,b);", model="JC").scores
    assert (kept.lengths, fitted.lengths) == ("kept", "fitted")
    assert fitted.tree.length[:2].sum() == pytest.approx(-0.75 * math.log(1 - 0.8 / 3), rel=0.02)


def test_score_fits_a_tree_with_a_negative_length():
    rows = {"a": "ACGTACGTAC", "b": "ACGTACGTTT", "c": "ACGTACGGAC"}
    trees = ["(a:0.01,b:-0.1,c:0.1);", "(a,b,c);"]
    negative, bare = budwood.tree.score(rows, trees, model="JC+G{1}").scores
    assert negative.lengths == "fitted"
    assert negative.log_likelihood == pytest.approx(bare.log_likelihood, abs=0.01)


def test_score_many_trees(run, saved):
    wrong = "(((t0,t1),(t2,t3)),((t4,t5),(t6,t7)));"
    true, *others = table(run("score", "a.fasta", "true.nwk", saved(wrong * 2)).out)
    assert [row["tree"] for row in others] == ["input#1", "input#2"]
    assert float(true["log_likelihood"]) > float(others[0]["log_likelihood"]) + 10
    data = dendropy.DnaCharacterMatrix.get(path="a.fasta", schema="fasta")
    tree = dendropy.Tree.get(data=wrong, schema="newick", taxon_namespace=data.taxon_namespace)
    assert int(others[0]["parsimony"]) == treescore.parsimony_score(tree, data)


@pytest.mark.parametrize(
    "how",
    [
        *(["--outgroup", names] for names in ("a", "e", "d,e", "f,g", "a,b,f,g")),
        *(["--method", method] for method in ("midpoint", "min-variance", "unroot")),
    ],
)
def test_root_keeps_supports_on_their_splits(run, saved, how):
    once = run("root", saved(SUPPORTED), *how).out
    twice = run("root", saved(once), "--outgroup", "c").out
    for text in (once, twice):
        assert labels_by_split(text) == labels_by_split(SUPPORTED)
        distances = tip_distances(parse_newick(text))
        assert distances == pytest.approx(tip_distances(parse_newick(SUPPORTED)))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("((a,b)x,(c,d)y,e)top;", {"outgroup": "a"}, "(a,(b,((c,d)y,e)top)x);"),
        ("((a,b)1,(c,d)2,e)3;", {"outgroup": "a", "labels": "names"}, "(a,(b,((c,d)2,e)3)1);"),
        ("((a,b),(c,d)80/90);", {"outgroup": "a"}, "(a,(b,(c,d)80/90));"),
        ("((a,b)80,(c,d));", {"outgroup": "c"}, "(c,((a,b)80,d));"),
        ("(a,b,c,d);", {"outgroup": ["a", "b"]}, "((c,d),(a,b));"),
        ("((a,b)'99:x',(c,d)'99:y')top;", {"outgroup": "a,b"}, "((a,b)'99:x',(c,d)'99:y')top;"),
        ("((a,b)'99:x',(c,d)'99:y')top;", {"outgroup": "a"}, "(a,(b,(c,d)'99:y')x)top;"),
        ("((a,b)x,(c,d)80,(e,f)90);", {"outgroup": "e"}, "(e,(f,((a,b)x,(c,d)80)90));"),
        ("((a,b)*,c,d);", {"outgroup": "a", "labels": "supports"}, "(a,(b,(c,d)*));"),
        ("((a:1,b:-1):1,c:1,d:4);", {}, "(d:3,((a:1,b:-1):1,c:1):1);"),
        ("(a:1,b:3);", {}, "(a:2.0,b:2.0);"),
        ("(a,'b,c');", {"outgroup": "b,c"}, "(a,'b,c');"),
    ],
)
def test_root_cases(text, options, expected):
    def clades(tree):
        spans = zip(tree.labels, map(str, tree.length), *tree.tip_span, strict=True)
        return {(frozenset(tree.tip_names[a:b]), label, size) for label, size, a, b in spans}

    (rooted,) = budwood.tree.root(text, **options).trees
    assert clades(rooted) == clades(parse_newick(expected))


def test_root_warns_of_a_scattered_outgroup(run, saved):
    assert "also has 'd'" in run("root", saved(SUPPORTED), "--outgroup", "c,e").err


def test_compare(run, saved):
    other = saved("((a,b),(c,d,e,x),f,g);((a,c),(b,(d,e)),(f,g));", "other")
    first, second = table(run("compare", saved(SUPPORTED), other, "--shared-tips").out)
    assert [first[key] for key in ("tips", "rf", "missed", "false")] == ["7", "2", "2", "0"]
    assert (second["rf"], second["normalised_rf"], second["false_rate"]) == ("4", "0.5", "0.5")
    listed = table(run("compare", "input", other, "--shared-tips", "--splits").out)[2:]
    assert [(row["kind"], row["tips"]) for row in listed] == [
        *(("missed", "a,b"), ("missed", "c,d,e"), ("false", "a,c"), ("false", "b,d,e"))
    ]


def test_count(run):
    counts = [budwood.tree.count(tips) for tips in range(1, 8)]
    assert [it.rooted for it in counts] == [1, 1, 3, 15, 105, 945, 10395]
    assert [it.unrooted for it in counts] == [1, 1, 1, 3, 15, 105, 945]
    (row,) = table(run("count", 2000).out)  # More digits than Python prints unasked.
    exact = math.prod(range(1, 3998, 2))
    assert len(row["rooted"]) == int(math.log10(exact)) + 1
    assert int(row["rooted"][-900:]) == exact % 10**900


def test_distances_follow_the_input_and_agree_with_scikit_bio(run, rows):
    run("distances", "a.fasta", "--distance", "p", "-o", "d.tsv")
    ours = skbio.DistanceMatrix.read("d.tsv")
    theirs = skbio.DistanceMatrix.from_iterable(
        [skbio.DNA(row) for row in rows.values()], skbio.sequence.distance.hamming, keys=list(rows)
    )
    assert ours.ids == theirs.ids
    np.testing.assert_allclose(ours.data, theirs.data, rtol=1e-6)
    assert (
        budwood.tree.infer(theirs).newick
        == budwood.tree.infer(theirs.filter(ours.ids[::-1])).newick
    )


def test_tests_name_the_worst_triple(run, saved):
    matrix = saved("4\na\nb 3\nc 4 5\nd 5 6 3\n")  # The tree ((a:1,b:2):2,c:1,d:2).
    four_point, ultrametric = table(run("distances", matrix, "--test").out)
    assert (four_point["holds"], four_point["worst"]) == ("true", "a,b,c,d")
    assert (ultrametric["holds"], ultrametric["excess"]) == ("false", "1")


@pytest.mark.parametrize(
    ("option", "mismatches"), [([], 3), (["--max-gaps", 0.4], 2), (["--drop-gaps"], 1)]
)
def test_gapped_columns(run, saved, option, mismatches):
    data = saved({"a": "AAAA", "b": "ACCC", "c": "AA--", "d": "AAA-"})
    assert table(run("distances", data, "--distance", "mismatches", *option).out)[0]["b"] == str(
        mismatches
    )


def test_dots_that_stand_for_the_first_row(saved):
    dotted = budwood.tree.distances(saved("3 6\na ACGTAC\nb ..A...\nc .T..-G\n"), distance="p")
    plain = budwood.tree.distances({"a": "ACGTAC", "b": "ACATAC", "c": "ATGT-G"}, distance="p")
    np.testing.assert_array_equal(dotted.matrix.values, plain.matrix.values)


def test_simulate(run):
    words = ("simulate", "--tips", 9, "--indel-rate", 0.1, "--model", "WAG+G", "--length", 900)
    assert "Model: WAG+G4m{1.0}" in run(*words, "-o", "sim").err
    assert (
        run(*words).out == Path("sim/alignment.fasta").read_text() != run(*words, "--seed", 1).out
    )
    names, aligned = read_alignment("sim/alignment.fasta")
    unaligned = [row.tobytes().decode().replace("-", "") for row in aligned]
    assert Path("sim/sequences.fasta").read_text().split()[1::2] == unaligned
    assert names == parse_newick(Path("sim/tree.nwk").read_text()).tip_names
    again = budwood.tree.simulate(tree="true.nwk", length=2000)
    found = budwood.tree.infer(again.alignment, method="nj")
    assert budwood.tree.compare("true.nwk", found.tree).comparisons[0].rf == 0


def test_draw_text(run, saved):
    assert run("draw", saved("((a:1,b:2)95:1,c:3);"), "--width", 28).out.splitlines() == [
        "       ┌─────── a",
        "┌──────┤ 95",
        "│      └────────────── b",
        "│",
        "└───────────────────── c",
        "",
        "├──────┤ 1",
    ]


def test_draw_svg_is_to_scale_and_keeps_names_as_text(run, saved):
    data = saved("(('<b>&\"':1,'x\x1b[0m':2)95:1,é:3);")
    run("draw", data, "-o", "tree.svg")
    texts = {
        it.text: float(it.get("x")) for it in ElementTree.parse("tree.svg").iterfind(".//{*}text")
    }
    assert list(texts) == ['<b>&"', "x\\x1b[0m", "95", "é", "1"]
    assert (texts["é"] - texts["95"], texts["é"] - texts['<b>&"']) == (400, 200)
    assert "h200.0" in Path("tree.svg").read_text()
    assert "\x1b" not in run("draw", data).out


def test_outputs_are_not_replaced_unasked(run):
    budwood.tree.count(5, "new/count.tsv.gz")
    with pytest.raises(budwood.InputError, match="--force"):
        budwood.tree.count(6, "new/count.tsv.gz")
    assert gzip.decompress(Path("new/count.tsv.gz").read_bytes()).endswith(b"5\t105\t15\n")
    run("count", 6, "-o", "new/count.tsv.gz", "--force")
    assert gzip.decompress(Path("new/count.tsv.gz").read_bytes()).endswith(b"6\t945\t105\n")
    assert [path.name for path in Path("new").iterdir()] == ["count.tsv.gz"]
