"""The table of a fit's predictions, and the estimators that stand beside them."""

import numpy as np
import pandas as pd
import pytest

from driftlab.validation import held_out
from driftlab.validation.held_out import chao, log_series


def test_chaos_estimator_runs_from_the_species_seen_to_its_limit():
    counts = np.array([[3, 1, 0, 0, 2, 0], [1, 0, 5, 0, 1, 0], [2, 0, 0, 1, 0, 0]])  # 3 in one plot, 1 in two
    assert chao(counts, 3) == 5
    assert chao(counts) == pytest.approx(5 + 2 / 3 * 3**2 / 2)
    assert chao(counts, 4) == pytest.approx(5 + 3 * 3 / (3 + 3 * 3))


def test_the_log_series_adds_alpha_species_for_each_e_fold_of_individuals(data):
    counts = pd.read_csv(data / "bci/BCI.csv").to_numpy()
    assert log_series(counts, 21_457) == pytest.approx(225)
    assert log_series(counts, 10**9) - log_series(counts, 10**8) == pytest.approx(
        35.05 * np.log(10), rel=1e-3
    )


def test_the_table_has_a_row_for_each_network_in_the_folder(tmp_path, monkeypatch, capsys):
    """Each plot has a species of its own, and one that all share."""
    counts = pd.DataFrame(np.column_stack([np.eye(32, dtype=int), np.full(32, 3)])).add_prefix("sp")
    sites = pd.DataFrame({"utm_x": 1000 * np.arange(32), "utm_y": 0}).add_prefix("P", axis=0)
    for name in "bci", "panama", "western-ghats":
        (tmp_path / name).mkdir()
        counts.add_prefix("P", axis=0).to_csv(tmp_path / name / "counts.csv")
        sites.to_csv(tmp_path / name / "sites.csv")
    counts[:5].to_csv(tmp_path / "bci/BCI.csv")
    monkeypatch.setattr(held_out, "SIMULATIONS", 100)
    monkeypatch.setattr(held_out, "DRAWS", 3)
    monkeypatch.setattr(held_out, "PRIORS", {"speciation": [0.01, 0.1], "scenario.dispersal.sigma": [5, 10]})
    held_out.main([str(tmp_path)])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[1:3] for row in rows] == [["6", "33"], ["16", "33"], ["31", "33"]]
    assert all(32 <= int(row[3].split()[0]) <= 128 for row in rows)  # so far apart, no two plots share one
