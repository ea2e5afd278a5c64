from dataclasses import replace

import numpy as np
import pytest
from support import codes, evolve, random_tree

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.errors import InputError
from budwood.formats.newick import parse_newick
from budwood.likelihood.derivatives import differentiate
from budwood.likelihood.fit import LENGTH_RANGE, fit
from budwood.likelihood.parameters import Parameters
from budwood.likelihood.pruning import Pruner, log_likelihood
from budwood.likelihood.spec import parse_model

GTR = "GTR{0.8/2.1/1.4/0.7/3.5/1.0}"
TRUTH = parse_model(GTR + "+FU{0.3/0.15/0.35/0.2}+G4{0.6}").model


def simulate(tree, model, width, rng):
    category = rng.choice(len(model.rates), width, p=model.weights)
    rows = np.empty((len(tree), width), np.uint8)
    rows[-1] = rng.choice(model.alphabet.size, width, p=model.frequencies)
    for node in range(tree.root - 1, -1, -1):
        chances = model.transitions(model.rates * tree.length[node])
        steps = chances[category, rows[tree.parent[node]]].cumsum(axis=1)
        rows[node] = (steps[:, :-1] < rng.random((width, 1))).sum(axis=1)
    return rows[tree.tips]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    tree = random_tree(60, rng, 0.08)
    return tree, simulate(tree, TRUTH, 2000, rng)


@pytest.mark.parametrize("text", ["GTR+I+G", "TN93+R3", "LG+FO+G"])
def test_derivatives_are_finite_differences(text):
    spec, rng = parse_model(text), np.random.default_rng(0)
    tree = random_tree(6, rng, 0.3)
    alignment = evolve(tree, 40, rng, spec.model.alphabet.size, deletions=0.1)
    parameters = Parameters(replace(spec.model, invariant=0.2 * ("+I" in text)), spec.free)
    vector = parameters.start + rng.normal(0, 0.3, len(parameters.start))

    def value(by_length, by_vector):
        moved = tree.with_lengths(tree.length * np.exp(by_length))
        return log_likelihood(moved, alignment, parameters.model(vector + by_vector))

    found = differentiate(
        Pruner(tree, alignment, parameters.model(vector)),
        np.ones(alignment.shape[1]),
        by_matrix=True,
    )
    assert found.log_likelihood == pytest.approx(value(0, 0))
    by_length = [(value(h, 0) - value(-h, 0)) / 0.02 for h in 0.01 * np.eye(len(tree))[:-1]]
    np.testing.assert_allclose(found.lengths * tree.length[:-1], by_length, atol=3e-3)
    by_vector = [(value(0, h) - value(0, -h)) / 0.02 for h in 0.01 * np.eye(len(vector))]
    slope = parameters.slope_and_curvature(vector, found, 1, 1)[0]
    np.testing.assert_allclose(slope, by_vector, atol=3e-3)


@pytest.mark.parametrize("factor", [1, np.nan, 0, -1, 1e6, 1e-6])
def test_the_truth_is_recovered_from_any_lengths(data, factor):
    truth, alignment = data
    tree, model = fit(truth.with_lengths(truth.length * factor), alignment, DNA, None)
    assert log_likelihood(tree, alignment, model) > log_likelihood(truth, alignment, TRUTH)
    np.testing.assert_allclose(model.exchange, TRUTH.exchange, rtol=0.12)
    np.testing.assert_allclose(model.frequencies, TRUTH.frequencies, atol=0.015)
    assert model.variation.shape == pytest.approx(0.6, rel=0.1)
    assert np.abs(tree.length - truth.length)[:-1].mean() < 0.01


def test_protein_truth_is_recovered():
    rng = np.random.default_rng(6)
    truth = random_tree(30, rng, 0.15)
    alignment = simulate(truth, parse_model("LG+G{0.9}").model, 500, rng)
    tree, model = fit(truth.with_lengths(truth.length * np.nan), alignment, PROTEIN, None)
    assert model.name == "LG"
    assert model.variation.shape == pytest.approx(0.9, rel=0.15)
    assert np.abs(tree.length - truth.length)[:-1].mean() < 0.025


