"""Whole forecasts on each back end, and their steps forward alone."""

import functools
from typing import Any

import numpy as np
import xarray as xr

from driftkernels.arrays import on_host
from driftkernels.backend import Backend
from driftkernels.coalescence.runs import batches
from driftkernels.multiscale.schedule import Schedule, Stage, Stepper
from driftlab.benchmarking.forecasts.cases import CASES
from driftlab.benchmarking.harness import Bench
from driftlab.plan import in_memory
from driftlab.runtime.errors import InputError, unsaid
from driftlab.scenario.preparation import prepare
from driftlab.simulation.community import counts_in
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.forecasts import ForecastsSuite
from driftlab.study.experiment import Experiment
from driftlab.study.sweep import points

RESULTS = "summary", "community", "forecast", "forecast_map", "forecast_habitat"
COMPARED = "summary", "forecast", "forecast_map"
STEPS = 4

Results = dict[str, xr.Dataset]


def run(bench: Bench, settings: ForecastsSuite) -> None:
    limits = Limits(seconds=1e-9, repeats=settings.repeats)
    wanted: dict[Backend, list[Any]] = {"cuda": settings.gpu_cases, "cpu": settings.cpu_cases}
    for name in dict.fromkeys([*settings.gpu_cases, *settings.cpu_cases]):
        first: Results = {}  # of whichever back end comes first
        for backend in (backend for backend, names in wanted.items() if name in names):
            try:
                if backend not in bench.backends:
                    raise InputError(bench.no_gpu)
                keys = CASES[name].experiment(settings.maps)
            except InputError as reason:
                bench.not_run("forecast", {"name": name}, str(reason), backend=backend)
                continue
            _forecast(CASES[name].miniature().experiment(None), backend)
            found = bench.time(
                "forecast",
                {"name": name},
                functools.partial(_forecast, keys, backend),
                functools.partial(is_right, first=first),
                backend=backend,
                clock="wall",
                limits=limits,
                warm_up=False,
            ).result
            first = {stem: found[stem] for stem in COMPARED}
            if found["forecast"]["stepped"].all() and not CASES[name].types:
                _time_steps(bench, name, keys, found.pop("community"), backend, limits)


def _forecast(keys: dict[str, Any], backend: Backend) -> Results:
    with unsaid():
        return in_memory.results(points(keys), RESULTS, backend)


def is_right(found: Results, first: Results) -> bool:
    """Nobody is lost or added, species only go, the map adds up, and another back end gave the same."""
    forecast, lost = found["forecast"], found["forecast_map"]["extinctions"].sum(["y", "x"], dtype=float)
    return bool(
        (forecast["individuals"] == found["forecast_habitat"]["individuals"].sum(["y", "x"])).all()
        and (forecast["extinctions"].diff("after") >= 0).all()
        and np.allclose(lost, forecast["extinctions_mean"], rtol=1e-4)
        and all(found[stem].equals(first[stem]) for stem in first)
    )


def _time_steps(
    bench: Bench, name: str, keys: dict[str, Any], community: xr.Dataset, backend: Backend, limits: Limits
) -> None:
    """A few whole steps of all runs together, from counts that are already in the back end's memory."""
    setup = prepare(Experiment(**keys))
    stage = Stage(setup.landscape, setup.timeline.epochs[0], 0.0)
    stepper, [runs] = (
        Stepper(Schedule([stage], 0, 0), backend),
        batches(range(setup.replicates), 1, setup.runs),
    )
    start = counts_in(community, stage.cells, runs, backend)

    def steps() -> Any:
        [(_, counts)] = stepper.run(start, runs, [STEPS * stepper.schedule.lengths[0]])
        return counts

    def keeps_its_records(counts: Any) -> bool:
        """As a community at equilibrium does."""
        return bool(abs(on_host(counts.lengths).sum() / len(start.species) - 1) < 0.1)

    how: dict[str, Any] = {"backend": backend, "clock": "wall", "limits": limits, "unit": "records"}
    bench.time("steps", {"name": name}, steps, keeps_its_records, processed=STEPS * len(start.species), **how)
