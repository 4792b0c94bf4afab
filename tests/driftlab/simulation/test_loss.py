import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from tests.driftlab.simulation.jobs import simulate
from tests.driftlab.simulation.slots import LIMIT, errors

from driftkernels.coalescence.landscape import KernelMap, Normal
from driftlab.analysis import loss
from driftlab.validation import theory

OLD, NEW = np.array([[4, 2, 3, 2]]), np.array([[2, 0, 3, 1]])
SPECIATION, LONG = 0.15, 200.0


def exact(demes, sample):
    return theory.richness(KernelMap(demes, 1.0, Normal(0.7)), sample, SPECIATION)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loss")
    np.save(folder / "old.npy", OLD), np.save(folder / "new.npy", NEW)
    dispersal = {"kind": "normal", "sigma": 0.7}
    settings = {
        "scenario": {"kind": "map", "habitat": str(folder / "new.npy"), "dispersal": dispersal},
        "speciation": SPECIATION,
        "replicates": 40_000,
        "loss": {"baseline": str(folder / "old.npy")},
    }
    cases = {"baseline": "baseline", "0": 0.0, "200": LONG, "equilibrium": None}
    for name, case in cases.items():
        simulate(folder / name, settings, case)
    point = {"coordinates": {}, "folder": "", "generation_years": 2.5, "sampled": False}
    files = {name: [folder / name / "result.nc"] for name in cases}
    loss.summarise(files, ["200", "equilibrium", "0"], [point], folder / "loss.nc", folder / "loss.csv")
    return folder


def test_loss_is_at_first_that_of_masking_and_at_last_that_of_the_new_equilibrium(folder):
    found = xr.load_dataset(folder / "loss.nc")
    before, masked, settled = exact(OLD, OLD), exact(OLD, NEW), exact(NEW, NEW)
    assert errors(found.baseline_richness, before) < LIMIT
    assert errors(-found.net_change.sel(after=0), before - masked) < LIMIT
    assert errors(-found.net_change_to_come.sel(after=0), masked - settled) < LIMIT
    assert errors(found.richness.sel(after=0), settled) > LIMIT
    for time in LONG, math.inf:
        assert errors(-found.net_change.sel(after=time), before - settled) < LIMIT
    assert found.net_change.sel(after=0).max() == 0  # the same community, with some of it taken away


def test_the_table_has_a_row_for_each_time(folder):
    table = pd.read_csv(folder / "loss.csv")
    assert table[["after", "years"]].values.tolist() == [[0, 0], [200, 500], [math.inf, math.inf]]
    assert table[["baseline_individuals", "individuals"]].values.tolist() == [[11, 6]] * 3
    first = table.iloc[0]
    error = (first.net_change_fraction_high - first.net_change_fraction_low) / (2 * 1.96)
    assert abs(first.net_change_fraction_mean + (1 - exact(OLD, NEW) / exact(OLD, OLD))) < LIMIT * error


def diversity(richness):
    runs = ("replicate", "speciation")
    return xr.Dataset({"richness": (runs, richness), "individuals": (runs, np.full_like(richness, 99))})


def test_intervals_are_students():
    before, left = np.array([[30], [34], [29], [41]]), np.array([[22], [21], [25], [28]])
    found = loss.losses(diversity(before), diversity(left), {0: diversity(left)})
    expected = stats.ttest_rel(left[:, 0], before[:, 0]).confidence_interval(0.95)
    assert (found.net_change_low.item(), found.net_change_high.item()) == pytest.approx(expected)


def test_the_interval_of_the_fraction_covers_the_truth_as_often_as_it_says():
    rng = np.random.default_rng(0)
    before, left = (diversity(1 + rng.poisson(mean - 1, (30, 4000))) for mean in (10, 6))
    found = loss.losses(before, left, {0: left})
    covered = (found.net_change_fraction_low < -0.4) & (found.net_change_fraction_high > -0.4)
    assert covered.mean() == pytest.approx(0.95, abs=0.015)


def test_one_replicate_has_no_interval():
    found = loss.losses(
        diversity(np.array([[8]])), diversity(np.array([[4]])), {3: diversity(np.array([[6]]))}
    )
    assert (found.net_change_fraction_mean.item(), found.net_change_to_come_mean.item()) == (-0.25, -2)
    assert found.net_change_low.isnull().all()
