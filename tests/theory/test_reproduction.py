import re

import polars as pl
import pytest
from pytest import approx

from driftband import theory
from driftband.cli import main


def test_simulated_errors_have_the_papers_exponents_and_lie_between_the_bounds():
    sweeps = theory.fit_exponents(seed=1)
    expected = [-1 / 3, -1 / 3, 1 / 3, 2 / 3, -1 / 4, -1 / 4, 1 / 2, 1 / 2]
    assert [sweep.predicted for sweep in sweeps] == approx(expected)
    for series in ("simulated", "best_simulated", "upper", "lower"):
        assert [sweep.fitted(series) for sweep in sweeps] == approx(expected, abs=0.07)
    for sweep in sweeps:
        points = zip(sweep.lower, sweep.best_simulated, sweep.simulated, sweep.upper, strict=True)
        assert all(low < best < error < high for low, best, error, high in points)


def test_the_command_prints_section_7_1_and_draws_the_plots(tmp_path, capsys):
    main(["paper", "--runs", "5", "--format", "svg", "--out", str(tmp_path / "new")])
    printed = capsys.readouterr().out
    for row in ("rounds +751 +1893", "visits +150 +50", "Regime +vacuous +inadmissible"):
        assert re.search(row, printed)
    assert "Skill B: inadmissible" in (tmp_path / "new/section_7_1.svg").read_text("utf-8")
    assert (tmp_path / "new/exponents.svg").read_text("utf-8").count(">Slope ") == 8
    assert pl.read_csv(tmp_path / "new/exponents.csv").height == 40


def test_the_command_names_an_impossible_option(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["paper", "--runs", "0", "--out", str(tmp_path / "new")])
    assert "runs must be" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
