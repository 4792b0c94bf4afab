"""What jobs ask of this machine, or of a cluster. None of it changes a result."""

import contextlib
import io
import math
import threading
from typing import Any

from driftkernels import backend, cards
from driftlab.plan.step import Step
from driftlab.plan.work import Work, work_at
from driftlab.rules import slurm
from driftlab.runtime import locks, machine, terminal
from driftlab.runtime.errors import InputError
from driftlab.study.accuracy import Accuracy
from driftlab.study.base import expanded
from driftlab.study.load import StudyFile

WHOLE_MB, WHOLE_MINUTES = 16_000, 120  # for a job that has no estimate
NETCDF = threading.Lock()  # that library is not safe for threads, and Snakemake has several


def is_cluster(workflow: Any) -> bool:
    """Whether jobs go to other machines. Snakemake reads the rules before it looks at the executor."""
    if workflow.remote_exec or workflow.resource_settings.nodes is None:  # such an executor needs `--jobs`
        return workflow.remote_exec
    from snakemake.cli import parse_args

    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
        return parse_args(None)[1].executor not in (None, "local", "dryrun", "touch")
    return True


class Machine:
    """`small`, `wide` and `whole` are resources for a rule. `request` gives those of a costly step."""

    def __init__(self, loaded: StudyFile, workflow: Any) -> None:
        study, cluster = loaded.study, loaded.study.cluster
        self.study, self.is_cluster = study, is_cluster(workflow)
        self.retries = 3 if self.is_cluster else None  # for the long jobs, which a cluster may cut short
        self.defaults: dict[str, Any] = {}  # for every rule
        self.small: dict[str, Any] = {}  # one core
        self.wide: dict[str, Any] = {}  # all cores, and no GPU
        self.exclusive = False
        if not self.is_cluster:
            at_once = workflow.resource_settings.resources.get("gpu")
            self.cores = workflow.resource_settings.cores or 1  # the most for one job
            self.gpus = 0 if study.backend == "cpu" else locks.share_gpus(at_once and at_once.value)
            self.exclusive = bool(self.gpus) and locks.has_exclusive_gpu()
            self.name = machine.label(study.backend)
            self.whole = _stated(gpu=min(self.gpus, 1))
            return
        self.cores = cluster.threads
        self.gpus = int(study.backend == "cuda") if cluster.gpus is None else cluster.gpus
        if study.backend == "cpu":
            self.gpus = 0
        if study.backend == "cuda" and not self.gpus:
            raise InputError(f"{loaded.file} has `backend: cuda` and `cluster.gpus: 0`; change one of them")
        if {":", ","} & set(cluster.gpu_model or ""):
            raise InputError(
                f"{loaded.file}: `cluster.gpu_model` should be one name alone, such as a100-80gb"
            )
        slurm.mend_plugin()
        self.defaults = _stated(
            slurm_account=cluster.account,
            slurm_partition=cluster.partition,
            runtime=min(60, cluster.max_minutes),
        )
        self.small = self.defaults | {"mem_mb": _memory_for_files}
        self.wide = self.small | {"cpus_per_task": self.cores}
        partition = self.gpus and cluster.gpu_partition or cluster.partition
        self._node = _stated(
            slurm_partition=partition, gpu=self.gpus, gpu_model=self.gpus and cluster.gpu_model
        )
        # The login node cannot see the device that a job will get.
        device = (cluster.gpu_model or "gpu") if self.gpus else ""
        self.name = machine.slug(["slurm", partition or "", device])
        limits = {"mem_mb": WHOLE_MB, "runtime": min(WHOLE_MINUTES, cluster.max_minutes)}
        self.whole = self.wide | self._node | limits

    def say_why_no_gpu(self) -> None:
        if self.is_cluster or self.study.backend != "auto":
            return
        if backend.cuda_obstacle() == cards.NO_GPU.cause:
            terminal.say(f"using the CPU, since {cards.NO_GPU.cause}")
        backend.resolve("auto")  # it warns of a GPU that cannot be used

    @property
    def accuracy_threads(self) -> int:
        """The quick set is mostly compiling, so other jobs on this machine may run beside it."""
        quick = (self.study.accuracy or Accuracy()) == Accuracy()
        return 1 if quick and not (self.gpus or self.is_cluster) else self.cores

    @property
    def for_validation(self) -> dict[str, Any]:
        """Its cases are small, so on one machine they share a GPU that allows it, and do not hold it."""
        return self.whole if self.is_cluster or self.exclusive else {}

    @property
    def for_fits(self) -> dict[str, Any]:
        """A fit that runs out of memory or time goes on from its stored simulations, with more of both."""
        if not self.is_cluster:
            return self.whole
        most = self.study.cluster.max_minutes
        return self.whole | {
            "mem_mb": lambda wildcards, attempt: WHOLE_MB * attempt,
            "runtime": lambda wildcards, attempt: min(WHOLE_MINUTES * 2 ** (attempt - 1), most),
        }

    def threads(self, step: Step, beside: int) -> int:
        """As many as a step can keep busy, and at least its share among so many steps of its rule."""
        share = self.cores if self.is_cluster else max(1, self.cores // beside)
        if not step.simulates:
            return share
        if step.rule == "trace_lineages":
            return self.cores
        if self.is_cluster:
            return self._work(step).threads(self.cores)
        # Jobs on the GPUs leave each other their share of the cores.
        most = self.cores // self.gpus if self.gpus and self._takes_a_gpu(step) else self.cores
        return max(self._work(step).threads(most), share)

    def request(self, step: Step, attempt: int) -> dict[str, Any]:
        """The resources of a step that reads a scenario, by the estimates in that file."""
        if not self.is_cluster:
            return _stated(gpu=self._takes_a_gpu(step))
        work, threads = self._work(step), self.threads(step, 1)
        minutes = min(work.minutes(threads, attempt), self.study.cluster.max_minutes)
        # The rule's `threads` is capped at the login node's cores.
        limits = {"cpus_per_task": threads, "mem_mb": work.memory_mb(attempt), "runtime": minutes}
        return self.defaults | limits | (self._node if step.simulates else {})

    def _takes_a_gpu(self, step: Step) -> int:
        if not step.simulates:
            return 0
        if self.study.backend == "cuda":
            return 1
        on_device = self.gpus and step.arguments.get("engine") != "sequential"
        return int(on_device and self._work(step).suits_a_gpu(self.cores))

    def _work(self, step: Step) -> Work:
        with NETCDF:
            return work_at(expanded(self.study.results), step)


def _memory_for_files(wildcards: Any, input: Any, attempt: int) -> int:
    """Stored results are compressed about tenfold."""
    return math.ceil(4000 + 20 * input.size_mb) * attempt


def _stated(**resources: Any) -> dict[str, Any]:
    return {key: value for key, value in resources.items() if value}
