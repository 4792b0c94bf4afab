"""The estimators that stand beside a fit's predictions."""

import numpy as np
import pandas as pd
import pytest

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
