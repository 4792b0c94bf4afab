"""What jobs ask of this machine, or of Slurm. None of it changes a result."""

import math
import os
from collections.abc import Callable
from typing import Any

from snakemake.settings.types import ResourceSettings

from driftkernels import backend, cards
from driftlab.plan.step import Step
from driftlab.plan.work import Work, work_in, work_of
from driftlab.rules import slurm
from driftlab.rules.order import Order
from driftlab.runtime import locks, machine, terminal
from driftlab.runtime.errors import InputError
from driftlab.study.accuracy import Accuracy
from driftlab.study.load import StudyFile

WHOLE_MB, WHOLE_MINUTES = 16_000, 120  # for a job that has no estimate


class Machine:
    def __init__(self, loaded: StudyFile, cores: int, settings: ResourceSettings) -> None:
        study, cluster = loaded.study, loaded.study.cluster
        self.study = study
        # The Snakefile is read before the executor is known. Only the Slurm profile counts GPUs by the node.
        self.is_cluster = settings.overwrite_resource_scopes.get("gpu") == "local"
        self.cores = cluster.threads if self.is_cluster else cores  # the most for one job
        self.node: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}  # for the rules that state no request of their own
        if not self.is_cluster:
            at_once = settings.resources.get("gpu")
            self.gpus = 0 if study.backend == "cpu" else locks.share_gpus(at_once and at_once.value)
            self.name = machine.label(study.backend)
            self.whole = _stated(gpu=min(self.gpus, 1))
            return
        self.gpus = (
            int(study.backend == "cuda") if cluster.gpus is None else cluster.gpus * (study.backend != "cpu")
        )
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
        partition = self.gpus and cluster.gpu_partition or cluster.partition
        self.node = _stated(
            slurm_partition=partition, gpu=self.gpus, gpu_model=self.gpus and cluster.gpu_model
        )
        # The login node cannot see the device that a job will get.
        self.name = machine.slug(["slurm", partition or "", self.node.get("gpu_model", "gpu" * self.gpus)])
        self.whole = self.node | {
            "cpus_per_task": self.cores,
            "mem_mb": WHOLE_MB,
            "runtime": min(WHOLE_MINUTES, cluster.max_minutes),
        }

    def say_why_no_gpu(self) -> None:
        if self.is_cluster or self.study.backend != "auto":
            return
        if backend.cuda_obstacle() == cards.NO_GPU.cause:
            terminal.say(f"using the CPU, since {cards.NO_GPU.cause}")
        backend.resolve("auto")  # it warns of a GPU that cannot be used

    @property
    def lanes(self) -> int:
        """The most jobs that quick steps of one kind are dealt into."""
        return 100 if self.is_cluster else self.cores

    def is_apart(self, step: Step) -> bool:
        """Whether a step could go to a further node or GPU."""
        if self.is_cluster:
            return step.rule in ("simulate", "trace_lineages")
        return step.rule == "simulate" and self.gpus > 1

    @property
    def accuracy_threads(self) -> int:
        """The quick set is mostly compiling, so other jobs on this machine may run beside it."""
        quick = (self.study.accuracy or Accuracy()) == Accuracy()
        return 1 if quick and not (self.gpus or self.is_cluster) else self.cores

    def share(self, order: Order) -> int:
        return self.cores if self.is_cluster else max(1, self.cores // order.beside)

    def takes_a_gpu(self, order: Order) -> int:
        on_device = any(step.arguments.get("engine") != "sequential" for step in _simulations(order))
        suited = on_device and _work(order).suits_a_gpu(self.cores)
        return int(self.study.backend == "cuda" or bool(self.gpus) and (suited or self.is_cluster))

    def threads(self, order: Order) -> int:
        if self.is_cluster:
            return _work(order).threads(self.cores)
        # Jobs on the GPUs leave each other their share of the cores, and none stay idle where jobs are few.
        most = self.cores // max(1, self.gpus * self.takes_a_gpu(order))
        return max(_work(order).threads(most), self.share(order))

    def for_files(self, order: Callable[[Any], Order]) -> dict[str, Any]:
        """The resources of a job whose memory follows the files that it reads. Those are compressed."""

        def memory_mb(wildcards: Any, input: Any, attempt: int) -> int:
            given = order(wildcards)
            read = (
                [*step.files, *(f"{given.results}/{each}" for each in step.reads)] for step in given.steps
            )
            most = max(sum(map(os.path.getsize, filter(os.path.isfile, paths))) for paths in read)
            return math.ceil(4000 + 20 * most / 1e6) * attempt

        return {"mem_mb": memory_mb} if self.is_cluster else {}

    def for_analyses(self, order: Callable[[Any], Order]) -> dict[str, Any]:
        return self.for_files(order) | {"cpus_per_task": self.cores} if self.is_cluster else {}

    def for_fits(self) -> dict[str, Any]:
        """A fit that runs out of memory or time goes on from its stored simulations, with more of both."""
        if not self.is_cluster:
            return self.whole
        most = self.study.cluster.max_minutes
        return self.whole | {
            "mem_mb": lambda wildcards, attempt: WHOLE_MB * attempt,
            "runtime": lambda wildcards, attempt: min(WHOLE_MINUTES * 2 ** (attempt - 1), most),
        }

    def for_tracing(self, order: Callable[[Any], Order]) -> dict[str, Any]:
        return self.whole | self._estimated(order, lambda order: self.cores)

    def for_simulations(self, order: Callable[[Any], Order]) -> dict[str, Any]:
        gpu = {"gpu": lambda wildcards, input: self.takes_a_gpu(order(wildcards))}
        return gpu | self.node | self._estimated(order, self.threads)

    def for_ladders(self, order: Callable[[Any], Order]) -> dict[str, Any]:
        """As for their simulations, whose estimates include them, but with no GPU."""
        return self._estimated(order, self.share)

    def _estimated(self, order: Callable[[Any], Order], threads: Callable[[Order], int]) -> dict[str, Any]:
        """With `input` among a resource's arguments, Snakemake asks again when the job is ready."""
        if not self.is_cluster:
            return {}

        def minutes(wildcards: Any, input: Any, attempt: int) -> int:
            given = order(wildcards)
            return min(_work(given).minutes(threads(given), attempt), self.study.cluster.max_minutes)

        return {
            # The rule's `threads` is capped at the login node's cores.
            "cpus_per_task": lambda wildcards, input: threads(order(wildcards)),
            "mem_mb": lambda wildcards, input, attempt: _work(order(wildcards)).memory_mb(attempt),
            "runtime": minutes,
        }


def _stated(**resources: Any) -> dict[str, Any]:
    return {key: value for key, value in resources.items() if value}


def _simulations(order: Order) -> list[Step]:
    return [step for step in order.steps if step.rule == "simulate"]


def _work(order: Order) -> Work:
    steps = [step for step in order.steps if step.rule in ("build_ladder", "simulate", "trace_lineages")]
    return Work.of_all([work_of(step, work_in(f"{order.results}/{step.reads[0]}")) for step in steps])
