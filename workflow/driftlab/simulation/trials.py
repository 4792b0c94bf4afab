"""The mean number of speciations in a run at any ν, from far fewer runs than counting them would take.

Where any birth may start a species, that mean is ν times the births in all lineages, which
varies far less than the count. And until lineages begin to speciate, which is most of a run's work, ν plays
no part. So one trunk of runs serves every ν, and each trial branches from its end.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.engine import Checkpoint, Engine
from driftkernels.coalescence.landscape import Infinite, KernelMap, MatrixMap, Noise, NonSpatial
from driftkernels.coalescence.state import State
from driftkernels.expectation.homes import graph_rungs
from driftkernels.multiscale.engine import MultiscaleEngine
from driftkernels.multiscale.ladder import Ladder
from driftkernels.multiscale.start import Start, start_for
from driftlab.scenario.richness import at_speciation, fishers_alpha, least_age, lineages_at
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running
from driftlab.study.experiment import Experiment

ERROR, COUNTED_ERROR, LEAST_ERROR = 0.005, 0.01, 0.15  # standard errors: two relative, and one in species
ROUGH = 4  # a rough trial has this many times fewer runs
UNAFFECTED = 0.005  # the chance that a lineage would have speciated within the trunk
NEVER = 1e-30  # the trunk's speciation probability
SPACING = 1.3  # between the times at which lineages are counted
MOST_LINEAGES = 20_000_000  # in the trunk, which holds them all at once


@dataclass
class Tally:
    """Runs on their way back in time."""

    engine: Engine
    turnover: float | np.ndarray  # by cell
    mean_turnover: float
    state: State | None = None
    generations: float = 0.0
    births: float = 0.0  # in all lineages of the mean run, beyond the least age of a species

    @property
    def live(self) -> float:
        """In the mean run."""
        return len(self.state.live) / self.engine.timeline.runs if self.state else self.engine.sample.size

    @property
    def birth_rate(self) -> float:
        """In all live lineages of the mean run."""
        if not (self.state and isinstance(self.turnover, np.ndarray)):
            return self.live * self.mean_turnover
        engine, (x, y) = self.engine, positions(self.state.live["cell"])
        if isinstance(engine, MultiscaleEngine) and self.state.time.epoch in engine.rung_entered:
            graph = graph_rungs(engine.ladder)[engine.rung_entered[self.state.time.epoch]].graph
            return float((graph.births / graph.mass)[x].sum()) / engine.timeline.runs
        return float(self.turnover[y, x].sum()) / engine.timeline.runs

    def go_back_to(self, generations: float, least_age: float) -> None:
        timeline = self.engine.timeline
        while self.generations < generations and self.live:
            since, before = self.generations, self.birth_rate
            first = max(timeline.epochs[0].start, 0.25 / timeline.epochs[0].scenario.turnover)
            self.generations = min(max(SPACING * since, first, least_age), generations)
            self.state = self.engine.run(timeline.before(self.generations), self._done())
            self.births += _births(since, before, self.generations, self.birth_rate, max(since, least_age))

    def speciations_to_come(self) -> float:
        assert self.state
        return (self.engine.run(None, self._done()).ended - self.state.ended) / self.engine.timeline.runs

    def _done(self) -> Checkpoint:
        return Checkpoint([self.state], self.engine.total) if self.state else Checkpoint()


def _births(since: float, before: float, until: float, after: float, counted_from: float) -> float:
    """The integral of a birth rate, whose inverse is linear in time while lineages merge in pairs."""
    if counted_from >= until:
        return 0.0
    if after in (0, before):
        return (until - counted_from) * (before + after) / 2
    rise = (1 / after - 1 / before) / (until - since)
    return -math.log1p(-after * rise * (until - counted_from)) / rise


class Trials:
    """`wanted` is about how many speciations a run will have, which decides the number of runs. The
    setup is a guild with this `share` of the individuals."""

    def __init__(
        self,
        setup: Setup,
        experiment: Experiment,
        wanted: float,
        share: float,
        ladder: Ladder | None,
        backend: str,
        memory_gb: float | None,
    ) -> None:
        self.setup, self.wanted, self.ladder = replace(setup, pool=None), wanted * share, ladder
        self.share = share
        self.backend, self.memory_gb, self.least_age = backend, memory_gb, least_age(experiment)
        self.turnover = _mean_turnover(setup, experiment)
        self.theta = min(self.wanted, fishers_alpha(self.wanted, lineages_at(setup, self.least_age)))
        self.trunk: Tally | None = None
        self.start: Start | None = None  # the trunk's

    def speciations(self, speciation: float, rough: bool) -> float:
        trunk = self._trunk_for(speciation) if self.turnover else None
        if not trunk:
            return self._counted(speciation, rough)
        assert self.turnover and trunk.state
        rate, trunks = speciation * self.turnover, trunk.engine.timeline.runs
        runs = max(trunks, self._runs(2 * self.theta, ERROR, rough))
        state = _branched(trunk.state, trunks, runs)
        branches = replace(self._tally(speciation, runs), state=state, generations=trunk.generations)
        branches.go_back_to(1 / rate, self.least_age)  # the few that live longer are simply counted
        return speciation * (trunk.births + branches.births) + branches.speciations_to_come()

    def _runs(self, variance: float, error: float, rough: bool = False) -> int:
        runs = variance / self.share / max(error * self.wanted / self.share, LEAST_ERROR) ** 2
        return math.ceil(runs / ROUGH if rough else runs)

    def _counted(self, speciation: float, rough: bool) -> float:
        runs = self._runs(self.wanted, COUNTED_ERROR, rough)
        setup = replace(at_speciation(self.setup, speciation), replicates=runs)
        runner = running.runner(setup, self.backend, False, self.memory_gb, ladder=self.ladder)
        return runner.leg([], None).ended / runs

    def _trunk_for(self, speciation: float) -> Tally | None:
        """As far back as this ν would hardly have changed it. None if it would not fit in memory."""
        assert self.turnover
        setup, end = self.setup, self.least_age + UNAFFECTED / (speciation * self.turnover)
        if not self.trunk or self.trunk.generations - self.least_age > 2 * (end - self.least_age):
            self.trunk = None
            if self.ladder:
                self.start = start_for(setup.landscape, setup.sample, self.ladder.drift, longest=end)
        size = len(self.start.cells) * self.start.ancestors if self.start else setup.sample.size
        if size > MOST_LINEAGES:
            return None
        self.trunk = self.trunk or self._tally(NEVER, 1)
        self.trunk.go_back_to(end, self.least_age)
        # The fewer lineages are left beside the species to come, the more their number matters.
        variance = self.wanted * min(1, self.wanted / self.trunk.live) ** 2
        runs = min(self._runs(variance, ERROR), MOST_LINEAGES // size)
        if runs > 1.5 * self.trunk.engine.timeline.runs:
            self.trunk = self._tally(NEVER, runs)
            self.trunk.go_back_to(end, self.least_age)
        return self.trunk

    def _tally(self, speciation: float, runs: int) -> Tally:
        assert self.turnover
        by_cell = getattr(self.setup.landscape, "turnover", 1.0)
        return Tally(self._engine(speciation, runs), by_cell, self.turnover)

    def _engine(self, speciation: float, runs: int) -> Engine:
        """For one epoch that is like the present, in which a species may be of any age."""
        setup = replace(self.setup, replicates=runs)
        runner = running.runner(setup, self.backend, False, self.memory_gb)
        epoch = replace(self.setup.timeline.epochs[0], speciation=[speciation])
        timeline = replace(self.setup.timeline, epochs=[epoch], replicates=runs)
        options: dict[str, Any] = {"backend": runner.backend, "members": False, "settings": runner.settings}
        if self.ladder:
            return MultiscaleEngine(timeline, setup.sample, self.ladder, self.start, **options)
        return Engine(timeline, setup.sample, **options)


def _mean_turnover(setup: Setup, experiment: Experiment) -> float | None:
    """The births in the mean lineage in a generation, if each, however old, may start a species."""
    if experiment.history or (experiment.protracted and experiment.protracted.max_age):
        return None
    if isinstance(setup.landscape, KernelMap | MatrixMap):
        turnover, demes = setup.landscape.turnover, setup.landscape.demes
        return float(np.average(turnover, weights=demes) if isinstance(turnover, np.ndarray) else turnover)
    return 1.0 if isinstance(setup.landscape, NonSpatial | Infinite | Noise) else None


def _branched(state: State, trunks: int, runs: int) -> State:
    """The live lineages of the trunk's runs, dealt in turn to so many runs."""
    parts = []
    for first in range(0, runs, trunks):
        part = state.live[state.live["run"] < runs - first]
        part["run"] += np.uint64(first)
        parts.append(part)
    return State(state.time, np.concatenate(parts), 0, None)
