import pytest

from tests.ledger.team import team_on


@pytest.fixture(autouse=True)
def _no_key_from_the_shell(monkeypatch):
    monkeypatch.delenv("JUDGESVC_LEDGER_KEY", raising=False)


@pytest.fixture
async def team(sqlite_url, tmp_path):
    async with team_on(sqlite_url, tmp_path) as team:
        yield team


@pytest.fixture
async def any_team(store_url, tmp_path):
    """On SQLite, and again on PostgreSQL."""
    async with team_on(store_url, tmp_path) as team:
        yield team
