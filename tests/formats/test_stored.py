"""Files that each format version wrote still open, and still give their results.

A folder holds a study and its results. Never write them anew: a new format version gets a new folder.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from tests.workflow.running import run_here

import driftlab
from driftlab import api
from driftlab.plan.in_memory import simulate_communities
from driftlab.runtime import artefacts
from driftlab.simulation import legs
from driftlab.simulation.community import communities
from driftlab.tracing.replay import replay


@pytest.fixture(params=range(1, artefacts.FORMAT_VERSION + 1))
def stored(request):
    return Path(__file__).parent / f"version_{request.param}"


def experiment(stored):
    return yaml.safe_load((stored / "study.yaml").read_text())["experiments"]["wood"]


@pytest.mark.filterwarnings("ignore:`events` has no effect")
def test_the_study_gives_its_stored_summary_and_communities(stored):
    xr.testing.assert_equal(
        api.simulate(**experiment(stored)), artefacts.read(stored / "summary.nc", "summary")
    )
    np.testing.assert_equal(
        list(communities(stored / "community.nc")), simulate_communities(**experiment(stored))
    )


@pytest.mark.parametrize("earlier", [[], ["before-3.nc"]])
def test_the_scenario_simulates_from_the_start_and_from_its_pause(stored, earlier, tmp_path):
    pauses = [stored / name for name in earlier]
    leg = legs.Leg(stored / "scenario.nc", pauses, None, tmp_path / "checkpoint.nc", True, "independent")
    legs.simulate(leg, {"diversity": tmp_path / "diversity.nc"}, "cpu", None)
    found, summary = artefacts.read(tmp_path / "diversity.nc"), artefacts.read(stored / "summary.nc")
    assert np.array_equal(found["fingerprint"], summary["fingerprint"])


def test_the_event_log_replays(stored):
    assert np.array_equal(
        replay(stored / "events.nc")["richness"], artefacts.read(stored / "summary.nc")["richness"]
    )


def test_its_results_open_and_plot_and_a_run_may_replace_them(stored, tmp_path):
    point = shutil.copytree(stored, tmp_path / "results/experiments/wood")
    (point / "summary.csv").write_text("as that release wrote it")
    before = api.open_results(tmp_path / "results")["experiments/wood"]
    assert driftlab.plot.diversity(before, dpi=30).axes[0].lines
    assert "simulate/wood" in run_here(tmp_path, (stored / "study.yaml").read_text(), "experiments")
    after = api.open_results(tmp_path / "results")["experiments/wood"]
    xr.testing.assert_equal(after["summary"].to_dataset(), before["summary"].to_dataset())
