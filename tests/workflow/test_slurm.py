import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import xarray as xr
from tests.workflow.running import run, run_here

import driftlab
from driftlab.rules import slurm
from driftlab.tracing import limits

NAMESPACES = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
EXPERIMENT = {
    "scenario": {"kind": "non_spatial", "individuals": 2000},
    "speciation": 0.01,
    "replicates": 3,
}
FLAGS = [
    "--slurm-init-seconds-before-status-checks=1",
    "--seconds-between-status-checks=1",
    "--profile",
    "slurm",
]

pytestmark = pytest.mark.extra("slurm")


@pytest.fixture
def beside_slurm(tmp_path):
    """The start of a command that is to run beside a one-node Slurm."""
    for program in "slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd", "ip", "unshare":
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if not os.path.isdir("/etc/slurm") or subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("a private Slurm needs /etc/slurm and the right to make namespaces")
    script = Path(__file__).with_name("one_node_slurm.sh")
    return [*NAMESPACES, "sh", str(script), str(tmp_path / "slurm"), "timeout", "600"]


def test_shards_that_are_cancelled_and_preempted_end_with_the_local_fingerprint(tmp_path, beside_slurm):
    local = driftlab.simulate(**EXPERIMENT, backend="cpu")
    cluster = {"account": "trees", "gpu_partition": "cards", "gpus": 1, "gpu_model": "a100-80gb"}
    study = {"cluster": cluster, "experiments": {"a": EXPERIMENT | {"shards": 2}}}
    # Here, since each round of Slurm's jobs costs 12 to 33 s of polling.
    run_here(tmp_path, study, "experiments/a/scenario.nc")
    within = [*beside_slurm, "sh", str(Path(__file__).with_name("interfere.sh"))]
    run(tmp_path, None, "results/experiments/a/diversity.nc", *FLAGS, within=within)

    found = xr.load_dataset(tmp_path / "results/experiments/a/diversity.nc")
    assert found.fingerprint.equals(local.fingerprint)
    jobs = [job for job in (tmp_path / "slurm/jobs.txt").read_text().splitlines() if "=cards" in job]
    assert [re.search(r"JobState=(\S+).* TimeLimit=(\S+)", job).groups() for job in jobs] == [
        ("CANCELLED", "00:11:00"),
        ("PREEMPTED", "00:11:00"),
        *[("COMPLETED", "00:21:00")] * 2,
        ("COMPLETED", "00:11:00"),
    ]
    assert all("gpu:a100-80gb:1" in job and "Account=trees" in job for job in jobs)


@pytest.mark.parametrize("succeeds", [True, False])
def test_the_login_node_shows_the_warnings_and_mistakes_of_this_run(succeeds, tmp_path, beside_slurm):
    dispersal = {"kind": "normal", "sigma": 0.1, "rounding": "nearest"}
    plane = {"kind": "infinite", "area": {"kind": "circle", "radius": 2}, "dispersal": dispersal}
    scenario = plane if succeeds else {"kind": "map", "habitat": "absent.npy", "dispersal": dispersal}
    study = {"backend": "cpu", "cluster": {"account": "trees"}, "rules": ["own.smk"]}
    study["experiments"] = {"a": {"scenario": scenario, "speciation": 0.1}}
    (tmp_path / "own.smk").write_text(
        "onsuccess:\n    print('own: True')\nonerror:\n    print('own: False')\n"
    )
    earlier = tmp_path / "results/logs/simulate/a.log"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("2020-01-01 00:00:00,000 ERROR: an earlier run's\n")

    target = "results/experiments/a/scenario.nc" if succeeds else "experiments"
    output = run(tmp_path, study, target, *FLAGS, within=beside_slurm, succeeds=succeeds)
    (said,) = re.findall(r"^(?:warning|error): .*", output, re.MULTILINE)
    assert said.startswith(
        "warning: dispersal: sigma is 0.1 cells"
        if succeeds
        else "error: experiment a: absent.npy (habitat) does not exist"
    )
    assert re.findall(r"^own: (\w+)", output, re.MULTILINE) == [str(succeeds)]


