import numpy as np
import pytest
from support import evolve, random_tree

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.formats.alignment import read_alignment
from budwood.inference.model_choice import choose_model
from budwood.inference.parsimony_search import starting_tree
from budwood.likelihood.spec import parse_model


def evolve_under(model, tree, width, rng):
    category = rng.choice(len(model.rates), width, p=model.weights)
    rows = np.empty((len(tree), width), np.uint8)
    rows[-1] = rng.choice(model.alphabet.size, width, p=model.frequencies)
    for node in range(len(tree) - 2, -1, -1):
        chances = model.transitions(tree.length[node] * model.rates)
        below = chances[category, rows[tree.parent[node]]].cumsum(axis=1)[:, :-1]
        rows[node] = (below < rng.random((width, 1))).sum(axis=1)
    return rows[tree.tips]


@pytest.mark.parametrize(
    ("text", "name", "parameters"),
    [
        ("JC", "JC", 0),
        ("K80{1/4}+I{0.4}", "K80+I", 2),
        ("HKY{1/4}+F{0.1/0.2/0.3/0.4}+G4{0.5}", "HKY+F+G4", 5),
        ("GTR{1/6/2/0.3/12/4}+F{0.3/0.2/0.1/0.4}+R2{0.2/3}{0.7/0.3}", "GTR+F+R2", 10),
        ("WAG+G4{0.8}", "WAG+G4", 1),
        ("mtREV", "mtREV", 0),
        ("JTT+F{" + "/".join(["0.02", "0.08"] * 10) + "}+G4{0.8}", "JTT+F+G4", 20),
    ],
    ids=lambda it: str(it)[:5],
)
def test_finds_the_true_model(text, name, parameters):
    model, rng = parse_model(text).model, np.random.default_rng(0)
    tree = random_tree(20, rng, 0.1)
    rows = evolve_under(model, tree, 1500 if model.alphabet is DNA else 400, rng)
    ranked = choose_model(tree.with_lengths(tree.length * np.nan), rows, model.alphabet)
    assert (ranked[0].name.replace("-DCMut", ""), ranked[0].parameters) == (name, parameters)
    penalty = (37 + parameters) * np.log(rows.shape[1])
    assert ranked[0].bic == pytest.approx(penalty - 2 * ranked[0].log_likelihood)
    assert [it.bic for it in ranked] == sorted(it.bic for it in ranked)
    assert all(parse_model(it.name).model.name == it.model.name for it in ranked)


def test_a_large_input_is_sampled():
    rng = np.random.default_rng(0)
    tree = random_tree(2000, rng, 0.01)
    best = choose_model(tree, evolve(tree, 500, rng), DNA)[0]
    assert best.model.name == "JC" and best.model.variation and best.log_likelihood > -100_000


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN])
@pytest.mark.parametrize(("count", "code"), [(1, 0), (2, 0), (6, 0), (6, GAP)])
def test_nothing_to_learn_gives_one_rate(count, code, alphabet):
    tree = random_tree(count, np.random.default_rng(0))
    best = choose_model(tree, np.full((count, 9), code, np.uint8), alphabet)[0]
    assert best.model.variation is None and np.isfinite(best.bic)


def test_primates_get_model_finders_choice(shared):
    names, text = read_alignment(shared / "trees/primates-12.phy")
    tree, rows = starting_tree(names, DNA.encode(text), DNA)
    assert choose_model(tree, DNA.encode(text)[rows], DNA)[0].name == "TPM2uf+F+G4"
