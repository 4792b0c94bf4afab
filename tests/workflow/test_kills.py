import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import xarray as xr
import yaml
from tests.workflow.running import run

import driftlab
from driftlab.rules import pool

EXPERIMENT = {
    "scenario": {"kind": "non_spatial", "individuals": 200_000},
    "speciation": 1e-4,
    "replicates": 4,
}


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_once_a_worker_is_told_to_end_no_waiting_job_starts_another(monkeypatch):
    monkeypatch.setattr(pool, "STOPPED", threading.Event())
    worker = pool.Worker(None)
    worker.process.terminate()
    assert not worker.perform("a job")
    monkeypatch.setattr(pool, "Worker", None)
    assert not pool.Pool(None).perform("the next")


def test_a_live_run_refuses_a_second_and_a_killed_one_goes_on_from_its_checkpoint(tmp_path):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"experiments": {"a": EXPERIMENT}}))
    point, target = tmp_path / "results/experiments/a", "results/experiments/a/diversity.nc"
    first = subprocess.Popen(
        [sys.executable, "-m", "driftlab", "run", str(tmp_path), target, "--cores", "1"],
        env=os.environ | {"DRIFTLAB_CHECKPOINT_SECONDS": "0"},
        start_new_session=True,
    )
    try:
        while not (point / "checkpoints/end.nc").exists():
            assert first.poll() is None
            time.sleep(0.002)
        os.killpg(first.pid, signal.SIGSTOP)
        assert "another run is writing to results" in run(tmp_path, None, target, succeeds=False)
        jobs = psutil.Process(first.pid).children(recursive=True)
        first.kill()  # that process alone: its job must not outlive it
        first.wait()
        os.killpg(first.pid, signal.SIGCONT)
        while any(is_alive(job) for job in jobs):
            time.sleep(0.01)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(first.pid, signal.SIGKILL)

    assert not (tmp_path / target).exists()
    (point / ".partial-1-.partial-1-diversity.nc").touch()
    assert "resuming from the checkpoint" in run(tmp_path, None, target)
    found = xr.load_dataset(tmp_path / target)
    assert found.fingerprint.equals(driftlab.simulate(**EXPERIMENT).fingerprint)
    assert not list(point.glob("checkpoints/*")) and not list(point.rglob(".partial-*"))
