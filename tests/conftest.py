from pathlib import Path

import pytest
from hypothesis import settings
from world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no outside test data")
    return folder


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A small simulated reference. Tests only read its folder."""
    return World.simulate(tmp_path_factory.mktemp("reference"))
