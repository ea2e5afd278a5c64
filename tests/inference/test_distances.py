from itertools import combinations

import numpy as np
import pytest
import skbio.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import squareform
from support import codes, evolve, random_tree, tip_distances

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.errors import InputError
from budwood.formats.newick import parse_newick
from budwood.inference import additivity
from budwood.inference.additivity import four_point, ultrametric
from budwood.inference.distance_trees import bme, fitted_model, nj, upgma
from budwood.inference.distances import MAX_DISTANCE, MAX_ML_DISTANCE, pairwise_distances
from budwood.inference.splits import difference
from budwood.likelihood.spec import parse_model

seeds = st.integers(0, 10**6)
F = "+F{0.1/0.2/0.3/0.4}"


def aligned(*rows, alphabet=DNA):
    return np.array([codes(row, alphabet) for row in rows])


def path_lengths(tree, names):
    paths = tip_distances(tree)
    return np.array([[paths[a, b] for b in names] for a in names], np.float64)


def noise(count, rng):
    upper = np.triu(rng.random((count, count)), 1)
    return upper + upper.T


@settings(max_examples=30)
@given(seeds, st.sampled_from([DNA, PROTEIN]), st.sampled_from([60, 512, 1100]))
def test_counts_are_a_plain_count(seed, alphabet, columns):
    letters = [*range(alphabet.size + 1), GAP]
    rows = np.random.default_rng(seed).choice(letters, (35, columns)).astype(np.uint8)
    shared = (rows[:, None] < alphabet.size) & (rows < alphabet.size)
    differing = ((rows[:, None] != rows) & shared).sum(axis=2)
    assert (pairwise_distances(rows, alphabet, "mismatches").matrix == differing).all()
    found = pairwise_distances(rows, alphabet, "p", threads=2).matrix
    assert found == pytest.approx(differing / shared.sum(axis=2))


@pytest.mark.parametrize(
    ("method", "text"),
    [
        ("jc", "JC"),
        ("jc", "Poisson"),
        ("k2p", "K80{1/5}"),
        ("f81", "F81" + F),
        ("f84", f"TN93{{1/{1 + 2 / 0.4}/{1 + 2 / 0.6}}}" + F),
        ("tn93", "TN93{1/3/7}" + F),
        ("ml", "GTR{1/2/3/4/5/1}" + F + "+I{0.2}+G4{0.5}"),
    ],
)
def test_a_correction_inverts_its_model(method, text):
    model = parse_model(text).model
    chances = np.tensordot(model.weights, model.transitions(0.6 * model.rates), 1)
    counts = np.rint(300_000 * model.frequencies[:, None] * chances).astype(int)
    rows = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    found = pairwise_distances(rows.astype(np.uint8), model.alphabet, method, model=model)
    assert found.matrix[0, 1] == pytest.approx(0.6, rel=5e-3 if text == "Poisson" else 2e-4)


def test_protein_formulas():
    rows = aligned("MKVLA", "MKVRR", alphabet=PROTEIN)
    assert pairwise_distances(rows, PROTEIN, "poisson").matrix[0, 1] == pytest.approx(-np.log(0.6))
    assert pairwise_distances(rows, PROTEIN).matrix[0, 1] == pytest.approx(-np.log(0.568))


@pytest.mark.parametrize("text", ["HKY{1/4}" + F + "+G4{0.7}", "WAG+G4{1}"])
def test_ml_distances_are_an_optimisers(text):
    model, rng = parse_model(text).model, np.random.default_rng(0)
    rows = evolve(random_tree(4, rng, 0.1), 700, rng, model.alphabet.size, deletions=0.1)
    found = pairwise_distances(rows, model.alphabet, "ml", model=model).matrix
    for pair in combinations(range(4), 2):
        a, b = rows[list(pair)][:, (rows[list(pair)] != GAP).all(axis=0)]

        def loss(t, a=a, b=b):
            return -np.log(model.weights @ model.transitions(t * model.rates)[:, a, b]).sum()

        assert found[pair] == pytest.approx(minimize_scalar(loss, bounds=(1e-6, 9)).x, rel=1e-3)


@pytest.mark.parametrize("method", ["jc", "k2p", "f81", "f84", "tn93", "ml"])
def test_saturated_and_identical_pairs(method):
    rows, model = aligned("ACGTACGT", "ACGTACGT", "CATGCATG"), parse_model("JC").model
    found = pairwise_distances(rows, DNA, method, model=model)
    ceiling = MAX_ML_DISTANCE if method == "ml" else MAX_DISTANCE
    assert found.matrix[0].tolist() == [0, 0, ceiling]
    assert (found.saturated, found.disjoint) == (2, 0)
    assert not pairwise_distances(aligned("AA", "AA"), DNA, method, model=model).matrix.any()


@pytest.mark.parametrize("method", ["p", "ml"])
def test_pairs_with_no_shared_column(method):
    rows = aligned("AAAC----", "----AAAC", "AAAAAAAA", "CCAACCAA", "--------")
    found = pairwise_distances(rows, DNA, method, model=parse_model("JC").model)
    matrix = found.matrix
    assert matrix[0, 1] == pytest.approx(matrix[0, 2] + matrix[2, 1])
    assert matrix[4].tolist() == [matrix[:4, :4].max()] * 4 + [0]
    assert found.disjoint == 5 and (matrix == matrix.T).all()


