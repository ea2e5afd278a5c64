from pathlib import Path

import numpy as np
import pytest
from support import evolve, random_tree, text
from world import budwood, fasta

from budwood.formats.newick import format_newick


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """Work in a folder that holds a.fasta, which evolved on true.nwk."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "cache"))
    rng = np.random.default_rng(3)
    tree = random_tree(8, rng, 0.01)
    tree = tree.with_lengths(tree.length + 0.05)
    aligned = dict(zip(tree.tip_names, map(text, evolve(tree, 600, rng)), strict=True))
    Path("true.nwk").write_text(format_newick(tree))
    fasta(Path("a.fasta"), aligned)
    return aligned


@pytest.fixture
def run(capsys):
    """Run a `budwood tree` command that must succeed; return what it printed."""

    def command(*words):
        capsys.readouterr()
        status, printed = budwood("tree", *words), capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return command


@pytest.fixture
def refused(capsys):
    """Run a command that must fail with one message and no output; return the message."""

    def command(*words):
        capsys.readouterr()
        before = set(Path().iterdir())
        status, printed = budwood("tree", *words, "-o", "out", "--quiet"), capsys.readouterr()
        assert status == 2, printed.err
        assert not printed.out and set(Path().iterdir()) == before
        assert printed.err.count("budwood: error:") == 1
        return printed.err

    return command


@pytest.fixture
def saved():
    def save(content, name="input"):
        if isinstance(content, str):
            Path(name).write_text(content, encoding="utf-8")
        else:
            fasta(Path(name), content)
        return name

    return save
