import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import codes, evolve, random_tree

from budwood.core.alphabet import DNA, GAP, PROTEIN, UNKNOWN
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.alignment import read_alignment
from budwood.formats.newick import parse_newick
from budwood.inference import parsimony_exact
from budwood.inference.parsimony import (
    deciding_sites,
    informative_sites,
    parsimony_score,
    with_parsimony_lengths,
)
from budwood.inference.parsimony_exact import infer_parsimony
from budwood.inference.parsimony_search import starting_tree
from budwood.inference.splits import Splits, difference

seeds = st.integers(0, 10**6)
alphabets = st.sampled_from([DNA, PROTEIN])


def sankoff(tree, alignment, alphabet):
    """Return each column's cost."""
    costs = np.zeros((len(tree), alignment.shape[1], alphabet.size))
    costs[tree.tips] = np.where(alphabet.allowed[alignment] > 0, 0, np.inf)
    for node, above in enumerate(tree.parent[:-1]):
        costs[above] += np.minimum(costs[node], costs[node].min(axis=1, keepdims=True) + 1)
    return costs[-1].min(axis=1)


def messy(rng, rows, columns, alphabet):
    letters = [0, 1, 2, 3] * 3 + [alphabet.size, alphabet.size + 1, UNKNOWN, GAP]
    return rng.choice(letters, (rows, columns)).astype(np.uint8)


def every_tree(count):
    parents = [[count] * 3 + [-1] * (2 * count - 5)]
    for tip in range(3, count):
        joint, grown = count + tip - 2, []
        for parent in parents:
            for node in np.flatnonzero(np.array(parent) >= 0):
                grown.append(new := parent.copy())
                new[joint], new[node], new[tip] = parent[node], joint, joint
        parents = grown
    labels = [str(node) if node < count else "" for node in range(2 * count - 2)]
    trees = []
    for parent in parents:
        trees.append(Tree.from_parents(parent, np.zeros(len(parent)), labels)[0])
    return trees


def numbered(alignment):
    return [str(row) for row in range(len(alignment))]


def rows_for(tree, alignment):
    return alignment[[int(name) for name in tree.tip_names]]


@given(seeds, alphabets)
def test_score_is_sankoffs_at_any_degree(seed, alphabet):
    rng = np.random.default_rng(seed)
    parent = [-1] + [rng.integers(node // 2 + 1) for node in range(1, rng.integers(1, 25))]
    tree = Tree.from_parents(parent, np.zeros(len(parent)), [""] * len(parent))[0]
    alignment = messy(rng, len(tree.tips), 37, alphabet)
    assert parsimony_score(tree, alignment, alphabet) == sankoff(tree, alignment, alphabet).sum()


def test_lengths_are_changes_per_column():
    alignment = np.array([codes(row) for row in ("AAAT", "AAAA", "CCAA", "CCAA")])
    tree = with_parsimony_lengths(parse_newick("(a,b,(c,d));"), alignment, DNA)
    assert tree.length[:-1].tolist() == [0.25, 0, 0, 0, 0.5]


def test_informative_sites():
    rows = ("TCAGATCAA-", "TTAGAACAA-", "TTCGATCGAA", "TTCTAAGGAA")
    alignment = np.array([codes(row) for row in rows])
    assert np.flatnonzero(informative_sites(alignment, DNA)).tolist() == [2, 5, 7]


def test_columns_left_out_cost_the_same_on_every_tree():
    alignment = np.random.default_rng(0).choice([*range(14), 0, 1, GAP], (5, 3000)).astype(np.uint8)
    costs = np.array([sankoff(tree, rows_for(tree, alignment), DNA) for tree in every_tree(5)])
    deciding = deciding_sites(alignment, DNA)
    assert 100 < deciding.sum() < 2900
    assert not np.ptp(costs, axis=0)[~deciding].any()


@settings(max_examples=20)
@given(seeds, alphabets, st.integers(4, 6), st.sampled_from([1, 6, 30, 900]))
def test_branch_and_bound_finds_every_shortest_tree(seed, alphabet, count, columns):
    alignment = messy(np.random.default_rng(seed), count, columns, alphabet)
    splits = Splits(numbered(alignment))
    scores = {
        splits.inner(tree).tobytes(): parsimony_score(tree, rows_for(tree, alignment), alphabet)
        for tree in every_tree(count)
    }
    found = infer_parsimony(numbered(alignment), alignment, alphabet, exact=True)
    assert found[1:] == (min(scores.values()), True, True)
    expected = sorted(key for key, score in scores.items() if score == found.score)
    assert sorted(splits.inner(tree).tobytes() for tree in found.trees) == expected


def test_branch_and_bound_improves_on_a_poor_start(monkeypatch):
    alignment = messy(np.random.default_rng(1), 8, 60, DNA)
    expected = infer_parsimony(numbered(alignment), alignment, DNA, exact=True)
    poor = random_tree(8, np.random.default_rng(0)), np.arange(8)
    monkeypatch.setattr(parsimony_exact, "search_parsimony", lambda *_, **__: poor)
    found = infer_parsimony(numbered(alignment), alignment, DNA, exact=True)
    assert (found.score, len(found.trees)) == (expected.score, len(expected.trees))


@pytest.mark.parametrize("seed", range(5))
def test_search_reaches_the_exact_length(seed):
    rng = np.random.default_rng(seed)
    alignment = evolve(random_tree(12, rng, 0.3), 80, rng)
    scores = [
        infer_parsimony(numbered(alignment), alignment, DNA, exact=it) for it in (False, True)
    ]
    assert scores[0].score == scores[1].score


def test_ties_beyond_the_limit_are_reported(monkeypatch):
    monkeypatch.setattr(parsimony_exact, "MAX_TREES", 50)
    alignment = np.zeros((25, 10), np.uint8)
    found = infer_parsimony(numbered(alignment), alignment, DNA)
    assert (len(found.trees), *found[1:]) == (50, 0, True, False)


@pytest.mark.parametrize("count", [30, 101])
def test_a_hopeless_exact_search_is_refused(count):
    alignment = messy(np.random.default_rng(0), count, 100, DNA)
    with pytest.raises(InputError, match=f"{count} sequences could not finish"):
        infer_parsimony(numbered(alignment), alignment, DNA, exact=True)
    assert not infer_parsimony(numbered(alignment)[:30], alignment[:30], DNA).exact


@pytest.mark.parametrize("count", [1, 2, 3])
def test_few_sequences(count):
    alignment = np.arange(count, dtype=np.uint8)[:, None]
    found = infer_parsimony(numbered(alignment), alignment, DNA)
    assert (found.trees[0].tip_names, found.score) == (numbered(alignment), count - 1)


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN])
def test_starting_tree_is_near_the_truth_beyond_the_landmarks(alphabet):
    rng = np.random.default_rng(0)
    truth = random_tree(1000, rng, 0.03)
    alignment = evolve(truth, 600, rng, alphabet.size)
    tree, rows = starting_tree(truth.tip_names, alignment, alphabet)
    assert tree.tip_names == [truth.tip_names[row] for row in rows]
    assert difference(truth, tree).missed < 100


def test_primates_have_dnapennys_two_trees(shared):
    names, text = read_alignment(shared / "trees/primates-12.phy")
    found = infer_parsimony(names, DNA.encode(text), DNA)
    assert (len(found.trees), found.score, found.complete) == (2, 1153, True)
