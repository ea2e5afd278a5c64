"""`budwood tree infer`, end to end."""

import csv
from pathlib import Path

import dendropy
import numpy as np
import pytest
import skbio
from support import tip_distances

import budwood
from budwood.formats.newick import parse_newick
from budwood.formats.tree_files import parse_trees, read_tree

METHODS = {
    "ml": [],
    "nj": [],
    "upgma": [],
    "bme": [],
    "parsimony": [],
    "mcmc": ["--generations", 3000, "--model", "JC"],
}


def wrong_splits(tree):
    return budwood.tree.compare("true.nwk", tree).comparisons[0].rf


def inner_labels(text):
    tree = parse_newick(text)
    return [float(tree.labels[node]) for node in np.flatnonzero(tree.row < 0) if tree.labels[node]]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_tree_whatever_the_order_and_threads(run, saved, rows, method):
    options = ["--method", method, *METHODS[method]]
    found = run("infer", "a.fasta", *options, "--threads", 1).out
    assert wrong_splits(found) <= (2 if method == "upgma" else 0)
    assert run("infer", saved([*rows.items()][::-1]), *options, "--threads", 3).out == found


def test_the_default_reports_its_model_and_writes_it_for_place(run, rows):
    printed = run("infer", "a.fasta", "-o", "a.nwk")
    assert not printed.out and "by BIC" in printed.err
    assert min(inner_labels(Path("a.nwk").read_text())) > 0.9
    reported = float(printed.err.split("Log-likelihood: ")[1].split()[0])
    (score,) = budwood.tree.score("a.fasta", "a.nwk", model="a.nwk.model").scores
    assert (score.lengths, score.log_likelihood) == ("kept", pytest.approx(reported, abs=0.01))
    query = {"query": rows["t3"]}
    reference = {"alignment": "a.fasta", "tree": "a.nwk", "model": "a.nwk.model"}
    placed = budwood.place(query, aligned=True, **reference)
    assert (placed.model, placed.reads[0].nearest_tip) == (score.model, "t3")


def test_identical_sequences_are_resolved_as_epa_ng_needs(rows):
    copies = dict.fromkeys("abcde", rows["t0"])
    tree = budwood.tree.infer(rows | copies, model="JC", bootstrap=3).tree
    assert len(tree) == 2 * 13 - 2 and tree.length[:-1].min() > 0
    assert max(tip_distances(tree)["t0", name] for name in copies) < 1e-6
    assert sum(bool(label) for label in tree.labels) == 13 + 6  # No order among them has support.


def test_files_left_by_another_method_are_pointed_out(run):
    run("infer", "a.fasta", "-o", "t", "--method", "parsimony")
    again = run("infer", "a.fasta", "-o", "t", "--method", "nj", "--force")
    assert "t.trees is from an earlier run" in again.err


def test_a_matrix_that_epa_ng_lacks_is_spelt_out():
    rows = budwood.tree.simulate(tips=4, length=50, model="LG").alignment
    found = budwood.tree.infer(rows, "a.nwk", method="nj", model="Q.pfam")
    assert Path("a.nwk.model").read_text().startswith("PROTGTR{")
    named, spelt = (
        budwood.tree.score(rows, found.tree, model=model, lengths="keep").scores[0].log_likelihood
        for model in ("Q.pfam", "a.nwk.model")
    )
    assert spelt == pytest.approx(named, abs=1e-3)


@pytest.mark.parametrize("method", ["nj", "bme"])
def test_an_additive_matrix_gives_its_tree(rows, method):
    expected = tip_distances(read_tree("true.nwk"))
    values = np.array([[expected[a, b] for b in rows] for a in rows])
    values = (values + values.T) / 2
    skbio.DistanceMatrix(values, list(rows)).write("d.tsv")
    for data in ("d.tsv", budwood.tree.DistanceMatrix(list(rows), values)):
        assert tip_distances(budwood.tree.infer(data, method=method).tree) == pytest.approx(
            expected
        )


def test_parsimony_keeps_all_equally_short_trees(run, saved):
    data = saved({"a": "AAA", "b": "ACA", "c": "CAA", "d": "CCA"})
    assert "2 trees are equally short" in run("infer", data, "--method", "parsimony", "-o", "p").err
    first, second = parse_trees(Path("p.trees").read_text())
    assert budwood.tree.compare(first, second).comparisons[0].rf == 2
    assert [it.parsimony for it in budwood.tree.score(data, ["p", "p.trees"]).scores] == [3, 3, 3]


