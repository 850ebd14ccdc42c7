from benchmarks.cascade import bem_rows, cross_validated, large_kappa
from tests.support.recorded import qa_file, rows_of


def test_bem_escalating_under_35_percent_of_rows_comes_within_two_points_of_gpt_4():
    rows = bem_rows(rows_of(qa_file()))
    alone, cascade = cross_validated(rows, 0), cross_validated(rows, 0.3)
    assert cascade.escalated <= 0.35
    assert alone.kappa < large_kappa(rows) - 0.02 <= cascade.kappa
