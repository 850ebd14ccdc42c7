"""The same dataset under pytest: one test for each row."""

import pytest
from shop import answer


@pytest.mark.judgesvc("evals/shipping.yaml", judge="correct", config="judgesvc.yaml")
def test_answer(judgesvc_row):
    judgesvc_row.check(answer)
