import numpy as np
import pytest
from support import evolve
from world import World

import budwood
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.core.tree import Tree
from budwood.labels.mislabels import find_mislabels
from budwood.likelihood.spec import parse_model

MODEL = parse_model("JC+G4m{1.0}").model
FAMILY, GENUS = 4, 5


@pytest.fixture(scope="module")
def nested():
    """Three phyla, with two taxa in each at every rank down to genus, of four tips each."""
    rng = np.random.default_rng(0)
    parent, paths = [-1], [["Life"]]
    for node, path in enumerate(paths):
        for child in range([3, 2, 2, 2, 2, 4, 0][len(path) - 1]):
            parent.append(node)
            paths.append([*path, f"{path[-1]}.{child}"])
    length = [rng.gamma(4, 0.003 if len(path) == 7 else 0.01) for path in paths]
    tree, old = Tree.from_parents(parent, length, [path[-1] for path in paths])
    return tree, evolve(tree, 500, rng), [Lineage(paths[node]) for node in old[tree.tips]]


def judge(tree, rows, lineages):
    taxonomy = Taxonomy.from_lineages(lineages)
    found = find_mislabels(tree, rows, MODEL, taxonomy)
    return {each.tip: (each.rank, taxonomy.lineage(each.taxon).names) for each in found}


def test_true_labels_are_left_alone(nested):
    assert judge(*nested) == {}


def test_swapped_and_invented_labels_are_found_and_put_right(nested):
    tree, rows, true = nested
    given = list(true)
    for a, b in [(0, 100), (17, 25), (150, 170)]:
        given[a], given[b] = true[b], true[a]
    given[50] = Lineage([*true[50].names[:FAMILY], "Invented", "Alone"])
    found = judge(tree, rows, given)
    assert found.keys() == {tip for tip in range(len(true)) if given[tip] != true[tip]}
    for tip, (rank, suggested) in found.items():
        assert list(suggested) == true[tip].names[: GENUS + 1]
        assert given[tip].names[rank] != true[tip].names[rank]


def test_tips_without_a_name_are_no_strangers(nested):
    tree, rows, true = nested
    unnamed = {*range(1, 12), *range(101, 104)}
    given = [Lineage(()) if tip in unnamed else own for tip, own in enumerate(true)]
    assert not [rank for rank, _ in judge(tree, rows, given).values() if rank < FAMILY]


@pytest.mark.parametrize("most_placed", [10_000, 20])
def test_a_tree_that_follows_the_wrong_labels_hides_nothing(nested, most_placed, monkeypatch):
    monkeypatch.setattr("budwood.labels.mislabels._MOST_PLACED", most_placed)
    tree, rows, true = nested
    stretched = tree.length + 0.3 * (np.arange(len(tree)) == tree.tips[0])  # As a fit would.
    tree = tree if most_placed > len(rows) else tree.with_lengths(stretched)
    assert judge(tree, rows[[100, *range(1, len(rows))]], true).keys() == {0}


@pytest.mark.parametrize("rule", ["calibrated", "tipp"])
def test_a_mislabelled_tip_does_not_spoil_its_neighbours(tmp_path, rule):
    world = World.simulate(tmp_path / "parts", tips=40, width=400)
    genera = {tip: text.partition("; s__")[0] for tip, text in world.lineages.items()}
    host = max(genera.values(), key=list(genera.values()).count)
    kin = [tip for tip in world.tree.tip_names if genera[tip] == host]
    stranger = next(text for text in genera.values() if text.split("; ")[1] != host.split("; ")[1])
    twin = {"twin": world.rows[kin[0]]}
    result = budwood.build(world.rows | twin, "ref", taxonomy=genera | {"twin": stranger})
    assert [e[1:7] for e in result.findings if e.check == "mislabelled"] == [
        ("twin", "mislabelled", "relabelled", "phylum", stranger, host)
    ]
    reads = {f"q{tip}": world.piece(tip, 50, 300) for tip in kin}
    assert {r.lineage for r in budwood.place(reads, reference=result, labels=rule).reads} == {host}
