import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from driftkernels import backend
from driftlab import InputError, run_experiment, simulate
from driftlab.plan import checking, in_memory
from driftlab.plan.work import MEMORY_MARGIN, TIME_MARGIN, Work, work_in
from driftlab.runtime import locks
from driftlab.scenario import estimates
from driftlab.scenario.preparation import generate_scenario, prepare
from driftlab.study.experiment import Experiment
from driftlab.study.sweep import points

JOB = "import os, sys; from driftlab.runtime import locks; locks.take_gpu(); "
JOB += "print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True); sys.stdin.read()"


@pytest.mark.parametrize(("visible", "pool"), [(None, ["0", "1"]), ("5,GPU-ab,-1", ["5", "GPU-ab"])])
def test_jobs_take_different_gpus_and_a_killed_job_frees_its_own(visible, pool, tmp_path, monkeypatch):
    others = {key: value for key, value in os.environ.items() if key != "CUDA_VISIBLE_DEVICES"}
    monkeypatch.setattr(os, "environ", others | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {}))
    monkeypatch.setattr(backend, "usable_gpus", lambda: [0, 1])
    assert locks.share_gpus(jobs=3) == 2
    jobs, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def start():
        jobs.append(subprocess.Popen([sys.executable, "-c", JOB], cwd=tmp_path, env=os.environ, **pipes))
        return jobs[-1].stdout.readline().strip()

    assert [start(), start()] == pool
    jobs[1].kill()
    jobs[1].wait()
    assert [start(), start()] == [pool[1], pool[0]]  # three jobs were allowed, so the last shares
    for job in jobs:
        job.communicate()


def work(folder, width, speciation):
    area, dispersal = {"kind": "rectangle", "width": width, "height": width}, {"kind": "normal", "sigma": 4}
    scenario = {"kind": "infinite", "area": area, "dispersal": dispersal}
    path = folder / f"{width}.nc"
    generate_scenario({"scenario": scenario, "speciation": speciation, "replicates": 2}, None, "a", path)
    return work_in(path)


def test_requests_follow_the_scenario(tmp_path):
    small, large = work(tmp_path, 30, 1e-3), work(tmp_path, 3000, 1e-7)
    assert (small.lineages, large.lineages) == (1800, 18e6)
    assert (small.threads(64), small.suits_a_gpu(64)) == (1, False)
    assert (large.threads(8), large.suits_a_gpu(64)) == (8, True)
    assert large.memory_mb(1) > small.memory_mb(1) + 18 * 32  # at least the lineages themselves
    assert large.minutes(1, 2) > large.minutes(1, 1) > large.shard(4).minutes(1, 1) > small.minutes(1, 1)


def test_no_run_starts_on_a_full_disk(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    with pytest.raises(InputError, match="the disk is full"):
        locks.hold_results(tmp_path)


@pytest.mark.parametrize(
    "dispersal",
    [
        {"kind": "normal", "sigma": 1},
        {"kind": "normal", "sigma": 30},
        {"kind": "clark2dt", "shape": 20, "tail": 2},
        {"kind": "clark2dt", "shape": 2, "tail": 0.6},
    ],
)
def test_the_estimate_on_an_endless_landscape_is_within_the_margin(dispersal):
    scenario = {"kind": "infinite", "area": {"kind": "circle", "radius": 25}, "dispersal": dispersal}
    experiment = {"scenario": scenario, "speciation": 1e-3, "replicates": 4}
    events = simulate(**experiment).richness.sum().item() / 1e-3
    cost = estimates.cost(prepare(Experiment(**experiment)), community=False)
    ratio = cost.core_seconds / estimates.SECONDS_PER_EVENT / events
    assert 1 / TIME_MARGIN < ratio < TIME_MARGIN


FORECAST = {
    "scenario": {"kind": "map", "habitat": np.full((20, 20), 2), "dispersal": {"kind": "normal", "sigma": 1}},
    "speciation": 0.01,
}


def test_a_forecast_that_could_not_be_counted_is_refused_before_it_is_simulated(monkeypatch):
    monkeypatch.setattr("driftlab.simulation.running.runner", None)
    forecast = {"after": list(range(1000)), "zones": 1 + np.arange(400).reshape(20, 20)}
    with pytest.raises(
        InputError, match="counting the forecast needs about .* GB.*fewer futures, times, zones"
    ):
        run_experiment(**FORECAST, replicates=10**4, forecast=forecast)


def test_the_memory_for_counting_is_estimated_to_within_the_margin():
    forecast = {"after": [0, 1, 2, 5], "zones": 1 + np.arange(400).reshape(20, 20)}
    keys = FORECAST | {"replicates": 40, "forecast": forecast | {"futures": {n: {} for n in range(4)}}}
    estimate = checking.estimate(in_memory.plan_of(points(keys)), in_memory.NAME).work.bytes
    run_experiment(**keys | {"replicates": 1})  # so that no compiler counts
    tracemalloc.start()
    run_experiment(**keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 / MEMORY_MARGIN < estimate / peak < 2 * MEMORY_MARGIN


def test_a_large_forecast_is_estimated_on_both_back_ends_and_a_stepped_future_suits_a_gpu():
    scenario = {
        "kind": "map",
        "habitat": np.full((100, 100), 3000),
        "dispersal": {"kind": "normal", "sigma": 0.15},
    }
    keys = {
        "scenario": scenario,
        "engine": "multiscale",
        "speciation": 1e-6,
        "replicates": 100,
        "forecast": {},
    }
    work = checking.estimate(in_memory.plan_of(points(keys)), in_memory.NAME).work
    assert work.seconds(2) > 10 * work.seconds(2, with_gpu=True) and "with a GPU" in work.in_words()
    assert Work(lineages=3e9, stepped_generations=1e3).future([200], may_step=True).suits_a_gpu(16)
