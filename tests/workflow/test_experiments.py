"""What is run, and run again, as a study changes."""

import copy
import os
import re
import shutil

import numpy as np
import pytest
import xarray as xr
from tests.workflow.running import due, run, run_here, steps_run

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


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    np.save(folder / "old.npy", np.full((6, 8), 4))
    np.save(folder / "new.npy", np.tile([4, 0], (6, 4)))
    return folder, run(folder, STUDY, "experiments", "results/experiments/forest/loss.nc")


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def edited(name, **keys):
    study = copy.deepcopy(STUDY)
    study["experiments"][name] |= keys
    return study


def simulations(steps):
    return [name.removeprefix("simulate/") for name in steps if name.startswith("simulate/")]


def planned(folder, study):
    return due(folder, study, "experiments", "experiments/forest/loss.nc")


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
    assert loss.net_change.dims == ("replicate", "speciation", SIGMA, "after")
    assert np.array_equal(loss.richness.sel(after=np.inf), summary.richness)
    assert (loss.baseline_individuals.item(), loss.individuals.item()) == (96, 48)
    assert output.count("Loss in a sample is not loss in the landscape") == 1


def test_nothing_reruns_for_a_move_or_another_back_end(folder):
    assert planned(folder, STUDY | {"backend": "cuda", "memory_gb": 1}) == []


def test_a_new_sweep_value_simulates_only_its_point(folder):
    output = planned(folder, edited("forest", sweep={SIGMA: [2, 1]}))
    assert simulations(output) == ["forest/*", "forest/*/loss/baseline"]


def test_a_new_time_after_the_loss_simulates_only_that_time(folder):
    output = planned(folder, edited("forest", loss={"baseline": "old.npy", "after": [5, "equilibrium"]}))
    assert simulations(output) == ["forest/*/loss/5"]


def test_an_edit_reruns_only_its_experiment(folder):
    assert simulations(planned(folder, edited("pond", seed=1))) == ["pond"]


def test_a_changed_map_reruns_only_what_reads_it(folder):
    np.save(folder / "old.npy", np.full((6, 8), 5))
    assert simulations(planned(folder, None)) == ["forest/*/loss/baseline"]


def test_a_missing_map_stops_every_simulation_and_damages_nothing(folder):
    before = results(folder)
    os.rename(folder / "old.npy", folder / "renamed.npy")
    study = copy.deepcopy(STUDY)
    study["experiments"]["lake"] = STUDY["experiments"]["pond"]
    output = run(folder, study, "experiments", "--keep-going", succeeds=False)
    assert "old.npy (habitat) does not exist; check the path" in output
    assert not simulations(steps_run(output))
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
    assert simulations(run_here(second, None, "experiments")) == ["later", "pond"]
    for target in targets:
        assert xr.load_dataset(second / target).fingerprint.equals(driftlab.simulate(**pond).fingerprint)


def test_the_terminal_has_the_estimate_and_then_a_line_for_each_step(finished):
    lines = [line for line in finished[1].splitlines() if not line.startswith("using the CPU, since")]
    first = next(at for at, line in enumerate(lines) if line.startswith("simulate"))
    assert sum(line.startswith("estimate for") for line in lines[:first]) == 2
    assert len(steps_run(finished[1])) == 9 >= len(lines) - 4


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("pond", {"seed": 1}, ["generate_scenario/pond", "simulate/pond", "summarise_experiment/pond"]),
        (
            "forest",
            {"loss": STUDY["experiments"]["forest"]["loss"] | {"generation_years": None}},
            ["summarise_loss/forest"],
        ),
        ("forest", {"loss": STUDY["experiments"]["forest"]["loss"] | {"after": [0]}}, None),
    ],
)
def test_an_edit_is_noticed(folder, name, keys, expected):
    at_once = ["generate_scenario/forest/*/loss/0", "simulate/forest/*/loss/0", "summarise_loss/forest"]
    assert planned(folder, edited(name, **keys)) == (expected or at_once)


def test_a_summary_with_a_point_too_many_is_not_taken_for_done(folder):
    run_here(folder, edited("forest", sweep={SIGMA: [1, 2]}), "experiments")
    assert due(folder, STUDY, "experiments") == ["summarise_experiment/forest"]


def test_a_result_that_is_cut_short_is_made_anew_and_nothing_after_it(folder):
    os.truncate(folder / "results/experiments/pond/diversity.nc", 100)
    assert run_here(folder, None, "experiments", "communities") == ["simulate/pond"]


def test_a_stale_file_named_as_the_target_is_renewed_whatever_its_date_and_only_once(folder):
    target = "results/experiments/pond/summary.nc"
    os.utime(folder / target, (4e9, 4e9))
    run(folder, edited("pond", replicates=3), target)
    assert xr.load_dataset(folder / target).sizes["replicate"] == 3
    assert "Nothing to be done" in run(folder, None, target)


def test_a_write_that_the_system_refuses_names_the_cause(tmp_path):
    study = {
        "experiments": {"a": {"speciation": 0.5, "scenario": {"kind": "non_spatial", "individuals": 10**6}}}
    }
    limited = ["bash", "-c", 'ulimit -f 300; exec "$@"', "-"]
    output = run(tmp_path, study, "experiments", succeeds=False, within=limited)
    assert re.search(r"cannot write \S+community.nc: the file is too large", output)
    assert not list(tmp_path.rglob(".partial-*"))
