"""The `benchmarks` and `tune` targets, and `driftlab compare`, for real."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from tests import cf
from tests.workflow import warm
from tests.workflow.running import run, steps_run

from driftkernels.compiled import cache_folder
from driftlab.benchmarking import results
from driftlab.runtime import artefacts

STUDY = """
backend: cpu
rules: own.smk
figures: {dpi: 40}
benchmarks:
  limits: {seconds: 0.01}
  partition: {variants: three_way, sizes: [1000, 1 MiB], tuning_size: 2 MiB}
"""
OWN_RULE = """
rule time_sum:
    output:
        benchmark_file("sums"),
    threads: workflow.cores
    run:
        from driftlab.benchmarking.harness import recording

        with recording(output[0], STUDY.backend) as bench:
            bench.time("sum of $n$", {"items": 100}, lambda: sum(range(100)), lambda total: total == 4950)
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder that has been tuned and timed. Its cache shares only compiled kernels with the user's."""
    folder = tmp_path_factory.mktemp("benchmarks")
    (cache_folder() / "kernels").mkdir(parents=True, exist_ok=True)
    (folder / "cache").mkdir()
    (folder / "cache" / "kernels").symlink_to(cache_folder() / "kernels")
    (folder / "own.smk").write_text(OWN_RULE)
    env = {**os.environ, "DRIFTLAB_CACHE": str(folder / "cache")}
    run(folder, STUDY, "tune", "benchmarks", env=env)
    return folder, env


def test_the_summary_has_every_suite_and_its_figures(study):
    folder, env = study
    assert all(cf.claims(folder / "results").values())
    rows = pd.read_csv(folder / "results/benchmarks/summary.csv")
    ours = rows[rows.implementation == "driftlab"]
    assert ours[["suite", "items"]].values.tolist() == [
        ["partition", 1000],
        ["partition", 2**18],
        ["sums", 100],
    ]
    assert set(rows[rows.status == "not run"].implementation) == {"cub", "cupy"}
    drawn = {path.stem for path in (folder / "results/figures").rglob("*.png")}
    assert drawn == {
        "partition_throughput",
        "partition_ceiling",
        "partition_rivals",
        "own_benchmarks",
        "tuning_times",
    }
    assert "Nothing to be done" in run(folder, None, "benchmarks", env=env)


def test_library_callers_use_the_winner(study):
    folder, env = study
    times = pd.read_csv(folder / "results/tuning/summary.csv")
    winner = {"chunk_kib": times.groupby("chunk_kib").seconds.sum().idxmin()}
    assert json.loads((folder / "results/tuning/winners/cpu/partition.json").read_text()) == {
        "three_way/4": winner
    }
    ask = "print(json.dumps(tuning.settings('partition', 'cpu', 'three_way/4', {'chunk_kib': 0})))"
    ask = f"import json; from driftkernels import tuning; {ask}"
    assert json.loads(subprocess.check_output([sys.executable, "-c", ask], env=env)) == winner


def test_another_machine_joins_the_summary_and_is_not_timed_again(study, tmp_path):
    folder, env = study
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    (here,) = (tmp_path / "results/benchmarks").glob("*/")
    shutil.copytree(here, here.with_name("old-card"))
    assert steps_run(run(tmp_path, None, "results/benchmarks/summary.csv", env=env)) == [
        "summarise_times/benchmarks"
    ]
    machines = pd.read_csv(tmp_path / "results/benchmarks/summary.csv").machine.value_counts()
    assert set(machines.index) == {here.name, "old-card"} and machines.nunique() == 1


def test_compare_on_the_command_line(study, tmp_path):
    folder, _ = study
    rows = results.read(folder / "results/benchmarks/summary.nc")
    slower = rows.assign(samples=rows.samples * 100).drop(columns="machine").to_dict("records")
    stored = results.dataset(results.table(slower))
    artefacts.write(stored, tmp_path / "slower.nc", artefacts.provenance(results.KIND, {}))

    def compare(other):
        status, output = warm.call(folder, "driftlab", "compare", folder, other, "--fail-if-slower")
        return status, output.splitlines()[-1].split(".")[0]

    timed = (rows.status == "timed").sum()
    assert compare(folder) == (0, f"B against A: {timed} within noise")
    assert compare(tmp_path / "slower.nc") == (1, f"B against A: {timed} slower")
