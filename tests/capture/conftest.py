import shutil
from pathlib import Path

import pytest


@pytest.fixture
def config(container, tmp_path):
    """Builds a config with the given retention settings, beside a copy of the test redactors."""
    shutil.copy(Path(__file__).with_name("redactors.py"), tmp_path / "privacy.py")
    judge = {"method": "pointwise-bool", "prompt": "Is it good?", "explain": True}

    def build(store="sqlite:///store.db", **retention):
        defaults = {"enabled": True, "require_redactor": False, "workers": 1}
        return {
            "store": store,
            "sidecars": {"fake": {"url": container.url, "attempts": 1}},
            "judges": {"j": judge, "k": judge, "pair": {"method": "pairwise", "prompt": "Which?"}},
            "retention": defaults | retention,
        }

    return build
