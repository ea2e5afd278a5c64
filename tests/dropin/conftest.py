import pytest
from world import fasta

from budwood.dropin import main


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parts(world):
    files = {"-a": "ref.fasta", "-t": "ref.nwk", "-r": "model.txt"}
    return [word for flag, name in files.items() for word in (flag, world.folder / name)]


@pytest.fixture
def fragments(world, tmp_path):
    return fasta(tmp_path / "fragments.fasta", world.reads(12))


@pytest.fixture
def runs(capsys):
    """Run a command that must succeed; return its messages."""

    def run(program, *words):
        capsys.readouterr()
        status, messages = main(program, [*map(str, words)]), capsys.readouterr().err
        assert status == 0, messages
        return messages

    return run


@pytest.fixture
def refuses(capsys, tmp_path):
    """Run a command that must fail with one message and leave nothing; return the message."""

    def run(program, *words):
        capsys.readouterr()
        before = sorted(tmp_path.rglob("*"))
        assert main(program, [*map(str, words)]) == 2
        assert sorted(tmp_path.rglob("*")) == before
        messages = capsys.readouterr().err
        assert messages.count(f"{program} (budwood): error:") == 1
        return messages.partition("error:")[2]

    return run
