"""The jobs that run a suite.

A suite NAME has a section in `driftlab.study.benchmarks`, a module `driftlab.benchmarking.NAME.suite` with
`run(bench, settings)` and perhaps `tune(tuner, settings)`, and a module `driftlab.figures.benchmarks.NAME`.
"""

import importlib
from collections.abc import Mapping
from typing import Any

from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.tuner import Tuner
from driftlab.runtime.files import PathLike
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.section import SUITES


def run(
    suite: str, settings: Mapping[str, Any], limits: Mapping[str, Any], backend: str, path: PathLike
) -> None:
    bench = Bench(suite, backend, Limits(**limits))
    _module(suite).run(bench, SUITES[suite](**settings))
    bench.write(path, settings)


def tune(suite: str, settings: Mapping[str, Any], backend: str, path: PathLike, store: PathLike) -> None:
    tuner = Tuner(suite, backend)
    _module(suite).tune(tuner, SUITES[suite](**settings))
    tuner.write(path, store, settings)


def _module(suite: str) -> Any:
    return importlib.import_module(f"driftlab.benchmarking.{suite}.suite")
