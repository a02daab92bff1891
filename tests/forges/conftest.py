import pytest
from harness.github.driving import driven


@pytest.fixture
def github(tmp_path):
    with driven(tmp_path) as world:
        yield world
