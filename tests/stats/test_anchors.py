import pytest

from judgesvc.stats.anchors import anchor_arm, attribute, live_arm


def bits(agreeing, n=100):
    return [1] * agreeing + [0] * (n - agreeing)


@pytest.mark.parametrize(
    ("lost", "gained", "p", "state"),
    [
        (10, 2, 0.038574, "moved"),
        (2, 10, 0.038574, "moved"),
        (6, 0, 0.03125, "moved"),
        (7, 3, 0.34375, "held"),
        (5, 1, 0.21875, "held"),
        (0, 0, 1, "held"),
        (2, 2, 1, "held"),
        (5, 0, 0.0625, "inconclusive"),
    ],
)
def test_the_anchor_arm_matches_the_worked_values(lost, gained, p, state):
    arm = anchor_arm(lost, gained)
    assert (arm.p_value, arm.state) == (pytest.approx(p, abs=1e-6), state)


def test_the_live_arm_matches_the_worked_value_on_the_latest_hundred():
    arm = live_arm(bits(85), [1] * 500 + bits(70))
    assert (arm.state, arm.agreeing, arm.n) == ("moved", 70, 100)
    assert arm.p_value == pytest.approx(0.008575, abs=1e-6)


def test_easier_traffic_is_not_drift():
    assert live_arm(bits(70), bits(99)).state == "held"


@pytest.mark.parametrize(
    ("changed", "live", "cause"),
    [
        ((10, 2), bits(85), "judge_drifted"),
        ((10, 2), bits(70), "both"),
        ((7, 3), bits(85), "neither"),
        ((7, 3), bits(10, 30), "traffic_drifted"),
        ((7, 3), bits(10, 29), "undiagnosed"),
        ((5, 0), bits(70), "undiagnosed"),
    ],
)
def test_the_two_arms_name_the_cause(changed, live, cause):
    assert attribute(anchor_arm(*changed), live_arm(bits(85), live)) == cause
