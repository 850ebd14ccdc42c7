import math

import numpy as np
import pytest

from judgesvc.stats.drift import BETS, Detector, advance, transferred_floor, upper_bound

FLOOR = 0.75


def late_decline():
    rng = np.random.default_rng(0)
    return np.concatenate((rng.random(5_000) < 0.85, rng.random(3_000) < 0.65))


def test_the_kappa_floor_becomes_an_agreement_floor():
    assert transferred_floor(0.5, 0.5) == FLOOR


def test_a_judge_on_the_floor_holds_with_the_worked_values():
    bits = [1, 1, 1, 0] * 25
    detector = advance(Detector(), bits, FLOOR)
    assert (detector.t, detector.outcome, detector.reason) == (100, "holding", None)
    assert (detector.e_value, upper_bound(bits)) == pytest.approx((0.917785, 0.890329), abs=1e-6)


def test_a_coin_toss_breaches_at_sixty_and_the_stream_stops_there():
    bits = [1, 0] * 100
    detector = advance(Detector(), bits, FLOOR)
    assert (detector.t, detector.outcome) == (60, "breached")
    assert detector.reason == "upper_bound_below_floor"
    figures = (detector.e_value, upper_bound(bits[:60]))
    assert figures == pytest.approx((20.171746, 0.749862), abs=1e-6)
    assert advance(detector, [1] * 500, FLOOR) == detector


def test_no_evidence_demotes_before_thirty_labels():
    early = advance(Detector(), [0] * 29, FLOOR)
    assert (early.t, early.outcome, early.reason) == (29, "insufficient", "drift_min_n")
    assert advance(early, [0, 0], FLOOR).t == 30


@pytest.mark.parametrize("batch", [7, 1_000, 8_000])
def test_any_batching_gives_the_plain_recurrence(batch):
    bits, r = late_decline(), [0.0] * 5
    for t, x in enumerate(bits.tolist(), 1):
        stake = 500 / ((t + 499) * (t + 500))
        r = [(r[i] + stake) * (1 - f + f * (1 - x) / (1 - FLOOR)) for i, f in enumerate(BETS)]
        if sum(r) / 5 + 500 / (t + 500) > 20:
            break
    detector = Detector()
    for start in range(0, len(bits), batch):
        detector = advance(detector, bits[start : start + batch], FLOOR)
    assert 5_000 < detector.t == t < 8_000
    assert detector.r == pytest.approx(r, rel=1e-9)


def test_the_bound_crosses_the_floor_exactly_at_the_breach():
    bits = late_decline()
    t = advance(Detector(), bits, FLOOR).t
    assert upper_bound(bits[:t]) < FLOOR <= upper_bound(bits[: t - 1])


def test_a_hundred_thousand_labels_do_not_overflow():
    bits = bytes([1] * 9 + [0]) * 10_000
    detector = advance(Detector(), bits, FLOOR)
    assert (detector.t, detector.outcome) == (100_000, "holding")
    assert 0.9 < upper_bound(bits) < 0.92


@pytest.mark.parametrize("bits", [[], [1] * 100, [0] + [1] * 2_000])
def test_the_bound_is_one_when_nothing_speaks_against_the_judge(bits):
    assert upper_bound(bits) == 1


def test_a_damaged_state_stays_visibly_damaged():
    damaged = Detector(40, (math.nan, 0, 0, 0, 0))
    assert math.isnan(advance(damaged, [1, 0], FLOOR).r[0])


def test_a_floor_of_one_admits_no_bet():
    with pytest.raises(ValueError, match="under 1"):
        advance(Detector(), [1], 1)
