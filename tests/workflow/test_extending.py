"""The wheel, the workflow as a module, and the examples that no other test runs."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from tests.workflow.running import rules_run, run

from driftkernels.backend import cuda_obstacle
from driftlab.runtime.locations import ROOT


def example(name, folder):
    ignore = shutil.ignore_patterns("results", ".*")
    return shutil.copytree(ROOT / "examples" / name, folder / name, ignore=ignore)


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """Runs Python with the unpacked wheel ahead of the checkout, in paths with a space and an accent."""
    folder = tmp_path_factory.mktemp("wheel") / "site é"
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder.parent), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder)
    packages = {path.name for path in folder.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"driftkernels", "driftlab", "driftlab_workflow"}
    (environment := folder.with_name("env é")).symlink_to(sys.prefix)
    program = environment / os.path.relpath(sys.executable, sys.prefix)

    def python(cwd, *arguments):
        env = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run([program, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    assert str(folder) in python(folder.parent, "-c", "from driftlab import locations; print(locations.ROOT)")
    return python


def test_init_writes_a_study_that_the_wheel_can_plan_up_to_the_report(from_wheel, tmp_path):
    from_wheel(tmp_path, "-m", "driftlab", "init", "mon étude")
    assert "write_report" in rules_run(
        from_wheel(tmp_path, "-m", "driftlab", "run", "mon étude", "--dry-run")
    )


def test_the_wheel_is_a_module_of_another_workflow(from_wheel, tmp_path):
    folder = example("module", tmp_path)
    from_wheel(folder, "-m", "snakemake", "--cores", "all")
    assert "<h1>An island</h1>" in (folder / "results/diversity/report.html").read_text("utf-8")
    with tarfile.open(folder / "results/archive.tar.gz") as archive:
        assert pd.read_csv(archive.extractfile(archive.next()))["individuals"].tolist() == [1000] * 5


def test_a_users_kernel_joins_the_benchmarks_and_the_report(tmp_path):
    folder = example("own_kernel", tmp_path)
    run(folder)
    rows = pd.read_csv(folder / "results/benchmarks/summary.csv").set_index("implementation")
    assert rows.loc["driftlab", "status"] == ("not run" if cuda_obstacle() else "timed")
    assert rows.loc["numpy", "seconds"] > 0
    assert "own_benchmarks.png" in (folder / "results/report.html").read_text("utf-8")


def test_a_users_scenario_runs_from_a_study(tmp_path):
    folder = example("own_scenario", tmp_path)
    run(folder, None, "experiments")
    rows = pd.read_csv(folder / "results/experiments/river/summary.csv")
    assert len(rows) == 40 and set(rows["individuals"]) == {500}
    assert rows.groupby("speciation")["richness"].mean().is_monotonic_increasing


def test_the_users_kernel_compiles():
    pytest.importorskip("numba_cuda")
    from examples.own_kernel.doubling import double

    from driftkernels.gpu import ptx

    assert "add.f32" in ptx(double, np.zeros(1, np.float32), np.zeros(1, np.float32))
