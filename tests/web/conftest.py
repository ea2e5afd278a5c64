import pytest
from serving import Server
from world import World


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "cache"


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return World.simulate(tmp_path_factory.mktemp("reference"), tips=12)


@pytest.fixture(scope="session")
def parts(world):
    """The form's values for the world's reference."""
    files = {"alignment": "ref.fasta", "tree": "ref.nwk", "model": "model.txt"}
    own = {field: {name: (world.folder / name).read_bytes()} for field, name in files.items()}
    return own | {"reference": "parts"}


@pytest.fixture(scope="session")
def server(tmp_path_factory, cache):
    with Server(tmp_path_factory.mktemp("home") / "jobs", cache, "--max-upload", 0.02) as running:
        yield running
