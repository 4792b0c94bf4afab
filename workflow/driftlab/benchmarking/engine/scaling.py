"""The engine's time against sample size, speciation, replicates, threads and shards."""

from collections.abc import Callable
from time import perf_counter

from driftkernels import threads
from driftkernels.backend import Backend
from driftlab.benchmarking.engine.cases import Case, infinite
from driftlab.benchmarking.engine.memory import peak_memory
from driftlab.benchmarking.engine.rivals import pycoalescence
from driftlab.benchmarking.engine.runs import (
    Once,
    Outcome,
    Rows,
    outcome,
    prepared,
    seeded,
    simulation,
    whole_call,
)
from driftlab.benchmarking.harness import NotRun
from driftlab.runtime.errors import InputError
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running, summary
from driftlab.study.benchmarks.engine import Scaling

RAREST_EXACT = 1e-6


def run(rows: Rows, scaling: Scaling) -> None:
    backend, base = rows.bench.backend, infinite(scaling.side, scaling.speciation)
    for side in scaling.by_side:
        _point(rows, "by_sample", infinite(side, scaling.speciation), backend, memory=scaling.memory)
    for speciation in scaling.by_speciation:
        _point(rows, "by_speciation", infinite(scaling.side, speciation), backend)
    for speciation in scaling.by_engine:
        with threads.limit(1):
            _engines(rows, infinite(scaling.side, speciation))
    for replicates in scaling.by_replicates:
        _point(rows, "by_replicates", infinite(scaling.side, scaling.speciation, replicates), backend)
    for cores in scaling.by_threads:
        if cores > threads.count():
            rows.not_run("by_threads", _keys(base, cores=cores), "the job has fewer cores", ["cpu"])
            continue
        with threads.limit(cores):
            _point(rows, "by_threads", base, "cpu", cores=cores)
    for shards in scaling.by_shards:
        setup = prepared(base)
        rows.warm(base, backend)
        for kernel, combine in ("by_shards_in_turn", sum), ("by_shards_at_once", max):
            rows.time(
                kernel, _keys(base, shards=shards), base, _sharded(setup, backend, shards, combine), backend
            )


def _keys(case: Case, **more: int) -> dict[str, float]:
    individuals = case.scenario["area"]["width"] ** 2
    return {"individuals": individuals, "speciation": case.speciation, "replicates": case.replicates, **more}


def _point(rows: Rows, kernel: str, case: Case, backend: Backend, memory: bool = False, **more: int) -> None:
    keys = _keys(case, **more)
    try:
        setup = prepared(case)
    except InputError as error:
        return rows.not_run(kernel, keys, error, [backend])
    rows.warm(case, backend)
    peaks = peak_memory(case.experiment(), backend) if memory else {}
    rows.time(kernel, keys, case, simulation(setup, backend), backend, **peaks)  # type: ignore[arg-type]


def _engines(rows: Rows, case: Case) -> None:
    keys = _keys(case)
    for engine in ["multiscale", *["independent"] * (case.speciation >= RAREST_EXACT)]:
        warm = infinite(40, 1e-4)  # long enough to reach the ladder
        whole_call(warm, 40**2, "cpu", engine=engine)(0)
        once = whole_call(case, int(keys["individuals"]), "cpu", engine=engine)
        rows.time(f"by_engine_{engine}", keys, case, once, "cpu")
    if case.speciation >= RAREST_EXACT and "pycoalescence" in rows.settings.rivals:
        try:
            if peer := pycoalescence(case, prepared(case), "cpu", rows.settings):
                rows.time("by_engine_pycoalescence", keys, case, peer, "cpu", "pycoalescence")
        except NotRun as reason:
            rows.not_run("by_engine_pycoalescence", keys, reason, ["cpu"])


def _sharded(setup: Setup, backend: Backend, count: int, combine: Callable[[list[float]], float]) -> Once:
    def once(seed: int) -> Outcome:
        runner = running.runner(seeded(setup, seed), backend, False)
        parts, times = [], []
        for number in range(count):
            began = perf_counter()
            parts.append(runner.shard(running.Shard(number, count, "individuals"), [], None))
            times.append(perf_counter() - began)
        began = perf_counter()
        found = summary.diversity(setup, runner.leg(parts, None))
        return outcome(combine(times) + perf_counter() - began, found, setup.sample.size)

    return once
