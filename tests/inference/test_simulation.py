"""The simulator against the expectations of its model."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import chisquare

from budwood.core.alphabet import GAP
from budwood.formats.newick import parse_newick
from budwood.inference.rooting import depths
from budwood.inference.simulation import Indels, evolve, with_typical_values, yule_tree
from budwood.likelihood.spec import parse_model

NO_INDELS = Indels(0, 1)


def model(text):
    return with_typical_values(parse_model(text))


@pytest.mark.parametrize("text", ["JC", "HKY+I", "GTR+I+G", "TIM2+R3", "LG+G4{0.5}", "PROTGTR+F"])
def test_pairs_of_states_are_as_frequent_as_the_model_says(text):
    chosen, tree = model(text), parse_newick("((a:0.3,x:0.1):0.2,b:0.4);")
    a, _, b = evolve(tree, chosen, 200_000, NO_INDELS, np.random.default_rng(0)).astype(int)
    chances = sum(
        weight * expm(chosen.generator * rate * 0.9)
        for rate, weight in zip(chosen.rates, chosen.weights, strict=True)
    )
    expected = (chosen.frequencies[:, None] * chances).ravel() * len(a)
    seen = np.bincount(a * chosen.alphabet.size + b, minlength=len(expected))
    assert chisquare(seen, expected).pvalue > 0.001


def test_open_values_are_typical_and_given_ones_stay():
    assert str(model("HKY+I")) == "HKY{1.025/4.5}+FU{0.3/0.2/0.22/0.28}+IU{0.2}"
    assert str(model("K80{1/2}+G4{0.3}")) == "K80{1.0/2.0}+G4m{0.3}"


def test_indels_have_their_rate_and_length():
    tree = parse_newick("(root:0,tip:0.1);")
    root, tip = evolve(tree, model("JC"), 100_000, Indels(0.1, 4), np.random.default_rng(0))
    assert np.count_nonzero(root != GAP) == 100_000
    assert not ((root == GAP) & (tip == GAP)).any()
    for gaps in (root == GAP, tip == GAP):
        assert np.count_nonzero(np.diff(gaps.astype(int)) == 1) == pytest.approx(1000, rel=0.12)
        assert gaps.sum() == pytest.approx(4000, rel=0.12)


def test_the_true_alignment_pairs_homologues():
    """With hardly a substitution, each column holds one letter, in a connected part of the tree."""
    rng = np.random.default_rng(0)
    tree = yule_tree(30, 1e-9, rng)
    rows = evolve(tree, model("LG"), 200, Indels(1e7, 3), rng)
    assert 0.3 < np.mean(rows == GAP) < 0.9
    assert all(len(set(column) - {GAP}) == 1 for column in rows.T)


def test_a_sequence_may_die_out():
    rng = np.random.default_rng(0)
    rows = evolve(yule_tree(20, 1.0, rng), model("JC"), 2, Indels(1, 1), rng)
    assert (rows == GAP).all(axis=1).any()


@pytest.mark.parametrize("clock", [False, True])
def test_random_trees(clock):
    tree = yule_tree(3000, 0.2, np.random.default_rng(0), clock=clock)
    assert sorted(tree.tip_names) == sorted(f"t{n}" for n in range(1, 3001))
    assert tree.length[:-1].mean() == pytest.approx(0.2, rel=0.06)
    assert (np.ptp(depths(tree)[tree.tips]) < 1e-9) == clock
    start, stop = tree.tip_span
    assert np.count_nonzero(stop - start == 2) == pytest.approx(1000, rel=0.05)  # Yule's n / 3.