def test_refusals():
    with pytest.raises(InputError, match="'k2p' is not a distance for protein"):
        pairwise_distances(np.zeros((2, 3), np.uint8), PROTEIN, "k2p")


@pytest.mark.parametrize("build", [nj, bme])
@pytest.mark.parametrize("count", [2, 3, 4, 40])
def test_additive_distances_give_their_tree(build, count):
    truth = random_tree(count, np.random.default_rng(count))
    matrix = path_lengths(truth, truth.tip_names)
    found = build(matrix, truth.tip_names)
    assert path_lengths(found, truth.tip_names) == pytest.approx(matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [5, 23, 300])
def test_nj_is_scikit_bios_on_noise(count, dtype):
    matrix = noise(count, np.random.default_rng(count)).astype(dtype)
    theirs = skbio.tree.nj(skbio.DistanceMatrix(matrix.astype(np.float64)))
    ours = nj(matrix, [str(row) for row in range(count)])
    found = difference(parse_newick(str(theirs)), ours)
    assert found.missed == found.false == 0


@pytest.mark.parametrize("levels", [3, 10**6])
def test_upgma_agrees_with_scipy_even_in_ties(levels):
    values = np.random.default_rng(levels).integers(1, levels + 1, 40 * 39 // 2).astype(float)
    names = [f"t{at}" for at in range(40)]
    expected = squareform(cophenet(linkage(values, "average")))
    assert path_lengths(upgma(squareform(values), names), names) == pytest.approx(expected)


def test_upgma_averages_over_tips():
    matrix = np.array([[0, 2, 4, 9], [2, 0, 6, 9], [4, 6, 0, 12], [9, 9, 12, 0]], float)
    expected = [[0, 2, 5, 10], [2, 0, 5, 10], [5, 5, 0, 10], [10, 10, 10, 0]]
    assert path_lengths(upgma(matrix, list("abcd")), "abcd").tolist() == expected


@pytest.mark.parametrize("build", [nj, upgma, bme])
@given(seed=seeds, count=st.integers(1, 12), scale=st.sampled_from([0, 1]))
@settings(max_examples=25)
def test_any_matrix_gives_every_name_and_no_negative_length(build, seed, count, scale):
    matrix, names = scale * noise(count, np.random.default_rng(seed)), list("abcdefghijkl")[:count]
    before = matrix.copy()
    tree = build(matrix, names)
    assert sorted(tree.tip_names) == names and (tree.length[:-1] >= 0).all()
    assert (matrix == before).all()


def test_ml_distances_recover_a_simulated_tree():
    rng = np.random.default_rng(0)
    truth = random_tree(60, rng)
    rows = evolve(truth, 2000, rng, shape=0.5)
    model = fitted_model(truth.tip_names, rows, DNA, parse_model("JC+G"))
    assert model.variation.shape == pytest.approx(0.5, abs=0.1)
    matrix = pairwise_distances(rows, DNA, "ml", model=model).matrix
    assert difference(truth, bme(matrix, truth.tip_names)).missed <= 4


@settings(max_examples=25)
@given(seeds, st.integers(4, 13))
def test_worst_violations_are_a_plain_searchs(seed, count):
    d = noise(count, np.random.default_rng(seed))
    triples = {(a, b, c): (d[a, b], d[a, c], d[b, c]) for a, b, c in combinations(range(count), 3)}
    quartets = {
        (a, b, c, e): (d[a, b] + d[c, e], d[a, c] + d[b, e], d[a, e] + d[b, c])
        for a, b, c, e in combinations(range(count), 4)
    }
    for found, values in ((ultrametric(d), triples), (four_point(d), quartets)):
        assert found.excess == pytest.approx(max(np.diff(sorted(it))[1] for it in values.values()))
        assert found.values == pytest.approx(sorted(values[found.rows]))
        assert found.exact


@pytest.mark.parametrize("limit", [0, 100])
@pytest.mark.parametrize("test", [four_point, ultrametric])
def test_one_wrong_distance_is_found(test, limit, monkeypatch):
    monkeypatch.setattr(additivity, "MAX_EXACT", {3: limit, 4: limit})
    monkeypatch.setattr(additivity, "_STARTS", 1)
    rng, names = np.random.default_rng(0), [f"t{tip}" for tip in range(40)]
    tree = random_tree(40, rng) if test is four_point else upgma(noise(40, rng), names)
    matrix = path_lengths(tree, names)
    assert test(matrix).holds
    matrix[7, 21] = matrix[21, 7] = matrix[7, 21] + 0.01
    found = test(matrix)
    assert {7, 21} < set(found.rows) and found.excess == pytest.approx(0.01)
    assert (found.holds, found.exact) == (False, limit > 0)


def test_too_few_rows_hold():
    assert four_point(noise(3, np.random.default_rng(0)))[:4] == ((), (), 0.0, True)
