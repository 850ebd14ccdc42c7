import pytest


@pytest.fixture
def config(container):
    return {
        "sidecars": {"fake": {"url": container.url}},
        "judges": {"good": {"method": "pointwise-bool", "prompt": "Is it good?"}},
        "limits": {"drain_delay_s": 0},
        "verdicts": {"wait_s": 30},  # So that a loaded machine does not pass for a slow store.
    }
