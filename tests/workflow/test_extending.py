"""The examples that no other test runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from tests.workflow import warm
from tests.workflow.running import run, run_here

from driftkernels.backend import cuda_obstacle
from driftlab.runtime.locations import ROOT


def example(name, folder):
    ignore = shutil.ignore_patterns("results", ".*")
    return shutil.copytree(ROOT / "examples" / name, folder / name, ignore=ignore)


def test_a_users_kernel_joins_the_benchmarks_and_the_report(tmp_path):
    folder = example("own_kernel", tmp_path)
    run(folder)
    rows = pd.read_csv(folder / "results/benchmarks/summary.csv").set_index("implementation")
    assert rows.loc["driftlab", "status"] == ("not run" if cuda_obstacle() else "timed")
    assert rows.loc["numpy", "seconds"] > 0
    assert "own_benchmarks.png" in (folder / "results/report.html").read_text("utf-8")


def test_a_users_scenario_runs_from_a_study(tmp_path):
    folder = example("own_scenario", tmp_path)
    run_here(folder, None, "experiments")
    rows = pd.read_csv(folder / "results/experiments/river/summary.csv")
    assert len(rows) == 40 and set(rows["individuals"]) == {500}
    assert rows.groupby("speciation")["richness"].mean().is_monotonic_increasing


def test_a_users_rule_makes_the_map_of_a_future(tmp_path):
    folder = example("own_map", tmp_path)
    status, checked = warm.call(folder, "driftlab", "check", folder)
    assert status == 0 and "once your rule has made that" in checked
    run(folder, None, "results/experiments/forest/forecast.csv")
    rows = pd.read_csv(folder / "results/experiments/forest/forecast.csv").set_index("future")
    assert rows["individuals_mean"].to_dict() == {"unchanged": 640, "east cleared": 320}


@pytest.mark.extra("cuda")
def test_the_users_kernel_compiles():
    from examples.own_kernel.doubling import double

    from driftkernels.gpu import ptx

    assert "add.f32" in ptx(double, np.zeros(1, np.float32), np.zeros(1, np.float32))
