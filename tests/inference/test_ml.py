from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import evolve, random_tree

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.alignment import read_alignment
from budwood.formats.newick import format_newick, parse_newick
from budwood.inference.ml import infer_ml, regions
from budwood.inference.ml.constraint import mark, resolve
from budwood.inference.ml.exhaustive import topologies
from budwood.inference.ml.moves import INTERCHANGE, REGRAFT, Effort
from budwood.inference.ml.search import Search
from budwood.inference.ml.supports import local_supports
from budwood.inference.ml.topology import Topology
from budwood.inference.splits import Splits, difference
from budwood.likelihood.fit import fit, refit
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.pruning import column_log_likelihoods, log_likelihood
from budwood.likelihood.spec import Part, parse_model

GTR = "GTR{0.8/2.1/1.4/0.7/3.5/1}+FU{0.25/0.2/0.35/0.2}"
JC, JC_G = parse_model("JC"), parse_model("JC+G")
EFFORT = Effort(tolerance=0.01, margin=8.0, cutoff=40.0, radius=12, tries=2)


def simulate(tips, width, seed=0, mean_length=0.05, **options):
    rng = np.random.default_rng(seed)
    tree = random_tree(tips, rng, mean_length)
    return tree, evolve(tree, width, rng, **options)


def rows_for(tree, names, alignment):
    return alignment[[list(names).index(name) for name in tree.tip_names]]


def search_from(tree, names, alignment, model, constraint=None):
    rows = np.array([names.index(name) for name in tree.tip_names])
    search = Search(
        Topology.from_tree(tree, rows),
        find_patterns(alignment),
        model,
        Part.LENGTHS,
        mark(names, constraint),
        np.random.default_rng(0),
        threads=1,
    )
    search.lay_out(-1.0)
    return search


def value_of(search, names, alignment):
    tree = search.topology.to_tree(names)[0]
    return log_likelihood(tree, rows_for(tree, names, alignment), search.model)


def loosened(tree, rng, tips=0.7, splits=0.5):
    """Keep some of the tips and some of the splits."""
    wanted = rng.random(len(tree.tips)) < tips
    wanted[:4] = True
    tree = tree.keep_tips(wanted)[0]
    stays = (tree.row >= 0) | (rng.random(len(tree)) < splits)
    stays[-1] = True
    parent = tree.parent.copy()
    for node in range(tree.root - 1, -1, -1):
        if not stays[parent[node]]:
            parent[node] = parent[parent[node]]
    number = np.append(np.cumsum(stays) - 1, -1)
    labels = [label for label, kept in zip(tree.labels, stays, strict=True) if kept]
    return Tree.from_parents(number[parent[stays]], tree.length[stays], labels)[0]


def obeys(tree, constraint):
    shared = tree.keep_tips(np.isin(tree.tip_names, constraint.tip_names))[0]
    return difference(constraint, shared).missed == 0


@pytest.fixture
def small_regions(monkeypatch):
    monkeypatch.setattr(regions, "_SMALL_LEAVES", 16)
    monkeypatch.setattr(regions, "_LARGE_BYTES", 0)
    monkeypatch.setattr(regions, "_MIN_LEAVES", 16)


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize(
    "text",
    ["JC", GTR + "+IU{0.3}+G4{0.05}", GTR + "+R3{0/0.5/3}+BU{2}", "LG+G4{0.8}", "WAG+IU{0.2}"],
)
def test_every_region_has_the_whole_trees_likelihood(text):
    model = parse_model(text).model
    tree, alignment = simulate(150, 70, states=model.alphabet.size, shape=0.4, deletions=0.05)
    alignment[3, :5] = model.alphabet.size  # Ambiguous.
    search, values = search_from(tree, tree.tip_names, alignment, model), []
    search.visit(lambda loaded: values.append(loaded.region.sweep(0, EFFORT)))
    assert len(values) > 10
    assert values == pytest.approx([log_likelihood(tree, alignment, model)] * len(values), rel=2e-6)


@pytest.mark.parametrize("text", [GTR + "+G4{0.7}", "LG+G4{0.8}"])
def test_no_message_is_stale_after_many_moves(text):
    model = parse_model(text).model
    truth, alignment = simulate(30, 100, states=model.alphabet.size)
    names, values = truth.tip_names, []
    search = search_from(random_tree(30, np.random.default_rng(9)), names, alignment, model)
    before = value_of(search, names, alignment)

    def climb(loaded):
        loaded.region.pending[:] = INTERCHANGE | REGRAFT
        values.append(loaded.region.climb(EFFORT))

    search.visit(climb)
    assert values == pytest.approx([value_of(search, names, alignment)], rel=2e-6)
    assert values[0] >= log_likelihood(truth, alignment, model) > before


def test_lengths_are_those_of_the_joint_fit():
    tree, alignment = simulate(12, 300)
    model = parse_model("JC+G4{1}").model
    flat = tree.with_lengths(np.full(len(tree), 0.5))
    search = search_from(flat, tree.tip_names, alignment, model)
    exact = EFFORT._replace(tolerance=1e-5)
    search.visit(lambda loaded: [loaded.region.smooth(exact) for _ in range(20)])
    best = refit(tree, find_patterns(alignment), model, Part.LENGTHS, tolerance=1e-9)
    assert value_of(search, tree.tip_names, alignment) == pytest.approx(
        best.log_likelihood, abs=0.01
    )


