"""The timings of the campaign's two forms."""

from typing import Any, NamedTuple


class Pace(NamedTuple):
    seconds: float
    """The least time to run for. One round of faults is always finished."""
    rate: float
    """Calls a second."""
    hold_s: float
    """How long a fault lasts."""
    calm_s: float
    """The pause between a recovery and the next fault."""
    deadline_s: float
    drain_delay_s: float
    trials: int
    """Promotions, and as many demotions, in each round."""
    sidecar: dict[str, Any]
    """Settings for both sidecars."""


# Callers' deadlines are shorter than the sidecars' timeout, so the service has to honour them.
FULL = Pace(600, 50, 8, 3, 3, 2, 2, {"timeout_s": 5})
# For a busy test machine: the service gives up long before its callers do, and recovers sooner.
SHORT = Pace(
    0,
    20,
    1.5,
    0.2,
    20,
    2,
    1,
    {"timeout_s": 1, "probe_interval_s": 0.2, "breaker": {"reset_s": 0.3}},
)
