from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from world import budwood

from budwood import tree
from budwood.core.tree import Tree


class Truth(NamedTuple):
    rows: dict
    sequences: dict
    tree: Tree


def simulated(**options):
    made = tree.simulate(**{"tips": 16, "length": 300, "indel_rate": 0.04, "seed": 1} | options)
    return Truth(made.alignment, made.sequences, made.tree)


@pytest.fixture(scope="session")
def genes():
    return simulated(branch_length=0.03)


@pytest.fixture(scope="session")
def proteins():
    return simulated(model="LG+G", length=120, branch_length=0.08)


@pytest.fixture(scope="session")
def many():
    return simulated(tips=120, length=400, branch_length=0.03)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run a command line; one that fails must give one message and leave no file."""

    def run(*words, status=0):
        capsys.readouterr()
        before = set(Path().iterdir())
        ended, printed = budwood(*words), capsys.readouterr()
        assert ended == status, printed.err
        if status:
            assert not printed.out and set(Path().iterdir()) == before
            assert printed.err.count("budwood: error:") == 1
        return printed

    return run