@pytest.mark.parametrize(
    ("alphabet", "model", "width", "mean_length"),
    [(DNA, "JC+G", 600, 0.04), (PROTEIN, "LG+G", 250, 0.08)],
)
def test_finds_nearly_the_true_tree(alphabet, model, width, mean_length):
    truth, alignment = simulate(80, width, 1, mean_length, states=alphabet.size)
    spec, names = parse_model(model), truth.tip_names
    found = infer_ml(names, alignment, alphabet, spec)
    rows = rows_for(found.tree, names, alignment)
    assert found.log_likelihood == pytest.approx(log_likelihood(found.tree, rows, found.model))
    fitted, best = fit(truth, alignment, alphabet, spec)
    assert found.log_likelihood > log_likelihood(fitted, alignment, best) - 0.5
    assert difference(truth, found.tree).missed <= 8
    splits = Splits(names)
    is_true = np.isin(splits.hashes(found.tree), splits.hashes(truth))
    inner = found.tree.row[:-1] < 0
    assert np.isfinite(found.supports).tolist() == [*inner, False]
    assert is_true[found.supports > 0.95].all()
    assert np.median(found.supports[:-1][inner]) > 0.9


@pytest.mark.parametrize("thorough", [False, True])
def test_threads_change_nothing(thorough, monkeypatch):
    monkeypatch.setattr(regions, "_SMALL_LEAVES", 16)
    monkeypatch.setattr(regions, "_MIN_LEAVES", 16)
    truth, alignment = simulate(50, 120, 2)
    one, three = (
        infer_ml(truth.tip_names, alignment, DNA, JC_G, thorough=thorough, threads=threads)
        for threads in (1, 3)
    )
    assert format_newick(one.tree) == format_newick(three.tree)
    np.testing.assert_array_equal(one.supports, three.supports)
    assert np.isfinite(one.supports).sum() > 40
    assert one.log_likelihood > log_likelihood(truth, alignment, one.model)


def test_supports_agree_with_plain_resampling():
    texts = ["((a,b),c,d);", "((a,c),b,d);", "((a,d),b,c);"]
    columns = [(0, 0, 1, 1)] * 7 + [(0, 1, 0, 1)] * 4 + [(0, 1, 1, 0)] * 2 + [(0, 0, 0, 0)] * 100
    alignment = np.array(columns + [tuple(row) for row in np.eye(4)] * 5, np.uint8).T.copy()
    trees, logs = [], []
    for text in texts:
        tree = parse_newick(text)
        rows = rows_for(tree, "abcd", alignment)
        trees.append(fit(tree, rows, DNA, JC)[0])
        logs.append(column_log_likelihoods(trees[-1], rows, JC.model))
    logs, width = np.array(logs), alignment.shape[1]
    draws = np.random.default_rng(0).integers(width, size=(5000, width))
    centred = np.sort(logs[:, draws].sum(axis=2).T - logs.sum(axis=1))
    expected = np.mean(centred[:, 2] - centred[:, 1] < logs[0].sum() - logs[1:].sum(axis=1).max())
    supports = local_supports(search_from(trees[0], list("abcd"), alignment, JC.model))
    assert 0.5 < expected < 0.95
    assert supports[np.isfinite(supports)] == pytest.approx([expected] * 2, abs=0.05)


@pytest.mark.parametrize(("tips", "count"), [(4, 3), (5, 15), (6, 105)])
def test_every_topology_is_listed_once(tips, count):
    names = list("abcdef"[:tips])
    trees = [topology.to_tree(names)[0] for topology in topologies(tips, 0.1)]
    assert len({tuple(Splits(names).inner(tree)) for tree in trees}) == len(trees) == count


@pytest.mark.parametrize("seed", range(3))
def test_exhaustive_search_finds_the_best_of_all(seed):
    truth, alignment = simulate(5, 40, seed, 0.4)
    names, values = truth.tip_names, []
    for topology in topologies(5, 0.1):
        tree = topology.to_tree(names)[0]
        patterns = find_patterns(rows_for(tree, names, alignment))
        values.append(refit(tree, patterns, JC.model, Part.LENGTHS, tolerance=1e-8)[2])
    found = infer_ml(names, alignment, DNA, JC)
    assert found.exhaustive
    assert found.log_likelihood == pytest.approx(max(values), abs=0.02)


def test_exhaustive_search_of_too_many_is_refused():
    truth, alignment = simulate(10, 200, mean_length=0.2)
    with pytest.raises(InputError, match=r"10 distinct sequences .* limit is 9"):
        infer_ml(truth.tip_names, alignment, DNA, JC, exhaustive=True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(4, 30), st.integers(0, 10**6))
