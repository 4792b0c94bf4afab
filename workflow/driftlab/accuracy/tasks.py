"""A study's checks as independent tasks, shared among processes: numba and MPFR take most of the time."""

import contextlib
import functools
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend
from driftkernels.mathfn import edges, equal_bits, measure, table
from driftkernels.mathfn.device import device_for
from driftkernels.mathfn.function import Function, Interval
from driftkernels.mathfn.row import Row
from driftlab.accuracy import own
from driftlab.runtime import own_code
from driftlab.study.accuracy import QUICK, Accuracy

TASKS_PER_PROCESS = 16  # fewer would not repay a process's start and its compiling of the screen


class Outcome(NamedTuple):
    rows: list[Row]
    known_errors: Sequence[float] = ()  # ULP, at the task's known worst cases
    seconds: float = 0.0


@dataclass(frozen=True)
class MeasureFunction:
    settings: Accuracy
    name: str
    dtype: str
    backend: Backend
    known: np.ndarray | None

    def results(self) -> list[Function]:
        found = entries(self.settings, self.name)
        return [each for each in found if (each.dtype, each.backend) == (self.dtype, self.backend)]

    def not_run(self) -> list[Row]:
        return [measure.unmeasured(self.results()[0])]

    def run(self, sharers: int) -> Outcome:
        settings, device, results = self.settings, device_for(self.backend, sharers), self.results()
        samples = getattr(settings.samples, self.dtype)
        effort = measure.Effort(
            exhaustive=self.backend in settings.exhaustive,
            samples=min(samples, settings.cpu_samples) if self.backend == "cpu" else samples,
            mpfr_samples=settings.mpfr_samples,
            seed=settings.seed,
            span=Interval(*settings.range or ()),
        )
        try:
            row = measure.measure(results, device, effort, self.known)
        except Exception as error:
            if self.name not in settings.own:
                raise
            place = f"accuracy.own.{self.name} in {self.dtype} on {self.backend}"
            raise own_code.mistake(place, settings.own[self.name].file, error) from None
        errors = [] if self.known is None else measure.errors_at(results[0], device, self.known)
        return Outcome([row], [error.ulp for error in errors])


@dataclass(frozen=True)
class CheckEdges:
    dtype: str
    backend: Backend
    fastmath: bool

    def not_run(self) -> list[Row]:
        return edges.unchecked(self.dtype, self.backend, self.fastmath)

    def run(self, sharers: int) -> Outcome:
        return Outcome(
            edges.check(self.dtype, self.backend, self.fastmath, device_for(self.backend, sharers))
        )


@dataclass(frozen=True)
class CompareBits:
    name: str
    samples: int
    seed: int
    backend: Backend = "cuda"

    def not_run(self) -> list[Row]:
        return [equal_bits.uncompared(self.name)]

    def run(self, sharers: int) -> Outcome:
        cpu, gpu = device_for("cpu", sharers), device_for("cuda", sharers)
        return Outcome([equal_bits.compare(self.name, cpu, gpu, self.samples, self.seed)])


Task = MeasureFunction | CheckEdges | CompareBits


def entries(settings: Accuracy, name: str) -> list[Function]:
    return own.functions(name, settings.own[name]) if name in settings.own else table.functions()[name]


def planned(settings: Accuracy, known: dict[tuple[str, str], np.ndarray]) -> list[Task]:
    """The user's own functions come first, so that a mistake in one shows at once."""
    groups = {"quick": QUICK, "all": table.functions()}
    names = [*settings.own, *(name for word in settings.functions for name in groups.get(word, [word]))]
    kinds = dict.fromkeys(
        (name, each.dtype, each.backend)
        for name in names
        for each in entries(settings, name)
        if each.dtype in settings.types
    )
    tasks: list[Task] = [MeasureFunction(settings, *kind, known.get(kind[:2])) for kind in kinds]
    if settings.edge_cases:
        tasks += [
            CheckEdges(dtype, backend, fastmath)
            for backend in table.BACKENDS
            for dtype in dict.fromkeys(settings.types)
            for fastmath in (False, True)
        ]
    if settings.equal_bits:
        samples = min(settings.samples.float64, settings.cpu_samples)
        tasks += [CompareBits(name, samples, settings.seed) for name in equal_bits.PROBES]
    return tasks


def outcomes(tasks: Sequence[Task], no_gpu: str | None) -> Iterator[Outcome]:
    """Each task's outcome, in order. `no_gpu` is the reason why CUDA's tasks cannot run, if there is one."""
    runnable = [task for task in tasks if task.backend == "cpu" or not no_gpu]
    processes = max(1, min(threads.count(), len(runnable) // TASKS_PER_PROCESS))
    if processes > 1 and not no_gpu:
        from driftkernels.mathfn.cuda_device import most_processes

        processes = min(processes, most_processes())
    work = functools.partial(_run, processes, threads.count() // processes)
    with contextlib.ExitStack() as stack:
        done: Iterator[Outcome] = map(work, runnable)
        if processes > 1:
            # Forks cannot use CUDA.
            pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            done = pool.map(work, runnable)
        for task in tasks:
            if task.backend == "cuda" and no_gpu:
                yield Outcome([replace(row, note=no_gpu) for row in task.not_run()])
            else:
                yield next(done)


def _run(processes: int, cores: int, task: Task) -> Outcome:
    began = time.perf_counter()
    with threads.limit(cores):
        return task.run(processes)._replace(seconds=time.perf_counter() - began)
