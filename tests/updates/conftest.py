import pytest

from tests.native.conftest import c_folder, web_folder  # noqa: F401
from tests.updates.publisher import Team, static_host, write_team


@pytest.fixture(scope="session")
def team(once):
    return Team(once("team", write_team))


@pytest.fixture
def host(tmp_path):
    """An empty folder, its URL, and the requests for it."""
    (site := tmp_path / "site").mkdir()
    with static_host(site) as (url, seen):
        yield site, url, seen
