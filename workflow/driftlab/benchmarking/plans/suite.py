"""The step `choose_land` on each back end, from the results of the steps before it."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from driftkernels.backend import Backend
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.plans.cases import CASES, PLAN, SHARE
from driftlab.plan import in_memory
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, unsaid
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.plans import PlansSuite
from driftlab.study.sweep import points

CHOSEN = f"{in_memory.FOLDER}/futures/{PLAN}/chosen.nc"


def run(bench: Bench, settings: PlansSuite) -> None:
    wanted: dict[Backend, list[Any]] = {"cuda": settings.gpu_cases, "cpu": settings.cpu_cases}
    with tempfile.TemporaryDirectory() as folder:
        for backend in bench.backends:  # to compile the kernels
            prepared(CASES["island"].experiment(None, Path(folder)))(backend)
    for name in dict.fromkeys([*settings.gpu_cases, *settings.cpu_cases]):
        backends = [backend for backend, names in wanted.items() if name in names]
        with tempfile.TemporaryDirectory() as folder:
            _time(bench, name, backends, settings, Path(folder))


def _time(bench: Bench, name: str, backends: list[Backend], settings: PlansSuite, folder: Path) -> None:
    choose, first = None, None
    for backend in backends:
        try:
            if backend not in bench.backends:
                raise InputError(bench.no_gpu)
            choose = choose or prepared(CASES[name].experiment(settings.maps, folder))
        except InputError as reason:
            bench.not_run("choose_land", {"name": name}, str(reason), backend=backend)
            continue
        first = bench.time(
            "choose_land",
            {"name": name},
            functools.partial(choose, backend),
            functools.partial(is_right, first=first),
            backend=backend,
            clock="wall",
            limits=Limits(seconds=1e-9, repeats=settings.repeats),
            warm_up=False,
        ).result


def prepared(keys: dict[str, Any]) -> Callable[[Backend], xr.Dataset]:
    """Run all steps before the choice, and give a function that makes it."""
    plan, held = in_memory.plan_of(points(keys)), in_memory.Held()
    *before, choice = plan.leading_to([plan.maker[CHOSEN]])

    def choose(backend: Backend) -> xr.Dataset:
        with unsaid():
            held.perform(choice, in_memory.options(backend, None))
        return artefacts.read(held[CHOSEN])

    with unsaid():
        for step in before:
            held.perform(step, in_memory.options("cpu", None))
    return choose


def is_right(found: xr.Dataset, first: xr.Dataset | None) -> bool:
    """The plan is within its share, saves more than that share of what all land would, and is the same as
    another back end's."""
    chosen, curve = found["chosen"].values > 0, found["curve"].values[0]
    return bool(
        np.nanmin(found["rank"].values[~chosen]) <= SHARE + 1e-9
        and found["expected"].item() > SHARE * curve[-1]
        and (first is None or found.equals(first))
    )
