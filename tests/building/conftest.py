import pytest
from world import World, budwood

import budwood as library


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return World.simulate(tmp_path_factory.mktemp("parts"), tips=40, width=400)


@pytest.fixture(scope="session")
def built(world, tmp_path_factory):
    """A reference from the world's alignment and lineages; its tree is inferred."""
    folder = tmp_path_factory.mktemp("built") / "ref"
    return library.build(world.rows, folder, taxonomy=world.lineages, threads=1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def quickly(monkeypatch):
    """Calibrate on few reads, where a test is not about the labels."""
    monkeypatch.setattr("budwood.labels.calibration._READS", 100)
    monkeypatch.setattr("budwood.labels.calibration._CELLS", 0)


@pytest.fixture
def refused(tmp_path, capsys):
    """Run a command that must fail with one message and no output; return the message."""

    def run(*words):
        capsys.readouterr()
        assert budwood(*words, "-o", tmp_path / "refused", "--quiet") == 2
        printed = capsys.readouterr()
        assert not printed.out and not (tmp_path / "refused").exists()
        assert printed.err.count("budwood: error:") == 1
        return printed.err

    return run
