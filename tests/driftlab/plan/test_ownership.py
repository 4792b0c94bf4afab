"""driftlab replaces and deletes only its own files, and shares no home folder."""

import json
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr
from tests.driftlab.maps import making
from tests.workflow.running import run

import driftlab

POND = {"scenario": {"kind": "non_spatial", "individuals": 50}, "speciation": 0.1, "backend": "cpu"}
KERNEL = {"kind": "normal", "sigma": 1}
WOOD = POND | {"scenario": {"kind": "map", "habitat": np.full((4, 4), 4), "dispersal": KERNEL}}
RUN = "replicate-0_speciation-0.1"


def names(folder):
    return {path.name for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    "name", ["summary.csv", "scenario.nc", "checkpoints/end.nc", f"exports/sites/{RUN}.csv"]
)
def test_a_users_file_in_the_place_of_a_result_stops_the_run(tmp_path, name):
    (mine := tmp_path / "experiments/experiment" / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(driftlab.InputError, match=f"{mine.name} was not written by driftlab"):
        driftlab.run_experiment(**POND, exports="sites", results=tmp_path)
    assert mine.read_text() == "mine"


def test_so_does_a_users_report_in_the_workflow(tmp_path):
    (tmp_path / "report.html").write_text("my notes on driftlab")
    study = {"results": ".", "experiments": {"pond": {key: POND[key] for key in ("scenario", "speciation")}}}
    assert "report.html was not written by driftlab" in run(tmp_path, study, succeeds=False)
    assert (tmp_path / "report.html").read_text() == "my notes on driftlab"


def test_users_files_in_a_folder_of_results_outlive_every_change(tmp_path):
    driftlab.run_experiment(**POND, replicates=2, exports="sites", results=tmp_path)
    sites, mine = tmp_path / "experiments/experiment/exports/sites", {f"{RUN}.xlsx", f"{RUN} copy.csv"}
    for name in mine:
        (sites / name).write_text("mine")
    driftlab.run_experiment(**POND, exports="sites", results=tmp_path)
    assert names(sites) == {*mine, f"{RUN}.csv"}
    driftlab.run_experiment(**POND, results=tmp_path)
    assert names(sites) == mine


def test_results_that_no_longer_belong_go_unless_the_user_has_edited_them(tmp_path):
    forecast = {"zones": 1 + np.indices((4, 4))[1] // 2, "futures": {"old": {"density": 0.5}}}
    driftlab.run_experiment(**WOOD, forecast=forecast, analyses=["octaves"], results=tmp_path / "a")
    (tmp_path / "a/experiments/experiment/analyses/octaves.csv").write_text("with my remarks")
    for folder in "ab":
        driftlab.run_experiment(
            **WOOD, forecast={"futures": {"new": {"density": 0.9}}}, results=tmp_path / folder
        )
    a, b = ({str(each.relative_to(top)) for each in top.rglob("*")} for top in tmp_path.glob("*/experiments"))
    assert a ^ b == {"experiment/analyses", "experiment/analyses/octaves.csv"}


def test_a_point_that_leaves_a_sweep_is_kept_but_not_shown_and_nothing_fresh_is_called_outdated(tmp_path):
    for keys in {"sweep": {"scenario.individuals": [50, 60]}}, {}, {"posterior": {"speciation": [0.1]}}:
        driftlab.run_experiment(**POND | keys, results=tmp_path)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert "sweep" not in driftlab.open_results(tmp_path)["experiments/experiment"].children
    assert len(list(tmp_path.glob("experiments/experiment/sweep/*/community.nc"))) == 2


def test_results_hold_the_warnings_of_all_steps_before_them_and_no_home_folder(tmp_path, monkeypatch):
    pytest.importorskip("rasterio")
    (home := tmp_path / "zoë").mkdir()
    monkeypatch.setenv("HOME", str(home))
    making.tiff(home / "cover.tif", np.ones((3, 3), np.uint8), making.transform(100))
    habitat = {"file": "~/cover.tif", "classes": [1, 2], "per_hectare": 4}
    keys = WOOD | {"scenario": WOOD["scenario"] | {"habitat": habitat}, "genealogy": True}
    driftlab.run_experiment(**keys, results="~/results")
    assert not [file for file in home.rglob("*.*") if file.is_file() and b"/zo" in file.read_bytes()]
    shutil.rmtree(home / "results/.steps")
    (warning,) = json.loads(xr.load_dataset(home / "results/experiments/experiment/summary.nc").warnings)
    assert "~/cover.tif" in warning and "class 2" in warning