def test_a_resolved_constraint_is_binary_and_kept(tips, seed):
    rng = np.random.default_rng(seed)
    guide, other = random_tree(tips, rng), random_tree(tips, rng)
    constraint = loosened(other, rng)
    tree = resolve(constraint, guide)
    assert (len(tree), sorted(tree.tip_names)) == (len(guide), sorted(guide.tip_names))
    assert obeys(tree, constraint)
    assert difference(guide, resolve(loosened(guide, rng), guide)).missed == 0


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize(("tips", "seed"), list(product([6, 45], range(3))))
def test_a_false_constraint_is_obeyed(tips, seed):
    truth, alignment = simulate(tips, 150, seed)
    alignment[1] = alignment[2] = alignment[0]
    rng = np.random.default_rng(seed + 100)
    constraint = loosened(random_tree(tips, rng), rng, tips=0.6 + 0.2 * seed)
    found = infer_ml(truth.tip_names, alignment, DNA, JC, constraint=constraint, thorough=not seed)
    assert sorted(found.tree.tip_names) == sorted(truth.tip_names)
    assert obeys(found.tree, constraint)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(5, 6), st.integers(0, 10**6))
def test_exhaustive_search_obeys_any_constraint(tips, seed):
    truth, alignment = simulate(tips, 100, seed, 0.2)
    rng = np.random.default_rng(seed + 1)
    constraint = loosened(random_tree(tips, rng), rng, tips=0.9, splits=0.7)
    found = infer_ml(truth.tip_names, alignment, DNA, JC, constraint=constraint, supports=False)
    assert obeys(found.tree, constraint)


def test_a_true_constraint_is_refined():
    truth, alignment = simulate(60, 400, 4)
    constraint = loosened(truth, np.random.default_rng(0), tips=0.9, splits=0.3)
    found = infer_ml(truth.tip_names, alignment, DNA, JC_G, constraint=constraint)
    assert obeys(found.tree, constraint)
    assert found.log_likelihood > log_likelihood(truth, alignment, found.model)
    assert difference(truth, found.tree).missed <= 6


def test_a_constraint_with_an_unknown_tip_is_refused():
    truth, alignment = simulate(5, 20)
    with pytest.raises(InputError, match="'x'"):
        infer_ml(truth.tip_names, alignment, DNA, JC, constraint=parse_newick("((t0,x),t1,t2);"))


@pytest.mark.parametrize("spec", [None, JC_G])
@pytest.mark.parametrize("rows", ["0", "00", "01", "000", "001", "012", "0011", "0120", "0123401"])
def test_few_or_identical_sequences(rows, spec):
    alignment = simulate(5, 60, mean_length=0.2)[1][[int(row) for row in rows]]
    names = [f"s{at}" for at in range(len(rows))]
    found = infer_ml(names, alignment, DNA, spec)
    tree = found.tree
    assert sorted(tree.tip_names) == names
    assert len(found.supports) == len(tree)
    assert (tree.length[:-1] >= 0).all()
    assert bool(found.candidates) == (spec is None)
    ordered = rows_for(tree, names, alignment)
    assert found.log_likelihood == pytest.approx(
        log_likelihood(tree, ordered, found.model), abs=1e-3
    )
    for row in set(rows):
        copies = [
            tree.labels.index(name) for name, it in zip(names, rows, strict=True) if it == row
        ]
        assert len(set(tree.parent[copies])) == 1


def test_rows_without_information():
    truth, alignment = simulate(12, 80)
    alignment[0], alignment[1, :40], alignment[2, 40:] = GAP, GAP, GAP
    found = infer_ml(truth.tip_names, alignment, DNA, parse_model("GTR+I+G"))
    assert np.isfinite([found.log_likelihood, *found.tree.length[:-1]]).all()
    assert found.tree.length[found.tree.labels.index(truth.tip_names[0])] == 0
    with pytest.raises(InputError, match="only gaps"):
        infer_ml(truth.tip_names, np.full_like(alignment, GAP), DNA, JC)


def test_given_values_stay():
    truth, alignment = simulate(10, 100)
    spec = parse_model(GTR + "+G4{0.5}")
    assert infer_ml(truth.tip_names, alignment, DNA, spec).model == spec.model


def test_primates(shared):
    names, text = read_alignment(shared / "trees/primates-12.phy")
    found = infer_ml(names, DNA.encode(text), DNA, parse_model("GTR+F+G4"))
    assert found.log_likelihood == pytest.approx(-5719.422, abs=0.1)  # IQ-TREE's best tree.


def test_a_stray_tip_crosses_what_would_be_a_cut(monkeypatch):
    monkeypatch.setattr(regions, "_SMALL_LEAVES", 32)
    truth, alignment = simulate(120, 400, 5)
    names, model = truth.tip_names, parse_model("JC+G4{1}").model
    labels = list(truth.labels)
    first, last = truth.tips[[0, -1]]
    labels[first], labels[last] = labels[last], labels[first]
    search = search_from(replace(truth, labels=labels), names, alignment, model)
    search.climb(EFFORT._replace(cutoff=1000.0, radius=24), large=True)
    assert value_of(search, names, alignment) > log_likelihood(truth, alignment, model)
