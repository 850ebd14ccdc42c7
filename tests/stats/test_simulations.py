"""The quick simulations. `python -m benchmarks.simulations` runs the slow ones too."""

import pytest

from benchmarks import simulations


@pytest.mark.parametrize(
    "simulation",
    [
        simulations.holdout_test,
        simulations.attribution,
        simulations.pass_rate_coverage,
        simulations.regression_gate,
    ],
)
def test_a_seeded_simulation_meets_its_bars(simulation):
    figures = list(simulations.run(simulation))
    assert figures
    assert [str(figure) for figure in figures if not figure.met] == []


def test_one_missed_set_up_fails_the_benchmark(monkeypatch, capsys):
    figure = simulations.Figure("coverage", [0.95, 0.9], at_least=0.91)
    monkeypatch.setattr(simulations, "SIMULATIONS", [lambda rng: [figure]])
    assert simulations.main() == 1
    assert "MISSED" in capsys.readouterr().out
