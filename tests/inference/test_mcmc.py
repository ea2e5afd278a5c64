from collections import Counter

import numpy as np
import pytest
from scipy.signal import lfilter
from support import codes, evolve, random_tree

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.errors import InputError
from budwood.formats.newick import format_newick
from budwood.inference.mcmc import sample_trees
from budwood.inference.mcmc.chain import Chain
from budwood.inference.mcmc.convergence import (
    effective_size,
    scale_reduction,
    split_error,
    split_spread,
)
from budwood.inference.splits import Splits, difference
from budwood.likelihood.fit import starting_model
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model


def settled(posterior, column):
    return posterior.trace[column][posterior.trace["generation"] > posterior.burn_in]


def test_no_data_gives_the_prior():
    names, spec = list("abcdef"), parse_model("K80+I+G")
    found = sample_trees(names, np.full((6, 5), GAP, np.uint8), DNA, spec, generations=150_000)
    trees, splits = [tree for chain in found.trees for tree in chain], Splits(names)
    counts = Counter(split for tree in trees for split in splits.inner(tree).tolist())
    shares = np.sort(list(counts.values())) / len(trees)
    assert shares == pytest.approx([9 / 105] * 10 + [15 / 105] * 15, abs=0.025)
    assert shares[:10].sum() == pytest.approx(90 / 105, abs=0.03)
    edges = np.array([tree.length[:-1] / tree.length[:-1].sum() for tree in trees])
    assert (edges**2).mean() == pytest.approx(2 / (9 * 10), rel=0.03)
    assert np.median(settled(found, "tree_length")) == pytest.approx(10 * np.log(2), rel=0.15)
    assert np.median(settled(found, "shape")) == pytest.approx(np.log(2), rel=0.2)
    for uniform in ("invariant", "rate_AG"):
        quartiles = np.quantile(settled(found, uniform), [0.25, 0.5, 0.75])
        assert quartiles == pytest.approx([0.25, 0.5, 0.75], abs=0.07)


def test_four_tips_agree_with_direct_integration():
    """Under JC, a sum over the two inner states gives the likelihood of lengths from the prior."""
    rows = np.array([codes(it) for it in ("AAAAACGTAC", "AACAACGTAC", "CCAAACGTAC", "CCCAACGTAG")])
    rng = np.random.default_rng(0)
    lengths = rng.dirichlet(np.ones(5), 20_000) * rng.uniform(0, 60**0.5, (20_000, 1)) ** 2
    total = lengths.sum(axis=1)
    stay = np.exp(-4 / 3 * lengths.T)[..., None, None]
    chances = stay * np.eye(4) + (1 - stay) / 4
    weights = []
    for order in ([0, 1, 2, 3], [0, 2, 1, 3], [0, 3, 1, 2]):
        a, b, c, d = (chances[tip][:, :, rows[row]] for tip, row in enumerate(order))
        likelihood = ((a * b) * (chances[4] @ (c * d))).sum(axis=1).prod(axis=1)
        weights.append(likelihood @ (np.sqrt(total) * np.exp(-total / 10)))
    found = sample_trees(list("abcd"), rows, DNA, parse_model("JC"))
    assert found.converged
    assert np.nanmax(found.supports) == pytest.approx(weights[0] / sum(weights), abs=0.04)
    assert 0.55 < weights[0] / sum(weights) < 0.95


@pytest.mark.parametrize(("text", "alphabet"), [("GTR+I+R3", DNA), ("LG+G", PROTEIN)])
def test_partial_updates_give_the_whole_trees_likelihood(text, alphabet):
    rng = np.random.default_rng(0)
    tree = random_tree(14, rng)
    rows = evolve(tree, 40, rng, alphabet.size, deletions=0.1)
    chain = Chain(
        tree, find_patterns(rows), *starting_model(rows, alphabet, parse_model(text)), rng
    )
    for start in (37, 500, 1000):
        chain.sample_at(range(start, start + 400, 37))
    for sample in chain.samples:
        ordered = rows[[tree.tip_names.index(name) for name in sample.tree.tip_names]]
        expected = log_likelihood(sample.tree, ordered, sample.model)
        assert sample.log_likelihood == pytest.approx(expected, rel=1e-5)
    assert difference(tree, chain.samples[-1].tree).missed > 0


def test_recovers_the_truth_alike_on_any_threads():
    rng = np.random.default_rng(1)
    truth = random_tree(8, rng, 0.1)
    arguments = truth.tip_names, evolve(truth, 1500, rng), DNA, parse_model("JC+G")
    one, two = (sample_trees(*arguments, generations=5000, threads=it) for it in (1, 2))
    assert format_newick(one.tree) == format_newick(two.tree)
    assert (one.trace["log_likelihood"] == two.trace["log_likelihood"]).all()
    assert difference(truth, one.tree).false == 0 and np.nanmedian(one.supports) > 0.95
    assert one.model.variation.shape == pytest.approx(1, abs=0.3)
    assert (one.generations, one.burn_in) == (5000, 1250)


@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_few_or_identical_sequences(count):
    names, rows = list("abcdef")[:count], np.tile(codes("ACGTTGCA"), (count, 1))
    found = sample_trees(names, rows, DNA, parse_model("HKY+R2"), generations=200)
    assert sorted(found.tree.tip_names) == names
    assert found.converged == (count == 1)


def test_refusals():
    with pytest.raises(InputError, match="at least 100 generations"):
        sample_trees(["a"], np.zeros((1, 1), np.uint8), DNA, None, generations=5)


def test_convergence_figures():
    draws = np.random.default_rng(0).normal(size=(2, 200_000))
    assert effective_size(lfilter([1], [1, -0.8], draws)) == pytest.approx(400_000 / 9, rel=0.1)
    assert scale_reduction(draws) == pytest.approx(1, abs=0.002)
    assert scale_reduction(draws + np.array([[0], [1]])) == pytest.approx((4 / 3) ** 0.5, abs=0.01)
    assert scale_reduction(draws + np.linspace(0, 2, 200_000)) > 1.1
    first, second = np.array([[1], [1], [1], [2]], np.uint64), np.array([[1], [2]], np.uint64)
    assert split_spread([first, second]) == pytest.approx(0.25 / 2**0.5)
    drifting = [np.array([1 + (at >= 50)], np.uint64) for at in range(100)]
    assert split_spread([drifting] * 2) == 0 and split_error([drifting] * 2) > 0.1
