"""The jobs that run a suite."""

from collections.abc import Callable, Mapping
from typing import Any

from driftlab.benchmarking.engine import suite as engine
from driftlab.benchmarking.forecasts import suite as forecasts
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.maps import suite as maps
from driftlab.benchmarking.partition import suite as partition
from driftlab.benchmarking.plans import suite as plans
from driftlab.benchmarking.search import suite as search
from driftlab.benchmarking.tuner import Tuner
from driftlab.benchmarking.workflow import suite as workflow
from driftlab.runtime.files import PathLike
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.section import SUITES

RUN: dict[str, Callable[[Bench, Any], None]] = {
    "partition": partition.run,
    "search": search.run,
    "engine": engine.run,
    "forecasts": forecasts.run,
    "plans": plans.run,
    "maps": maps.run,
    "workflow": workflow.run,
}
TUNE: dict[str, Callable[..., None]] = {
    "partition": partition.tune,
    "search": search.tune,
    "engine": engine.tune,
}


def run(
    suite: str, settings: Mapping[str, Any], limits: Mapping[str, Any], backend: str, path: PathLike
) -> None:
    bench = Bench(suite, backend, Limits(**limits))
    RUN[suite](bench, SUITES[suite](**settings))
    bench.write(path, settings)


def tune(suite: str, settings: Mapping[str, Any], backend: str, path: PathLike, store: PathLike) -> None:
    tuner = Tuner(suite, backend)
    TUNE[suite](tuner, SUITES[suite](**settings))
    tuner.write(path, store, settings)
