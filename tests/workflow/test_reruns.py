"""What is run again after each kind of change: in a clone, from the wheel, and as a module."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from tests.driftlab.maps import making
from tests.workflow.running import rules_run, steps_run

from driftlab.runtime.locations import ROOT

WheelBuilder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder

NAMES = ["keyed", "swapped", "projected", "tiled", "untouched"]
OWN_RULE = """
rule count:
    input:
        f"{RESULTS}/experiments/untouched/summary.csv",
    output:
        f"{RESULTS}/count.txt",
    shell:
        "wc -l {input} > {output}"
"""
ENCLOSING = """
import yaml
from driftlab import locations

module driftlab:
    snakefile: str(locations.SNAKEFILE)
    config: yaml.safe_load(open("study.yaml"))

use rule * from driftlab as driftlab_*
"""
VRT = """<VRTDataset rasterXSize="3" rasterYSize="2"><VRTRasterBand dataType="Byte" band="1">
<SimpleSource><SourceFilename relativeToVRT="1">tile.tif</SourceFilename></SimpleSource>
</VRTRasterBand></VRTDataset>"""


@dataclass
class Installation:
    way: str
    code: Path  # the folder of the packages
    python: Path

    def install(self):
        """Anew, so that every file has today's date."""
        shutil.rmtree(self.code, ignore_errors=True)
        if self.way == "clone":
            for name in "config", "profiles", "workflow":
                shutil.copytree(ROOT / name, self.code / name, copy_function=shutil.copyfile)
            shutil.copyfile(ROOT / "Snakefile", self.code / "Snakefile")
        else:
            (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(self.code.parent), versions=["standard"])
            zipfile.ZipFile(wheel).extractall(self.code)

    @property
    def packages(self):
        return self.code / "workflow" if self.way == "clone" else self.code

    def call(self, folder, *arguments):
        paths = [str(self.packages), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        done = subprocess.run(
            [self.python, "-m", *arguments], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def run(self, folder):
        if self.way == "wheel":
            return self.call(folder, "driftlab", "run", "study.yaml", "experiments", "results/count.txt")
        if self.way == "module":
            return self.call(
                folder, "snakemake", "--cores", "all", "driftlab_experiments", "results/count.txt"
            )
        clone = ["--configfile", "study.yaml", "--snakefile", self.code / "Snakefile"]
        return self.call(folder, "snakemake", *clone, "experiments", "results/count.txt")


def installed(way, folder):
    """In paths with a space and an accent."""
    (environment := folder / "env é").symlink_to(sys.prefix)
    installation = Installation(
        way, folder / "site é", environment / os.path.relpath(sys.executable, sys.prefix)
    )
    installation.install()
    return installation


def write_study(folder, seed):
    maps = {
        "swapped": "swapped.npy",
        "projected": {"file": "grid.asc", "per_hectare": 100},
        "tiled": "tiles.vrt",
    }
    dispersal = {"kind": "normal", "sigma": 1}
    experiments = {
        name: {
            "scenario": {"kind": "map", "habitat": maps.get(name, "plain.npy"), "dispersal": dispersal},
            "speciation": 0.1,
        }
        for name in NAMES
    }
    experiments["keyed"]["seed"] = seed
    (folder / "study.yaml").write_text(
        yaml.safe_dump({"backend": "cpu", "rules": "own.smk", "experiments": experiments})
    )


def individuals(folder):
    return [
        xr.load_dataset(folder / f"results/experiments/{name}/summary.nc").individuals.item()
        for name in NAMES
    ]


def dates(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("results/[!.]*/**/*.*")}


def replace_with_older(path, write):
    before = path.stat()
    write(path)
    os.utime(path, (before.st_atime - 1000, before.st_mtime - 1000))


@pytest.mark.parametrize("way", ["clone", "wheel", "module"])
def test_each_change_reruns_what_depends_on_it_and_nothing_else(way, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    driftlab, ones = installed(way, tmp_path), np.ones((2, 3), np.uint8)
    (first := tmp_path / "first").mkdir()
    np.save(first / "plain.npy", ones), np.save(first / "swapped.npy", ones)
    (
        making.tiff(first / "tile.tif", ones),
        making.tiff(first / "grid.asc", ones, making.transform(100), driver="AAIGrid"),
    )
    for name, text in ("tiles.vrt", VRT), ("own.smk", OWN_RULE), ("Snakefile", ENCLOSING):
        (first / name).write_text(text)
    write_study(first, seed=1)
    assert len(steps_run(driftlab.run(first))) == 3 * len(NAMES)
    assert individuals(first) == [6, 6, 600, 6, 6]

    # A reinstall, a comment in our source, a copy whose files have new dates, and a touched map.
    driftlab.install()
    with open(driftlab.packages / "driftlab/simulation/legs.py", "a") as source:
        source.write("# a comment\n")
    folder = shutil.copytree(first, tmp_path / "copy", copy_function=shutil.copyfile)
    (folder / "plain.npy").touch()
    # Meanwhile the user edits a rule of their own.
    (folder / "own.smk").write_text(OWN_RULE.replace("wc -l", "echo edited"))
    before = dates(folder)
    assert steps_run(driftlab.run(folder)) == [] and dates(folder) == before
    assert (folder / "results/count.txt").read_text().startswith("edited")

    # A key, the content of a map and of files beside one, and a release that changes the summary's step.
    write_study(folder, seed=2)
    replace_with_older(folder / "swapped.npy", lambda path: np.save(path, 2 * ones))
    replace_with_older(folder / "tile.tif", lambda path: making.tiff(path, 3 * ones))
    in_feet = rasterio.CRS.from_proj4("+proj=aea +lat_1=30 +lat_2=40 +datum=WGS84 +units=ft").to_wkt()
    replace_with_older(folder / "grid.prj", lambda path: path.write_text(in_feet))
    with open(driftlab.packages / "driftlab/plan/versions.py", "a") as source:
        source.write('VERSIONS["summarise_experiment"] = 99\n')
    counted = (folder / "results/count.txt").stat().st_mtime_ns
    kinds = "generate_scenario", "simulate", "summarise_experiment"
    changed = [f"{kind}/{name}" for kind in kinds for name in NAMES[:-1]]
    assert steps_run(driftlab.run(folder)) == sorted([*changed, "summarise_experiment/untouched"])
    assert individuals(folder) == [6, 12, pytest.approx(600 * 0.3048**2, abs=1), 18, 6]
    assert (folder / "results/count.txt").stat().st_mtime_ns > counted  # it follows that summary


def test_the_wheel_has_its_first_study_and_serves_the_example_of_a_module(tmp_path):
    driftlab = installed("wheel", tmp_path)
    packages = {path.name for path in driftlab.code.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"driftkernels", "driftlab", "driftlab_workflow", "snakemake_logger_plugin_driftlab"}
    driftlab.call(tmp_path, "driftlab", "init", "mon étude")
    planned = driftlab.call(tmp_path, "driftlab", "run", "mon étude", "--dry-run")
    assert "plot_figure" in rules_run(planned) and "Snakefile" in os.listdir(tmp_path / "mon étude")

    folder = shutil.copytree(
        ROOT / "examples/module", tmp_path / "module", ignore=shutil.ignore_patterns("results", ".*")
    )
    driftlab.call(folder, "snakemake", "--cores", "all")
    assert "<h1>An island</h1>" in (folder / "results/diversity/report.html").read_text("utf-8")
    with tarfile.open(folder / "results/archive.tar.gz") as archive:
        assert pd.read_csv(archive.extractfile(archive.next()))["individuals"].tolist() == [1000] * 5
