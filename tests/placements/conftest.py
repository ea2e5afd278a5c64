import json

import pytest

from budwood.formats.jplace import FIELDS

TREE = "(((A:1{0},B:1{1})AB:2{2},C:3{3})'95:f__F; g__X':1{4},(D:2{5},E:2{6}):2{7});"
LINEAGES = {
    "A": "d__D; p__P; c__C; o__O; f__F; g__G; s__a",
    "B": "d__D; p__P; c__C; o__O; f__F; g__G; s__b",
    "C": "d__D; p__P; c__C; o__O; f__F; g__H; s__c",
    "D": "d__D; p__Q; c__; o__; f__; g__I; s__d",
    "E": "d__D; p__Q; c__; o__; f__; g__G; s__e",
}


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def jplace(tmp_path):
    """Write a file from {name: [(edge, weight, distal, pendant), ...]}."""

    def write(name, queries, tree=TREE):
        placements = [
            {"p": [[edge, -10.5, *rest] for edge, *rest in rows], "n": [query]}
            for query, rows in queries.items()
        ]
        document = {"version": 3, "tree": tree, "fields": FIELDS, "placements": placements}
        (tmp_path / f"{name}.jplace").write_text(json.dumps(document))
        return tmp_path / f"{name}.jplace"

    return write


@pytest.fixture
def taxonomy(tmp_path):
    (tmp_path / "taxonomy.tsv").write_text("".join(f"{t}\t{n}\n" for t, n in LINEAGES.items()))
    return tmp_path / "taxonomy.tsv"