def test_mcmc_writes_samples_and_figures(run):
    printed = run("infer", "a.fasta", "--method", "mcmc", *METHODS["mcmc"], "-o", "m")
    assert "ESS" in printed.err and "split frequencies" in printed.err
    assert "Largest standard error of a split's frequency: 0." in printed.err
    trace = list(csv.DictReader(Path("m.trace.tsv").read_text().splitlines(), delimiter="\t"))
    assert len({row["chain"] for row in trace}) == 2
    samples = dendropy.TreeList.get(path="m.trees", schema="newick")
    assert wrong_splits(samples.consensus().as_string("newick", suppress_annotations=True)) == 0
    assert min(inner_labels(Path("m").read_text())) > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"model": "JC", "root": "midpoint"},
        {"method": "nj", "bootstrap": 5, "outgroup": "t0"},
        {"method": "upgma"},
        {"method": "parsimony"},
    ],
)
def test_rows_without_letters_change_nothing(rows, options):
    plain = budwood.tree.infer(rows, **options)
    found = budwood.tree.infer({"gaps": "-" * 600, **rows, "unknown": "N" * 600}, **options)
    for tree in (found.tree, *found.trees):
        assert sorted(tree.tip_names) == ["gaps", *sorted(rows), "unknown"]
    pruned = found.tree.keep_tips(np.isin(found.tree.tip_names, list(rows)))[0]
    assert pruned.labels == plain.tree.labels
    assert pruned.length[:-1] == pytest.approx(plain.tree.length[:-1], abs=1e-6)


def test_an_outgroup_without_letters_is_refused(refused, saved, rows):
    data = saved(rows | {"gaps": "-" * 600})
    assert "'gaps' has only gaps" in refused("infer", data, "--outgroup", "gaps")


def test_constraint(run, saved):
    found = run("infer", "a.fasta", "--model", "JC", "--constraint", saved("((t0,t1),(t2,t3),t4);"))
    assert budwood.tree.compare("input", found.out, shared_tips=True).comparisons[0].missed == 0


@pytest.mark.parametrize("method", ["ml", "nj", "parsimony"])
def test_bootstrap_is_the_share_of_its_trees(run, saved, rows, method):
    data = saved({name: row[:60] for name, row in rows.items()})
    words = ("infer", data, "--method", method, "--bootstrap", 10, "--outgroup", "t0")
    run(*words, "-o", "b", "--threads", 1)
    assert run(*words, "--threads", 3).out == Path("b").read_text()
    options = {"schema": "newick", "rooting": "force-unrooted"}
    others, tree = dendropy.TreeList.get(path="b.trees", **options), read_tree("b")
    assert len(others) == 10
    for label, start, stop in zip(tree.labels, *tree.tip_span, strict=True):
        if 1 < stop - start < 7:
            assert float(label) == others.frequency_of_bipartition(
                labels=tree.tip_names[start:stop]
            )
    transfer = run(*words, "--support", "transfer").out
    assert all(
        float(new or 0) >= float(old or 0)
        for new, old, row in zip(parse_newick(transfer).labels, tree.labels, tree.row, strict=True)
        if row < 0
    )


@pytest.mark.parametrize("method", ["ml", "nj", "upgma", "bme", "parsimony"])
def test_identical_sequences_get_no_firm_bootstrap_support(run, saved, method):
    data = saved(dict.fromkeys("abcdef", "ACGTTGCA"))
    found = run("infer", data, "--method", method, "--bootstrap", 30).out
    assert max(inner_labels(found), default=0) < 0.7


def test_every_real_alignment_is_taken(shared):
    folder = shared / "formats"
    paths = [
        path for kind in ("phylip", "stockholm", "clustal") for path in (folder / kind).iterdir()
    ]
    paths += [*folder.glob("nexus/[op]*"), *folder.glob("fasta/*aligned*"), *folder.glob("*/*.a2m")]
    sizes = {
        row[0]: row[1] for row in map(str.split, (folder / "files.tsv").read_text().splitlines())
    }
    for path in paths:
        tips = budwood.tree.infer(path, method="nj").tree.tips
        assert len(tips) == int(sizes[path.relative_to(folder).as_posix()])
