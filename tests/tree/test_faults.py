"""What has gone wrong for users of other programs, and input that must be refused."""

from pathlib import Path

import dendropy
import numpy as np
import pytest
from support import evolve, random_tree, text, tip_distances

from budwood.formats.newick import parse_newick

METHODS = [
    ["--method", method, *(["--generations", 500] if method == "mcmc" else [])]
    for method in ("ml", "nj", "upgma", "bme", "parsimony", "mcmc")
]
each_method = pytest.mark.parametrize("method", METHODS, ids=lambda words: words[1])


def independent(newick):
    return dendropy.Tree.get(data=newick, schema="newick", preserve_underscores=True)


def names_in(newick):
    return sorted(tip.taxon.label for tip in independent(newick).leaf_node_iter())


def test_newick_punctuation_in_names(run, saved, rows):
    names = ["r:1(x),y'z", "a;b", "[c]", 'd"e', "f"]
    found = run(
        "infer", saved(dict(zip(names, rows.values(), strict=False))), "--outgroup", names[0]
    )
    assert names_in(found.out) == sorted(names)
    rooted = run("root", saved("((a:1,b:1)'97:g__Foo; s__bar':1,c:1,d:9);")).out
    clade = independent(rooted).find_node_with_label("97:g__Foo; s__bar")
    assert [tip.taxon.label for tip in clade.leaf_iter()] == ["a", "b"]


def test_names_stay_as_they_are(run, saved, rows):
    names = ["007", "1.50", "7", "a_b"]
    data = saved(dict(zip(names, rows.values(), strict=False)))
    inferred = saved(run("infer", data).out, "tree")
    assert names_in(run("root", inferred, "--outgroup", "007").out) == names
    for layout in ("tsv", "phylip"):
        matrix = saved(run("distances", data, "--format", layout).out, "matrix")
        assert names_in(run("infer", matrix).out) == names
    assert sorted(run("simulate", "--tree", inferred).out.split()[::2]) == [f">{n}" for n in names]
    assert all(f" {name}\n" in run("draw", inferred).out for name in names)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (">s1\nACGT\n>s2\nACGA\n>s1 again\nACGG\n", "1 and 5"),
        ("3 4\ns1 ACGT\ns2 ACGA\ns1 ACGG\n", "2 and 4"),
        ("3\ns1\ns2 1\ns1 2 3\n", "2 and 4"),
    ],
)
def test_duplicate_names(refused, saved, content, lines):
    assert f"input: lines {lines} are both named 's1'" in refused("infer", saved(content))


@each_method
def test_rare_amino_acids(run, saved, method):
    data = {"a": "MKJLUBZOXV", "b": "MKILCDEKAV", "c": "MRLLCNQKAV", "d": "MRLFCNQRA*"}
    assert names_in(run("infer", saved(data), *method).out) == list(data)


def test_a_model_of_the_other_alphabet(refused):
    assert "LG is for protein sequences" in refused("infer", "a.fasta", "--model", "LG")


def test_polytomies(run, saved, rows):
    star = saved("((t0:1,t1:1,t2:1):1,t3:1,t4:1);", "star")
    expected = tip_distances(parse_newick(Path(star).read_text()))
    for how in ([], ["--method", "min-variance"], ["--outgroup", "t0,t1"]):
        assert tip_distances(parse_newick(run("root", star, *how).out)) == pytest.approx(expected)
    data = saved({f"t{n}": rows[f"t{n}"] for n in range(5)})
    resolved = saved(run("infer", data, "--constraint", star).out, "resolved")
    assert run("compare", star, resolved).out.split()[-4:-2] == ["0", "1"]
    assert len(run("score", data, star).out.splitlines()) == 2


def test_a_ladder_of_20000_tips(run, saved):
    count = 20_000
    ladder = saved(
        "(" * (count - 1) + "t0:0.01" + "".join(f",t{n}:0.01):0.01" for n in range(1, count)) + ";"
    )
    for how in ([], ["--method", "min-variance"], ["--outgroup", "t0"]):
        rooted = saved(run("root", ladder, *how).out, "rooted")
    assert run("compare", ladder, rooted).out.split()[-7:-5] == [str(count), "0"]
    assert max(map(len, run("draw", ladder, "--width", 80).out.splitlines())) <= 80
    data = saved(run("simulate", "--tree", ladder, "--length", 5, "--model", "JC").out, "rows")
    assert (
        float(run("score", data, rooted, "--model", "JC", "--lengths", "keep").out.split()[-4]) < 0
    )


