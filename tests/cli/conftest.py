import pytest
from world import budwood, fasta, table


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def place(world, out, tmp_path):
    """Place records or a file, by default on the world's reference; return reads.tsv."""

    def run(queries, *options):
        if isinstance(queries, dict | list):
            queries = fasta(tmp_path / "queries.fasta", queries)
        reference = [] if {"--tree", "-r"} & set(options) else ["-r", world.folder]
        assert budwood("place", queries, "-o", out, "--force", *reference, *options) == 0
        return table(out / "reads.tsv")

    return run


@pytest.fixture
def refused(out, capsys):
    """Run a command that must fail with one message and no output; return the message."""

    def run(*words):
        capsys.readouterr()
        assert budwood(*words, "-o", out, "--quiet") == 2
        printed = capsys.readouterr()
        assert not printed.out and not out.exists()
        assert printed.err.count("budwood: error:") == 1 and "Traceback" not in printed.err
        return printed.err

    return run
