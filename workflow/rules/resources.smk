# What jobs ask of this machine, or of Slurm.

from driftlab.runtime import locks
from driftlab.plan import scheduling

CLUSTER = STUDY.cluster
# The Snakefile is read before the executor is known. Only the Slurm profile counts GPUs by the node.
ON_CLUSTER = workflow.resource_scopes.is_local("gpu")

if ON_CLUSTER:
    GPUS = int(STUDY.backend == "cuda") if CLUSTER.gpus is None else CLUSTER.gpus * (STUDY.backend != "cpu")
    if STUDY.backend == "cuda" and not GPUS:
        sys.exit(f"error: {PLAN.file} has `backend: cuda` and `cluster.gpus: 0`; change one of them")
    NODE = {"slurm_partition": CLUSTER.partition}
    if GPUS:
        NODE = {"slurm_partition": CLUSTER.gpu_partition or CLUSTER.partition, "gpu": 1}
        NODE["gpu_model"] = CLUSTER.gpu_model
    NODE = {key: value for key, value in NODE.items() if value}
    # The login node cannot see the device that a job will get.
    MACHINE = machine.slug(["slurm", NODE.get("slurm_partition", ""), NODE.get("gpu_model", "gpu" * GPUS)])
    WHOLE_MACHINE = NODE | {
        "cpus_per_task": CLUSTER.threads,
        "mem_mb": 16_000,
        "runtime": min(120, CLUSTER.max_minutes),
    }
else:
    GPUS = 0 if STUDY.backend == "cpu" else locks.share_gpus()
    WHOLE_MACHINE = {"gpu": 1} if GPUS else {}
    if GPUS and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", GPUS)


def simulation_work(wildcards, input):
    work = scheduling.work_in(input.scenario)
    return work.shard(int(wildcards.shard.rpartition("-")[2])) if wildcards.get("shard") else work


def simulation_gpus(wildcards, input):
    independent = CASES[wildcards.case][0].engine == "independent"
    suited = independent and simulation_work(wildcards, input).suits_a_gpu(workflow.cores)
    return int(STUDY.backend == "cuda" or bool(GPUS) and (suited or ON_CLUSTER))


def simulation_threads(wildcards, input):
    work = simulation_work(wildcards, input)
    if ON_CLUSTER:
        return work.threads(CLUSTER.threads)
    # Jobs on the GPUs leave each other their share of the cores, and none stay idle where jobs are few.
    share = workflow.cores // max(1, GPUS * simulation_gpus(wildcards, input))
    return max(work.threads(share), workflow.cores // SIMULATIONS_AT_ONCE)


# Resources, unlike params, rerun nothing when they change, and none of these changes a result.
SIMULATION_RESOURCES = {
    "backend": STUDY.backend,
    "lineage_mb": int(1000 * (STUDY.memory_gb or 0)),
    "gpu": simulation_gpus,
}
if ON_CLUSTER:
    SIMULATION_RESOURCES |= NODE | {
        "cpus_per_task": simulation_threads,  # `threads` is capped at the login node's cores
        "mem_mb": lambda wildcards, input, attempt: simulation_work(wildcards, input).memory_mb(attempt),
        "runtime": lambda wildcards, input, attempt: min(
            simulation_work(wildcards, input).minutes(simulation_threads(wildcards, input), attempt),
            CLUSTER.max_minutes,
        ),
    }
