import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import xarray as xr
from tests.workflow.running import run, run_here

import driftlab

NAMESPACES = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
EXPERIMENT = {
    "scenario": {"kind": "non_spatial", "individuals": 2000},
    "speciation": 0.01,
    "replicates": 3,
}

pytestmark = pytest.mark.extra("slurm")


@pytest.fixture
def beside_slurm(tmp_path):
    """The start of a command that is to run beside a one-node Slurm."""
    for program in "slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare":
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if not os.path.isdir("/etc/slurm") or subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("a private Slurm needs /etc/slurm and the right to make namespaces")
    script = Path(__file__).with_name("one_node_slurm.sh")
    return [*NAMESPACES, "sh", str(script), str(tmp_path / "slurm"), "timeout", "600"]


def test_a_sharded_study_on_slurm_has_the_local_fingerprint(tmp_path, beside_slurm):
    local = driftlab.simulate(**EXPERIMENT, backend="cpu")
    cluster = {"partition": "plain", "gpu_partition": "cards", "gpus": 1, "gpu_model": "dummy"}
    study = {"cluster": cluster, "experiments": {"a": EXPERIMENT | {"shards": 2}}}
    flags = "--slurm-status-command squeue --slurm-no-account --slurm-init-seconds-before-status-checks 1"
    flags += " --seconds-between-status-checks 1 --profile slurm"
    # Here, since each round of Slurm's jobs costs 12 to 33 s of polling.
    run_here(tmp_path, study, "experiments/a/scenario.nc")
    run(tmp_path, None, "results/experiments/a/diversity.nc", *flags.split(), within=beside_slurm)

    found = xr.load_dataset(tmp_path / "results/experiments/a/diversity.nc")
    assert found.fingerprint.equals(local.fingerprint)
    jobs = (tmp_path / "slurm/jobs.txt").read_text().splitlines()
    asked = [re.search(r"TimeLimit=(\S+).* Partition=(\S+)", job).groups() for job in jobs]
    assert asked == [("00:11:00", "cards")] * 3
    assert sum("gpu:dummy:1" in job for job in jobs) == 3


def test_every_job_names_the_account_and_only_simulations_ask_for_a_gpu(tmp_path):
    study = {
        "backend": "cuda",
        "cluster": {"account": "trees", "partition": "plain"},
        "experiments": {"a": EXPERIMENT},
    }
    output = run(tmp_path, study, "experiments", "--profile", "slurm", "--dry-run")
    asked = dict(re.findall(r"^rule (\w+):.*?resources: (.*?)$", output, re.MULTILINE | re.DOTALL))
    for resources in asked.values():
        assert all(part in resources for part in ("account=trees", "partition=plain", "runtime=", "mem_mb="))
    assert [rule for rule, resources in asked.items() if "gpu=1" in resources] == ["simulate"]
