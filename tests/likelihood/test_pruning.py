import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.special import logsumexp
from support import codes, evolve, random_tree

from budwood.core.alphabet import GAP, UNKNOWN
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.likelihood.posteriors import Posteriors
from budwood.likelihood.pruning import MIN_LENGTH, column_log_likelihoods, log_likelihood
from budwood.likelihood.spec import parse_model

GTR = "GTR{0.8/2.1/1.4/0.7/3.5/1}+FU{0.25/0.2/0.35/0.2}"
MODELS = [
    "JC",
    GTR + "+G4{0.5}",
    GTR + "+IU{0.3}+G4{0.05}",
    "HKY{1/5}+FU{0.1/0.2/0.3/0.4}+R3{0/0.5/3}{0.3/0.5/0.2}",
    "LG+G4{0.8}",
    "WAG+IU{0.2}",
]


def exact(tree, alignment, model):
    """Return log-likelihoods, rate posteriors and state posteriors, all computed in logarithms."""
    edges = range(tree.root)
    joint = []
    for rate, weight in zip(model.rates, model.weights, strict=True):
        spans = rate * np.maximum(tree.length[:-1], MIN_LENGTH)
        inside = np.zeros((len(tree), model.alphabet.size, alignment.shape[1]))
        with np.errstate(divide="ignore"):
            chance = [np.log(expm(model.generator * span))[:, :, None] for span in spans]
            inside[tree.tips] = np.log(model.alphabet.allowed[alignment]).transpose(0, 2, 1)
        message = np.zeros_like(inside)
        for node in edges:
            message[node] = logsumexp(chance[node] + inside[node], axis=1)
            inside[tree.parent[node]] += message[node]
        outside = np.zeros_like(inside)
        outside[-1] = np.log(weight * model.frequencies)[:, None]
        for node in reversed(edges):
            siblings = (tree.parent == tree.parent[node]) & (np.arange(len(tree)) != node)
            above = outside[tree.parent[node]] + message[siblings].sum(axis=0)
            outside[node] = logsumexp(chance[node] + above[:, None], axis=0)
        joint.append(inside + outside)
    by_rate = logsumexp(np.array(joint)[:, -1], axis=1)
    logs = logsumexp(by_rate, axis=0)
    return logs, np.exp(by_rate - logs), np.exp(logsumexp(joint, axis=0) - logs)


def assert_exact(tree, alignment, model):
    width = alignment.shape[1]
    padded = np.pad(alignment, ((0, 0), (0, -width % 16)), constant_values=GAP)
    logs, rates, states = exact(tree, padded, model)
    posteriors = Posteriors(tree, alignment, model)
    for first in range(0, width, 16):
        found, columns = posteriors.slab(first), slice(first, first + 16)
        np.testing.assert_allclose(found[0], logs[columns], rtol=1e-6, atol=2e-5)
        np.testing.assert_allclose(found[1], rates[:, columns], atol=2e-5)
        np.testing.assert_allclose(found[2], states[:, :, columns], atol=2e-5)
    assert log_likelihood(tree, alignment, model) == pytest.approx(logs.sum(), rel=1e-6, abs=1e-4)


def star(tips, length):
    return Tree.from_parents([tips] * tips + [-1], [length] * tips + [np.nan], [""] * (tips + 1))[0]


@settings(max_examples=40)
@given(st.sampled_from(MODELS), st.integers(1, 12), st.integers(1, 35), st.integers(0, 2**32))
def test_any_tree_agrees_with_plain_pruning(text, nodes, width, seed):
    """These trees have polytomies, nodes with one child, and edges of length 0 and 30."""
    model, rng = parse_model(text).model, np.random.default_rng(seed)
    parent = [-1] + [rng.integers(node) for node in range(1, nodes)]
    length = rng.choice([0, 1e-4, 0.01, 0.1, 0.5, 30], nodes)
    tree = Tree.from_parents(parent, length, [""] * nodes)[0]
    letters = [0, 0, 0, 0, 1, 2, 3, model.alphabet.size, model.alphabet.size + 2, UNKNOWN, GAP]
    assert_exact(tree, rng.choice(letters, (len(tree.tips), width)).astype(np.uint8), model)


@pytest.mark.parametrize("text", MODELS[1:5])
def test_evolved_data_agree_with_plain_pruning(text):
    model, rng = parse_model(text).model, np.random.default_rng(1)
    tree = random_tree(60, rng, 0.2)
    assert_exact(tree, evolve(tree, 20, rng, model.alphabet.size, 0.5, 0.1), model)


@pytest.mark.parametrize("length", [0, 0.01])
def test_a_state_can_fall_far_behind_in_a_polytomy_and_win(length):
    alignment = codes("A" * 150 + "C" * 151)[:, None]
    tree, model = star(301, length), parse_model("JC").model
    assert_exact(tree, alignment, model)
    assert Posteriors(tree, alignment, model).slab(0)[2][-1, 1, 0] > 0.99


def test_a_ladder_of_200_000_tips_does_not_underflow():
    tips = 200_000
    parent = np.append(2, np.arange(1, 2 * tips - 1) // 2 * 2 + 2).astype(np.int32)
    parent[-1] = -1
    tree = Tree(parent, np.full(len(parent), 50.0), [""] * len(parent))
    alignment = np.random.default_rng(0).integers(0, 4, (tips, 2), np.uint8)
    model = parse_model(GTR).model
    logs, _, states = Posteriors(tree, alignment, model).slab(0)
    independent = np.log(model.frequencies)[alignment].sum(axis=0)
    np.testing.assert_allclose(logs[:2], independent, rtol=1e-6)
    assert np.abs(states.sum(axis=1) - 1).max() < tips * 2**-24  # One rounding for each level.


def test_threads_and_neighbouring_columns_change_nothing():
    model, rng = parse_model(MODELS[1]).model, np.random.default_rng(2)
    tree = random_tree(300, rng)
    alignment = evolve(tree, 200, rng)
    logs = column_log_likelihoods(tree, alignment, model)
    assert (column_log_likelihoods(tree, alignment[:, 5:], model, threads=3) == logs[5:]).all()
    posteriors = Posteriors(tree, alignment, model)
    one, three = (
        list(ordered_map(lambda first: posteriors.slab(first)[2].copy(), range(0, 200, 16), count))
        for count in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


def test_arguments_that_do_not_match_never_reach_a_kernel():
    model, rows = parse_model("JC").model, np.zeros((3, 5), np.uint8)
    with pytest.raises(ValueError, match="3 rows for 4 tips"):
        log_likelihood(star(4, 0.1), rows, model)
    with pytest.raises(ValueError, match="no length"):
        log_likelihood(star(3, np.nan), rows, model)
    with pytest.raises(IndexError):
        Posteriors(star(3, 0.1), rows, model).slab(16)


def test_a_column_with_one_change_is_not_invariant_however_long_the_tree():
    tree = random_tree(60, np.random.default_rng(0), 0.5)
    alignment = np.zeros((60, 2), np.uint8)
    alignment[7, 1] = 2
    model = parse_model("JC+IU{0.3}").model
    expected = exact(tree, alignment, model)[0]
    assert expected[1] < -50
    assert column_log_likelihoods(tree, alignment, model) == pytest.approx(expected, rel=1e-6)
