import pytest

from judgesvc.stats.regression import MIN_CHANGED_ROWS, SIGNIFICANCE, holm, sign_test


@pytest.mark.parametrize(
    ("worse", "better", "p"), [(10, 2, 0.019287), (7, 3, 0.171875), (0, 0, 1), (0, 9, 1)]
)
def test_the_sign_test_matches_the_worked_values(worse, better, p):
    assert sign_test(worse, better) == pytest.approx(p, abs=1e-6)


def test_fewer_changed_rows_than_the_minimum_cannot_be_significant():
    assert sign_test(MIN_CHANGED_ROWS, 0) <= SIGNIFICANCE < sign_test(MIN_CHANGED_ROWS - 1, 0)


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="negative"):
        sign_test(3, -1)


def test_holm_keeps_the_order_never_steps_down_and_stops_at_one():
    assert holm([0.04, 0.01, 0.7, 0.035, 0.6]) == pytest.approx((0.14, 0.05, 1, 0.14, 1))
    assert holm([]) == ()
