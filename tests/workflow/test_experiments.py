"""What is run, and run again, as a study changes."""

import copy
import os
import re
import shutil

import numpy as np
import pytest
import xarray as xr
from tests.workflow.running import rules_run, run

import driftlab

SIGMA = "scenario.dispersal.sigma"
STUDY = {
    "experiments": {
        "forest": {
            "scenario": {"kind": "map", "habitat": "new.npy", "dispersal": {"kind": "normal"}},
            "speciation": 0.05,
            "replicates": 3,
            "sample": {"fraction": 0.5},
            "sweep": {SIGMA: [1]},
            "loss": {"baseline": "old.npy", "after": ["equilibrium"], "generation_years": 20},
        },
        "pond": {"scenario": {"kind": "non_spatial", "individuals": 200}, "speciation": 0.05},
    }
}
FIGURE = "results/figures/experiments/forest/loss.png"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    np.save(folder / "old.npy", np.full((6, 8), 4))
    np.save(folder / "new.npy", np.tile([4, 0], (6, 4)))
    return folder, run(folder, STUDY, "experiments", FIGURE)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def edited(name, **keys):
    study = copy.deepcopy(STUDY)
    study["experiments"][name] |= keys
    return study


def simulations(output):
    """The case of each simulation job, with * for a point of a sweep."""
    cases = re.findall(r"rule simulate\w*:.*?wildcards: case=([^\s,]+)", output, re.DOTALL)
    return sorted(re.sub("sweep/[0-9a-f]+", "*", case) for case in cases)


def planned(folder, study):
    return run(folder, study, "experiments", FIGURE, "--dry-run")


def results(folder):
    return {
        path: path.read_bytes() for path in folder.glob("results/**/*.*") if path.suffix in (".nc", ".csv")
    }


def test_a_simulations_log_says_what_ran_where_and_for_how_long(finished):
    log = (finished[0] / "results/logs/simulate/pond.log").read_text()
    assert re.search(r"simulating on cpu .*individuals: 200, runs: 1,.*\n.*simulated in [\d.]+ s", log)


def test_loss_has_the_sweep_as_a_dimension_and_warns_of_a_sample(finished):
    folder, output = finished
    loss = xr.load_dataset(folder / "results/experiments/forest/loss.nc")
    summary = xr.load_dataset(folder / "results/experiments/forest/summary.nc")
    assert loss.species_lost.dims == ("replicate", "speciation", SIGMA, "after")
    assert np.array_equal(loss.richness.sel(after=np.inf), summary.richness)
    assert (loss.baseline_individuals.item(), loss.individuals.item()) == (96, 48)
    assert "Loss in a sample is not loss in the landscape" in output


def test_nothing_reruns_for_a_move_or_another_back_end(folder):
    assert "Nothing to be done" in planned(folder, STUDY | {"backend": "cuda", "memory_gb": 1})


def test_a_new_sweep_value_simulates_only_its_point(folder):
    output = planned(folder, edited("forest", sweep={SIGMA: [2, 1]}))
    assert simulations(output) == ["forest/*", "forest/*/loss/baseline"]


def test_a_new_time_after_the_loss_simulates_only_that_time(folder):
    output = planned(folder, edited("forest", loss={"baseline": "old.npy", "after": [5, "equilibrium"]}))
    assert simulations(output) == ["forest/*/loss/5"]


def test_an_edit_reruns_only_its_experiment_even_with_the_gate_deleted(folder):
    (folder / "results/experiments/.checked").unlink()
    assert simulations(planned(folder, edited("pond", seed=1))) == ["pond"]


def test_results_copied_without_snakemakes_records_are_kept_until_their_settings_change(folder):
    shutil.rmtree(folder / ".snakemake")
    assert "Nothing to be done" in planned(folder, STUDY)
    assert simulations(planned(folder, edited("pond", seed=1))) == ["pond"]


def test_a_changed_map_reruns_only_what_reads_it(folder):
    np.save(folder / "old.npy", np.full((6, 8), 5))
    assert simulations(planned(folder, None)) == ["forest/*/loss/baseline"]


def test_a_missing_map_stops_every_simulation_and_damages_nothing(folder):
    before = results(folder)
    os.rename(folder / "old.npy", folder / "renamed.npy")
    study = copy.deepcopy(STUDY)
    study["experiments"]["lake"] = STUDY["experiments"]["pond"]
    output = run(folder, study, "experiments", FIGURE, "--keep-going", succeeds=False)
    assert "old.npy (habitat) does not exist; check the path" in output
    assert not simulations(output)
    assert before.items() <= results(folder).items()

    # The last scenario is still there, and must not pass for the mended one.
    mended = edited("forest", loss={"baseline": "renamed.npy", "after": ["equilibrium"]})
    assert simulations(planned(folder, mended)) == ["forest/*/loss/baseline"]


def test_a_study_stops_at_its_pause_and_goes_on_in_a_copy(tmp_path):
    pond = STUDY["experiments"]["pond"]
    later = pond | {"sample": {"lineages": "results/experiments/pond/pauses/before-2.nc"}}
    study = {"experiments": {"pond": pond | {"pause_before": 2}, "later": later}}
    (first := tmp_path / "first").mkdir()
    run(first, study, "pauses")
    assert xr.load_dataset(first / later["sample"]["lineages"]).generations == 2
    assert not list(first.rglob("diversity.nc"))

    second = shutil.copytree(first, tmp_path / "second")
    targets = [f"results/experiments/{name}/diversity.nc" for name in study["experiments"]]
    assert "simulate_to_pause" not in rules_run(run(second, None, *targets))
    for target in targets:
        assert xr.load_dataset(second / target).fingerprint.equals(driftlab.simulate(**pond).fingerprint)
