"""Mends for version 2.8 of Snakemake's Slurm plugin, which has no setting for either."""

import functools
import importlib.util
import shlex
from typing import Any

PLUGIN = "snakemake_executor_plugin_slurm"
QUEUED = "squeue --me --all --noheader --format=%i|%T"


@functools.cache
def mend_plugin() -> None:
    if importlib.util.find_spec(PLUGIN):  # without it, Snakemake says what to install
        plugin: Any = importlib.import_module(PLUGIN)
        plugin.query_job_status = functools.partial(_states, plugin.query_job_status)
        plugin.set_gres_string = functools.partial(_gpu_flags, plugin.set_gres_string)


async def _states(query: Any, command: str, logger: Any) -> tuple[dict[str, str] | None, float | None]:
    """The plugin takes `CANCELLED by 1000` for a running job, and expects a pre-empted one to be requeued."""
    states, seconds = await query(command, logger)
    if not states:
        return states, seconds
    states = {job: state.partition(" ")[0] for job, state in states.items()}
    if "PREEMPTED" in states.values() and (queued := (await query(QUEUED, logger))[0]) is not None:
        states |= {job: queued.get(job, "CANCELLED") for job, state in states.items() if state == "PREEMPTED"}
    return states, seconds


def _gpu_flags(flags: Any, job: Any) -> str:
    """The plugin refuses a model with a hyphen, which Slurm allows."""
    model, count = job.resources.get("gpu_model"), job.resources.get("gpu", 1)
    if not model or job.resources.get("gres"):
        return flags(job)
    return " " + shlex.quote(f"--gpus={model}:{count}")
