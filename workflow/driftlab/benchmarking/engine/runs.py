"""The ways to time one run of a case, and the rows that they make."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from driftkernels import threads
from driftkernels.backend import Backend
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftlab.benchmarking import harness
from driftlab.benchmarking.engine.cases import Case, Richness
from driftlab.benchmarking.engine.ceiling import events_ceiling
from driftlab.benchmarking.harness import Bench, WrongResult, describe
from driftlab.benchmarking.results import OURS
from driftlab.plan import in_memory
from driftlab.scenario import estimates
from driftlab.scenario.preparation import prepare
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running, summary
from driftlab.study.benchmarks.engine import EngineSuite
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated


class Outcome(NamedTuple):
    seconds: float
    richness: np.ndarray  # by replicate


Once = Callable[[int], Outcome]  # of a seed


def prepared(case: Case, community: bool = False) -> Setup:
    setup = prepare(validated(Experiment, case.experiment() | {"community": community}))
    estimates.check(setup, community, "independent")
    return setup


def seeded(setup: Setup, seed: int) -> Setup:
    """With that seed and its tables made, so that making them is not timed."""
    setup = replace(setup, seed=seed) if seed != setup.seed else setup
    _ = setup.timeline
    return setup


def outcome(seconds: float, found: xr.Dataset, individuals: int) -> Outcome:
    if (found.individuals != individuals).any():
        raise WrongResult(
            f"the abundances of a timed simulation do not add up to its {individuals:,} individuals"
        )
    return Outcome(seconds, found.richness.values.ravel())


def simulated(setup: Setup, backend: Backend, memory_gb: float | None = None) -> xr.Dataset:
    return summary.diversity(setup, running.runner(setup, backend, False, memory_gb).leg([], None))


def simulation(setup: Setup, backend: Backend) -> Once:
    def once(seed: int) -> Outcome:
        ready = seeded(setup, seed)
        began = perf_counter()
        found = simulated(ready, backend)
        return outcome(perf_counter() - began, found, setup.sample.size)

    return once


def whole_call(case: Case, individuals: int, backend: str, **more: Any) -> Once:
    def once(seed: int) -> Outcome:
        began = perf_counter()
        found = in_memory.simulate(**case.experiment(seed), backend=backend, **more)
        return outcome(perf_counter() - began, found, individuals)

    return once


def warm_up(task: tuple[Case, Backend]) -> None:
    """Compile or load all that a case needs. The sample is streamed in pieces, as the largest are."""
    case, backend = task
    setup = prepared(case.miniature())
    with threads.limit(min(2, threads.count())):  # so that the GPU does not hand all to the CPU at once
        simulated(setup, backend, 0.6 * setup.sample.size * BYTES_PER_LINEAGE / 1e9)


@dataclass
class Rows:
    """Times runs, checks their richness against all that is known of their case, and keeps their rows."""

    bench: Bench
    settings: EngineSuite

    def __post_init__(self) -> None:
        self._seen: dict[str, list[tuple[str, Richness]]] = {}
        self._warm: set[str] = set()
        self._ceilings: dict[Backend, float] = {}

    def warm(self, case: Case, backend: Backend) -> None:
        if (task := repr((case.miniature(), backend))) not in self._warm:
            warm_up((case, backend))
            self._warm.add(task)

    def time(
        self,
        kernel: str,
        keys: harness.Case,
        case: Case,
        once: Once,
        backend: Backend,
        implementation: str = OURS,
        **columns: Any,
    ) -> None:
        """A sample is the mean time over the case's seeds."""
        seeds = case.seeds(self.settings.seeds if implementation.startswith(OURS) else 1)
        samples: list[float] = []
        began = perf_counter()
        while not samples or (
            len(samples) < self.bench.limits.repeats and perf_counter() - began < self.settings.repeat_seconds
        ):
            outcomes = [once(seed) for seed in seeds]
            samples.append(statistics.mean(each.seconds for each in outcomes))
        richness = np.concatenate([each.richness for each in outcomes])
        self._check(case, richness, implementation, f"{kernel} ({describe(keys)})")
        events = richness.sum() / len(seeds) / case.speciation
        ceiling = np.nan if case.skips_events else self._ceiling(backend)
        self.bench.add(
            kernel,
            keys,
            samples,
            implementation=implementation,
            backend=backend,
            processed=events,
            unit="needed events",
            ceiling_share=events / statistics.median(samples) / ceiling,
            clock="wall",
            stopped="repeat limit" if len(samples) == self.bench.limits.repeats else "time limit",
            note=_note(richness, outcomes),
            **columns,
        )

    def not_run(self, kernel: str, keys: harness.Case, reason: object, backends: Iterable[str]) -> None:
        for backend in backends:
            self.bench.not_run(kernel, keys, str(reason), backend=backend)

    def _ceiling(self, backend: Backend) -> float:
        if backend not in self._ceilings:
            self._ceilings[backend] = events_ceiling(self.bench, backend)
        return self._ceilings[backend] * (threads.count() if backend == "cpu" else 1)

    def _check(self, case: Case, richness: np.ndarray, implementation: str, what: str) -> None:
        known = [("the known value", case.known)] if case.known else []
        others = self._seen.setdefault(repr((case.scenario, case.fraction, case.speciation)), known)
        for name, other in others:
            if not other.agrees(richness):
                raise WrongResult(
                    f"{implementation} gave a richness of {richness.mean():,.1f} for {what}, "
                    f"too far from {other.mean:,.1f} ({name})"
                )
        others.append((implementation, Richness.of(richness)))


def _note(richness: np.ndarray, outcomes: Sequence[Outcome]) -> str:
    times = [each.seconds for each in outcomes]
    spread = f"; mean of {len(times)} seeds, from {min(times):.3g} to {max(times):.3g} s"
    return f"richness {richness.mean():.1f}" + spread * (len(times) > 1)
