import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

pytest_plugins = ["tests.support.databases", "tests.support.container"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    monkeypatch.delenv("JUDGESVC_CONFIG", raising=False)
    monkeypatch.delenv("JUDGESVC_TOKEN", raising=False)