@pytest.mark.parametrize(
    ("queued", "state"), [({}, "CANCELLED"), ({"7": "PENDING"}, "PENDING"), (None, "PREEMPTED")]
)
def test_a_preempted_job_is_given_up_only_if_the_queue_is_known_to_lack_it(queued, state):
    async def query(command, logger):
        return (queued if command == slurm.QUEUED else {"7": "PREEMPTED", "8": "CANCELLED by 1000"}), 0.1

    assert asyncio.run(slurm._states(query, "sacct", None))[0] == {"7": state, "8": "CANCELLED"}


def requests(folder, study, *arguments):
    """The threads and resources of each rule's last job, in a dry run."""
    output = run(folder, study, *arguments, "--profile", "slurm", "--dry-run")
    found = re.findall(r"^rule (\w+):(.*?)resources: (.*?)$", output, re.MULTILINE | re.DOTALL)
    return {
        rule: dict(re.findall(r"(\w+)=([^,]+)", resources)) | dict(re.findall(r"(threads): (\d+)", before))
        for rule, before, resources in found
    }


@pytest.mark.parametrize(("login_cores", "threads"), [(96, 1), (1, 6)])
def test_cores_follow_the_study_and_tracing_its_sample(login_cores, threads, tmp_path):
    wood = {"kind": "infinite", "deme": 5000, "area": {"kind": "rectangle", "width": 50, "height": 80}}
    wood["dispersal"] = {"kind": "normal", "sigma": 1}
    traced = {"scenario": wood, "speciation": 0.1, "genealogy": True, "analyses": {}}
    study = {"backend": "cpu", "cluster": {"threads": threads}, "experiments": {"a": traced}}
    run_here(tmp_path, study, "experiments/a/scenario.nc")
    asked = requests(tmp_path, None, "--cores", str(login_cores))
    assert all(int(each.get("threads", 1)) <= threads for each in asked.values())
    assert int(asked["build_genealogy"]["cpus_per_task"]) == threads
    tracing, plain = asked["trace_lineages"], asked["simulate"]
    assert int(tracing["cpus_per_task"]) == threads
    assert int(tracing["mem_mb"]) - int(plain["mem_mb"]) == pytest.approx(
        2 * 20 * limits.BYTES_PER_INDIVIDUAL
    )
    assert int(plain["runtime"]) < int(tracing["runtime"]) < 20


def test_self_checks_use_the_cores_that_they_ask_for(tmp_path):
    study = {"backend": "cpu", "cluster": {"threads": 6}, "validation": {}, "accuracy": {}}
    asked = requests(tmp_path, study, "--cores", "96")
    for rule in "check_engine", "measure_accuracy":
        assert (asked[rule]["cpus_per_task"], asked[rule].get("threads")) == ("6", "6")


@pytest.mark.parametrize("flags", ["--profile=slurm", "--executor slurm --jobs 5", "--profile site"])
def test_every_job_names_the_account_and_only_simulations_ask_for_a_gpu(flags, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/config.yaml").write_text(
        "{executor: slurm, jobs: 9, default-resources: {slurm_account: others, slurm_partition: other}}"
    )
    study = {
        "backend": "cuda",
        "cluster": {"account": "trees", "partition": "plain"},
        "experiments": {"a": EXPERIMENT},
    }
    output = run(tmp_path, study, "experiments", *flags.split(), "--dry-run")
    asked = dict(re.findall(r"^rule (\w+):.*?resources: (.*?)$", output, re.MULTILINE | re.DOTALL))
    del asked["check_inputs"], asked["experiments"]  # they stay on the login node
    for resources in asked.values():
        assert all(part in resources for part in ("account=trees", "partition=plain", "runtime=", "mem_mb="))
    assert len(asked) == 3 and [rule for rule in asked if "gpu=1" in asked[rule]] == ["simulate"]
