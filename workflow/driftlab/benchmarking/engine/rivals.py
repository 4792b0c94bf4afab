"""Other engines on the suite's cases. Each gives None for a case that it cannot simulate."""

import functools
import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numba
import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend
from driftlab.benchmarking.engine import pycoalescence_run
from driftlab.benchmarking.engine.cases import Case
from driftlab.benchmarking.engine.runs import Once, Outcome, outcome, prepared
from driftlab.benchmarking.harness import NotRun
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running, summary
from driftlab.study.benchmarks.engine import EngineSuite, Rival

MOST_REFERENCE_LINEAGES = 2**30  # their table has 32-bit entries
MOST_SEQUENTIAL_LINEAGES = 10**7


def sequential(case: Case, setup: Setup, backend: Backend, settings: EngineSuite) -> Once | None:
    if backend != "cpu":
        return None
    _at_most(MOST_SEQUENTIAL_LINEAGES, setup)
    running.sequentially(prepared(case.miniature()))

    def once(_: int) -> Outcome:
        began = perf_counter()
        found = summary.diversity(setup, running.sequentially(setup))
        return outcome(perf_counter() - began, found, setup.sample.size)

    return once


def pycoalescence(case: Case, setup: Setup, backend: Backend, settings: EngineSuite) -> Once | None:
    scenario = case.scenario
    normal = scenario.get("dispersal", {}).get("kind", "normal") == "normal"
    if backend != "cpu" or case.replicates > 1 or not normal:
        return None
    _at_most(MOST_SEQUENTIAL_LINEAGES, setup)
    if not (python := settings.pycoalescence):
        raise NotRun("name the Python of its environment as `benchmarks.engine.pycoalescence`")

    def once(seed: int) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            program = [str(Path(python).absolute()), "-I", pycoalescence_run.__file__]
            try:
                command = [*program, json.dumps(case.experiment(seed)), folder]
                subprocess.run(command, capture_output=True, check=True, errors="replace")
                seconds, richness = json.loads(Path(folder, pycoalescence_run.ANSWER).read_text())
            except OSError as error:
                raise NotRun(f"{python}: {error.strerror}") from None
            except subprocess.CalledProcessError as error:
                last_line = error.stderr.strip().rpartition("\n")[2]
                raise NotRun(f"{python} ended with status {error.returncode}: {last_line}") from None
        return Outcome(seconds, np.array([richness]))

    return once


def reference(case: Case, setup: Setup, backend: Backend, settings: EngineSuite) -> Once | None:
    scenario, dispersal = case.scenario, case.scenario.get("dispersal", {}).get("kind")
    if dispersal != "matrix" and (scenario["kind"], dispersal, case.fraction) != ("infinite", "normal", 1):
        return None
    if not (folder := settings.reference_engines):
        raise NotRun("name their folder as `benchmarks.engine.reference_engines`")
    _at_most(MOST_REFERENCE_LINEAGES, setup)

    def arguments(module: Any, case: Case) -> list[Any]:
        if dispersal == "matrix":
            return [*module.load(Path(scenario["habitat"]).parent), case.fraction]
        return [case.scenario["area"]["width"], float(scenario["dispersal"]["sigma"])]

    def run(case: Case) -> Outcome:
        try:
            module = _imported(
                folder, "lookdown_baseline" if dispersal == "matrix" else "coalescence_baseline"
            )
            numba.set_num_threads(threads.count())
            richness, seconds = module.simulate(
                backend, *arguments(module, case), case.speciation, case.replicates
            )
        except Exception as error:  # it is the user's code, and may outgrow the GPU
            raise NotRun(f"{folder}: {type(error).__name__}: {error}") from None
        return Outcome(seconds, richness)

    run(case.miniature())
    return lambda _: run(case)


@functools.cache
def _imported(folder: str, name: str) -> Any:
    import driftkernels.gpu  # noqa: F401  (they import numba.cuda, which needs its repairs)

    sys.path.insert(0, place := str(Path(folder).absolute()))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(place)


def _at_most(limit: int, setup: Setup) -> None:
    if setup.sample.size * setup.runs > limit:
        raise NotRun(f"it is timed on up to {limit:,} lineages")


RIVALS: dict[Rival, Callable[[Case, Setup, Backend, EngineSuite], Once | None]] = {
    "sequential": sequential,
    "pycoalescence": pycoalescence,
    "reference": reference,
}
