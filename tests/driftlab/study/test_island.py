"""The default study, and its island."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

from driftlab.runtime.locations import DEFAULT_STUDY, ISLAND
from driftlab.scenario import landscapes
from driftlab.scenario.habitat import Land
from driftlab.study.load import load

pyogrio, rasterio, shapely = map(pytest.importorskip, ["pyogrio", "rasterio", "shapely"])


def test_the_islands_files_are_those_that_its_script_writes(tmp_path):
    runpy.run_path(str(ISLAND / "generate.py"))["write"](tmp_path)
    with rasterio.open(ISLAND / "cover.tif") as kept, rasterio.open(tmp_path / "cover.tif") as made:
        assert kept.profile == made.profile and np.array_equal(kept.read(), made.read())
    kept, made = (pyogrio.raw.read(folder / "reserves.geojson") for folder in (ISLAND, tmp_path))
    assert shapely.equals_exact(shapely.from_wkb(kept[2]), shapely.from_wkb(made[2]), 2e-6).all()
    assert np.array_equal(kept[3], made[3])


def test_the_default_studys_landscapes_have_the_areas_that_its_question_states():
    forest = load(DEFAULT_STUDY).study.experiments["forest"]
    land = Land(forest.scenario, landscapes.resolve(forest.scenario, "cpu")[1])
    today = land.today
    assert today.hectares.sum() == pytest.approx(1000, rel=0.01)
    spared = {
        name: today.hectares @ land.read(future.clearing.spare, "mask").ravel()[today.places]
        for name, future in forest.forecast.futures.items()
    }
    upland = spared.pop("no reserve")
    [plan] = forest.forecast.plans.values()
    assert [each - upland for each in spared.values()] == pytest.approx([plan.budget] * 2, rel=0.005)


def test_example_copies_the_study_with_its_maps_and_replaces_nothing(tmp_path):
    def example():
        command = [sys.executable, "-m", "driftlab", "example", "mon île"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "driftlab run 'mon île/study.yaml'" in example().stdout
    study = tmp_path / "mon île/study.yaml"
    future = load(study).study.experiments["forest"].forecast.futures["one large reserve"]
    copies = [each.file for each in future.clearing.spare.any_of]
    for copy, name in zip(copies, ["cover.tif", "reserves.geojson"], strict=True):
        assert (study.parent / "island" / name).samefile(copy)
        assert (study.parent / "island" / name).read_bytes() == (ISLAND / name).read_bytes()

    study.unlink()
    (study.parent / "island/cover.tif").write_text("mine")
    assert "cover.tif exists already" in example().stderr
    assert (study.parent / "island/cover.tif").read_text() == "mine" and not study.exists()