@each_method
@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_few_or_identical_sequences(run, saved, rows, method, count):
    data = dict.fromkeys("abcdef", rows["t0"]) if count == 6 else dict([*rows.items()][:count])
    found = run("infer", saved(data), *method).out
    assert names_in(found) == sorted(data)
    assert not np.isnan(parse_newick(found).length[:-1]).any()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_tools_take_tiny_trees(run, saved, count):
    run("simulate", "--tips", count, "-o", "tiny")
    data, tree = "tiny/alignment.fasta", "tiny/tree.nwk"
    run("infer", data, "--bootstrap", 2, "--support", "transfer", "--root", "min-variance")
    run("infer", saved(run("distances", data, "--format", "phylip").out))
    run("distances", data, "--test")
    run("score", data, tree)
    assert len(names_in(run("root", tree, "--outgroup", "t1").out)) == count
    assert run("compare", tree, tree).out.split()[-6] == "0"
    assert " t1\n" in run("draw", tree).out


@pytest.mark.parametrize(("command", "first"), [("infer", "AC-T"), ("distances", "ACGT")])
def test_ragged_rows(refused, saved, command, first):
    message = refused(command, saved({"a": first, "b": "ACG", "c": "ACGA"}))
    assert "input: the rows are not aligned: 'b' (line 3) has 3 columns" in message


def test_an_asymmetric_matrix(refused, saved):
    message = refused("infer", saved("3\na 0 1 2\nb 1 0 3\nc 2 4 0\n"))
    assert "input: the matrix is not symmetric: 'b' to 'c' is 3, but the reverse 4" in message


def test_an_unknown_outgroup(refused):
    for words in (("infer", "a.fasta"), ("root", "true.nwk")):
        assert f"outgroup 't1x' is not in {words[1]}; the nearest are 't1'" in refused(
            *words, "--outgroup", "t0,t1x"
        )


@pytest.mark.parametrize("method", ["ml", "parsimony"])
def test_an_exhaustive_search_that_could_not_finish(refused, saved, method):
    rng = np.random.default_rng(0)
    tree = random_tree(40, rng, 1.0)
    data = saved(dict(zip(tree.tip_names, map(text, evolve(tree, 100, rng)), strict=True)))
    message = refused("infer", data, "--method", method, "--exhaustive")
    assert "40" in message and "could not finish" in message


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("infer a.fasta --method nj --thorough", "--thorough does not apply to --method nj"),
        ("infer a.fasta --method parsimony --model JC", "--model does not apply"),
        ("infer a.fasta --distance jc", "--distance does not apply to --method ml"),
        ("infer a.fasta --generations 10", "--generations does not apply"),
        ("infer a.fasta --method mcmc --bootstrap 10", "--bootstrap does not apply"),
        ("infer a.fasta --method upgma --root midpoint", "--root does not apply"),
        ("infer a.fasta --method nj --constraint true.nwk", "--constraint does not apply"),
        ("infer a.fasta --method nj --support local", "needs --method ml"),
        ("infer a.fasta --method nj --model-out m", "--model-out does not apply"),
        ("infer a.fasta --method nj --model JC --distance p", "not --distance p"),
        ("infer a.fasta --method nj --distance kimura", "not a distance for nucleotide"),
        ("infer a.fasta --bootstrap 0", "--bootstrap must be a whole number"),
        ("infer a.fasta --max-gaps 50", "between 0 and 1"),
        ("infer a.fasta --model-out a.fasta", "a.fasta exists"),
        ("infer a.fasta --constraint other", "tips 'x', 'y' are not in a.fasta"),
        ("infer true.nwk", "this is a tree"),
        ("infer missing", "missing: cannot be read"),
        ("infer matrix --method ml", "needs an alignment"),
        ("infer matrix --bootstrap 5", "needs an alignment"),
        ("infer matrix --drop-gaps", "need an alignment"),
        ("infer gappy --drop-gaps", "no column with a letter"),
        ("infer foreign", "'b' has '!' in column 3"),
        ("score true.nwk a.fasta", "this is a tree"),
        ("score a.fasta other", "only in other: 'x', 'y'"),
        ("score a.fasta", "no tree was given"),
        ("root a.fasta", "this is FASTA"),
        ("root other", "midpoint rooting needs branch lengths"),
        ("root other --outgroup t0,x,y", "holds every name"),
        ("compare true.nwk other", "--shared-tips"),
        ("compare true.nwk", "give another"),
        ("count 0", "1 or more"),
        ("count 1000000000", "up to 50,000"),
        ("simulate", "either --tree, or --tips"),
        ("simulate --tree other", "needs branch lengths"),
        ("simulate --tips 9 --indel-rate 1e9", "too many"),
        ("simulate --tips 9 --indel-rate nan", "must be a number"),
        ("draw true.nwk --number 2", "the last tree"),
    ],
)
def test_wrong_usage(refused, saved, words, message):
    saved("(t0,x,y);", "other")
    saved("2\na\nb 1\n", "matrix")
    saved({"a": "A-", "b": "-A"}, "gappy")
    saved({"a": "ACGT", "b": "AC!T"}, "foreign")
    assert message in refused(*words.split())
