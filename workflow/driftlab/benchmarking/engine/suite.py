"""The engine suite: whole simulations beside their rivals, and the tuning of the engine's launches."""

import contextlib
import functools
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import xarray as xr

from driftkernels import threads
from driftkernels.backend import Backend
from driftlab.benchmarking import harness
from driftlab.benchmarking.engine import scaling
from driftlab.benchmarking.engine.cases import CASES, NECSIM, PUBLISHED, Case, infinite
from driftlab.benchmarking.engine.rivals import RIVALS
from driftlab.benchmarking.engine.runs import (
    Outcome,
    Rows,
    outcome,
    prepared,
    seeded,
    simulated,
    simulation,
    warm_up,
    whole_call,
)
from driftlab.benchmarking.harness import Bench, NotRun
from driftlab.benchmarking.tuner import Trial, Tuner, compile_ahead
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import community, running, summary
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.engine import EngineSuite

AUTO = "driftlab, auto"
CHOICES = {"block": (64, 128, 256), "looks": (1, 2, 4), "thin_warps": (2, 4, 8)}
TRIALS = {"full GPU": replace(CASES["full_normal"], replicates=512), "few lineages": infinite(200, 2e-5, 32)}


def run(bench: Bench, settings: EngineSuite) -> None:
    rows = Rows(bench, settings)
    if bench.backend == "cuda":
        _compile_side_by_side(settings)
    for name in settings.gpu_cases:
        _on_gpu(rows, name)
    for name in settings.cpu_cases:
        for cores in CASES[name].cores:
            _on_cpu(rows, name, cores)
    for name in settings.auto_cases:
        _on_each_backend(rows, name)
    for name in settings.community_cases:
        _with_community(rows, name)
    if settings.scaling:
        scaling.run(rows, settings.scaling)


def _compile_side_by_side(settings: EngineSuite) -> None:
    cases = {}
    for name in [*settings.gpu_cases, *settings.auto_cases, *settings.community_cases]:
        with contextlib.suppress(InputError):  # its row will say why
            case = CASES[name].located(settings.maps)
            cases[repr(case.miniature().scenario)] = case
    if len(cases) > 1:
        compile_ahead(warm_up, [(case, "cuda") for case in cases.values()])


def _ready(
    rows: Rows, kernel: str, keys: harness.Case, backends: Sequence[Backend], members: bool = False
) -> Iterator[tuple[Case, Setup]]:
    """The named case and its setup, once all is warm; or nothing, and rows that say why it cannot run."""
    try:
        if "cuda" in backends and rows.bench.no_gpu:
            raise InputError(rows.bench.no_gpu)
        if int(keys.get("cores", 1)) > threads.count():
            raise InputError("the job has fewer cores")
        case = CASES[str(keys["name"])].located(rows.settings.maps)
        setup = prepared(case, members)
        if case.individuals and abs(case.individuals - setup.sample.size) > 1:  # rounding
            raise InputError(f"its map gives {setup.sample.size:,} individuals, not {case.individuals:,}")
    except InputError as error:
        return rows.not_run(kernel, keys, error, backends)
    for backend in backends:
        rows.warm(case, backend)
    yield case, setup


def _on_gpu(rows: Rows, name: str) -> None:
    kernel, keys = "simulation", {"name": name}
    for case, setup in _ready(rows, kernel, keys, ["cuda"]):
        rows.time(kernel, keys, case, simulation(setup, "cuda"), "cuda")
        _rivals(rows, kernel, keys, case, setup, "cuda")
    _published(rows.bench, kernel, keys, ["cuda", "cpu"])


