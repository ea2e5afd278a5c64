"""A reference with a model for each partition, from the command line."""

import numpy as np
import pytest
from support import codes, evolve, random_tree, text
from world import World, budwood, fasta, strict_json

from budwood.core.tree import Tree
from budwood.formats.newick import format_newick
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model

MODELS = ("HKY{1/6}+FU{0.1/0.2/0.3/0.4}+G4m{0.7}+BU{0.4}", "JC+BU{2.2}")
OPEN = "GTR+G, a = 1-500\\3, 2-500\\3\nHKY, b = 3-500\\3\n"


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def grafted(tree, edge, distal, pendant):
    joint = len(tree)
    parent = [*tree.parent, tree.parent[edge], joint]
    length = [*tree.length, tree.length[edge] - distal, pendant]
    parent[edge], length[edge] = joint, distal
    return Tree.from_parents(parent, np.array(length), [*tree.labels, "", "query"])[0]


@pytest.mark.parametrize("tips", [12, 120])
def test_a_placement_has_the_likelihood_of_the_partitions(tmp_path, tips):
    rng = np.random.default_rng(0)
    tree, third = random_tree(tips, rng), np.arange(300) % 3 == 2
    slow, fast = (evolve(tree.with_lengths(tree.length * by), 300, rng) for by in (0.4, 2.2))
    rows = dict(zip(tree.tip_names, np.where(third, fast, slow), strict=True))
    query = np.where(rng.random(300) < 0.05, rng.integers(4, size=300), rows["t3"])
    fasta(tmp_path / "all.fa", {name: text(row) for name, row in (rows | {"query": query}).items()})
    (tmp_path / "t.nwk").write_text(format_newick(tree))
    (tmp_path / "m").write_text(f"{MODELS[0]}, a = 1-300\\3, 2-300\\3\n{MODELS[1]}, b = 3-300\\3")
    given = "--aligned --alignment all.fa --tree t.nwk --model m -o out"
    assert budwood("place", "all.fa", *given.split()) == 0

    jplace = strict_json(tmp_path / "out" / "placements.jplace")
    best = dict(zip(jplace["fields"], jplace["placements"][0]["p"][0], strict=True))
    whole = grafted(tree, best["edge_num"], best["distal_length"], best["pendant_length"])
    matrix = np.array([rows.get(name, codes(text(query))) for name in whole.tip_names])
    exact = sum(
        log_likelihood(whole, matrix[:, own], parse_model(model).model)
        for model, own in zip(MODELS, (~third, third), strict=True)
    )
    assert best["likelihood"] == pytest.approx(exact, abs=0.7)


def test_a_built_reference_keeps_its_partitions(tmp_path, capsys):
    world = World.simulate(tmp_path / "world", tips=24)
    (tmp_path / "m").write_text(OPEN)
    known = ["--taxonomy", world.folder / "taxonomy.tsv"]
    assert budwood("build", world.folder / "ref.fasta", *known, "--model", "m", "-o", "ref") == 0
    model = (tmp_path / "ref" / "model.txt").read_text()
    assert [line.partition(", ")[2] for line in model.splitlines()] == [
        "a = 1-500\\3, 2-500\\3",
        "b = 3-500\\3",
    ]

    whole = world.rows["t0"].replace("-", "")
    fasta(tmp_path / "new.fa", {"new": whole[:200] + "ACGTTGCAAC" + whole[200:]})
    (tmp_path / "new.tsv").write_text(f"new\t{world.lineages['t0']}\n")
    assert budwood("build", "new.fa", "--add", "ref", "--taxonomy", "new.tsv", "-o", "more") == 0
    assert (tmp_path / "more" / "model.txt").read_text() == model

    fasta(tmp_path / "q.fa", {"q": world.piece("t5", 50, 400)})
    assert budwood("place", "q.fa", "-r", "more", "-o", "out") == 0
    assert "\tt5\t" in (tmp_path / "out" / "reads.tsv").read_text()
    assert budwood("reference", "export", "more", "-o", "more.refpkg") == 0
    assert budwood("reference", "describe", "more") == 0
    printed = capsys.readouterr()
    assert "partitions 'a', 'b'" in printed.out and "cannot take partitions, so" in printed.err

    assert budwood("build", world.folder / "ref.fasta", "--realign", "--model", "m", "-o", "x") == 2
    assert "no columns for the model's partitions" in capsys.readouterr().err