def test_threads_change_nothing(data):
    (one, first), (three, second) = (fit(*data, DNA, None, threads=count) for count in (1, 3))
    assert first == second == parse_model(str(first)).model
    np.testing.assert_array_equal(one.length, three.length)


def test_a_complete_model_comes_back_untouched(data):
    assert fit(*data, DNA, parse_model(str(TRUTH))) == (data[0], TRUTH)


def test_a_missing_length_frees_the_lengths_but_not_the_given_values(data):
    length = data[0].length.copy()
    length[0] = np.nan
    tree, model = fit(data[0].with_lengths(length), data[1], DNA, parse_model(str(TRUTH)))
    assert model == TRUTH
    assert tree.length[0] == pytest.approx(data[0].length[0], abs=0.03)


def test_a_missing_shape_is_fitted_alone(data):
    tree, model = fit(*data, DNA, parse_model(GTR + "+FU{0.3/0.15/0.35/0.2}+G"))
    np.testing.assert_array_equal(tree.length, data[0].length)
    assert replace(model, variation=TRUTH.variation) == TRUTH
    best = log_likelihood(*data, model)
    for factor in 0.99, 1.01:
        near = replace(model.variation, shape=model.variation.shape * factor)
        assert log_likelihood(*data, replace(model, variation=near)) < best


def test_counts_share_ambiguities_and_skip_gaps():
    tree = parse_newick("(a:1,b:1);")
    alignment = np.array([codes("AACRN"), codes("AC-TT")])
    _, model = fit(tree, alignment, DNA, parse_model(GTR + "+FC+IC"))
    assert model.composition == (3.5 / 8, 2 / 8, 0.5 / 8, 2 / 8)
    assert model.invariant == 3 / 5


def test_two_sequences_get_the_jukes_cantor_distance():
    alignment = np.array([codes("ACGT" * 25), codes("CGTA" * 5 + "ACGT" * 20)])
    tree, _ = fit(parse_newick("(a,b);"), alignment, DNA, parse_model("JC"))
    assert tree.length[:-1].sum() == pytest.approx(-0.75 * np.log(1 - 0.2 / 0.75), rel=1e-3)


@pytest.mark.parametrize("text", [None, "GTR+I+R3", "JC+G1"])
@pytest.mark.parametrize(
    ("newick", "rows"),
    [
        ("a;", ["ACGT"]),
        ("(a,b);", ["AAAA", "CCCC"]),
        ("((a,b),c);", ["A", "A", "C"]),
        ("(a,b,c);", ["--", "NN", "--"]),
        ("(a,b,((c)));", ["ACGT", "ACGA", "----"]),
        ("((a,b,c),(d,e),f);", ["ACGTAC"] * 6),
    ],
)
def test_scant_data_give_a_usable_model(newick, rows, text):
    alignment = np.array([codes(row) for row in rows])
    tree, model = fit(parse_newick(newick), alignment, DNA, text and parse_model(text))
    assert np.isfinite(log_likelihood(tree, alignment, model))
    assert np.all(tree.length[:-1] > 0) and np.all(tree.length[:-1] < LENGTH_RANGE[1] * 1.001)
    assert parse_model(str(model)).model == model


def test_a_tip_without_data_keeps_a_modest_length(data):
    alignment = data[1].copy()
    alignment[0] = GAP
    tree, _ = fit(data[0].with_lengths(data[0].length * np.nan), alignment, DNA, None)
    assert 0.01 < tree.length[tree.tips[0]] < 0.3


def test_the_wrong_alphabet_is_refused_naming_both(data):
    with pytest.raises(InputError, match=r"LG is for protein .* holds nucleotide"):
        fit(*data, DNA, parse_model("LG+G"))