def _on_cpu(rows: Rows, name: str, cores: int) -> None:
    kernel, keys = "whole_call", dict[str, str | int](name=name, cores=cores)
    for case, setup in _ready(rows, kernel, keys, ["cpu"]):
        whole_call(small := case.miniature(), prepared(small).sample.size, "cpu")(0)
        with threads.limit(cores):
            rows.time(kernel, keys, case, whole_call(case, setup.sample.size, "cpu"), "cpu")
            if cores == 1:
                _rivals(rows, kernel, keys, case, setup, "cpu")
    if cores == 1:
        _published(rows.bench, kernel, keys, ["cpu"])


def _rivals(rows: Rows, kernel: str, keys: harness.Case, case: Case, setup: Setup, backend: Backend) -> None:
    for rival in rows.settings.rivals:
        try:
            if once := RIVALS[rival](case, setup, backend, rows.settings):
                rows.time(kernel, keys, case, once, backend, rival)
        except NotRun as reason:
            rows.bench.not_run(kernel, keys, str(reason), implementation=rival, backend=backend)


def _published(bench: Bench, kernel: str, keys: harness.Case, backends: Sequence[str]) -> None:
    case = CASES[str(keys["name"])]
    for key, seconds in case.published.items():
        implementation, backend, device = PUBLISHED[key]
        if case.known and backend in backends:
            bench.published(
                kernel,
                keys,
                seconds,
                device=device,
                source=NECSIM,
                implementation=implementation,
                backend=backend,
                processed=case.known.mean / case.speciation,
                unit="needed events",
            )


def _on_each_backend(rows: Rows, name: str) -> None:
    """The row of `auto` has the back end that it chose."""
    kernel, keys = "choice_of_backend", {"name": name}
    for case, setup in _ready(rows, kernel, keys, ["cuda", "cpu"]):
        for backend in rows.bench.backends:
            rows.time(kernel, keys, case, whole_call(case, setup.sample.size, backend), backend)
        chosen = running.runner(setup, "auto", False).backend
        rows.time(kernel, keys, case, whole_call(case, setup.sample.size, "auto"), chosen, AUTO)


def _with_community(rows: Rows, name: str) -> None:
    kernel, keys, backend = "simulation_with_community", {"name": name}, rows.bench.backend
    last: dict[str, xr.Dataset] = {}

    def once(setup: Setup, seed: int) -> Outcome:
        setup = seeded(setup, seed)
        began = perf_counter()
        state = running.runner(setup, backend, True).leg([], None)
        last["community"] = community.to_dataset(*summary.community(setup, state), setup.speciation)
        found = summary.diversity(setup, state)
        return outcome(perf_counter() - began, found, setup.sample.size)

    for case, setup in _ready(rows, kernel, keys, [backend], members=True):
        once(prepared(case.miniature()), 0)
        rows.time(kernel, keys, case, functools.partial(once, setup), backend)
        _write_community(rows.bench, keys, last["community"], setup.sample.size)


def _write_community(bench: Bench, keys: harness.Case, dataset: xr.Dataset, individuals: int) -> None:
    attributes = artefacts.provenance("community", keys)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "community.nc")
        bench.time(
            "write_community",
            keys,
            lambda: artefacts.write(dataset, path, attributes),
            lambda _: {run.individuals.sum() for *_, run in community.communities(path)} == {individuals},
            backend="cpu",
            processed=dataset.sizes["record"],
            unit="records",
            limits=bench.limits.model_copy(update={"repeats": 1}),
            warm_up=False,
        )


def tune(tuner: Tuner, settings: EngineSuite) -> None:
    """The settings are arguments of the launches, so that no candidate compiles anything."""
    if tuner.backend == "cuda":
        candidates = [
            dict(zip(CHOICES, values, strict=True)) for values in itertools.product(*CHOICES.values())
        ]
        trials = (_trial(name, case, tuner.backend) for name, case in TRIALS.items())
        tuner.tune("advance", candidates, trials, clock="wall", limits=Limits(seconds=0.01, repeats=2))


def _trial(name: str, case: Case, backend: Backend) -> Trial:
    call = functools.partial(simulated, prepared(case), backend)
    return Trial(name, call, call().equals)
