"""The finest cells, and the engine, with which an experiment ends in minutes."""

import bisect
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from driftkernels.backend import cuda_obstacle
from driftlab.plan import checking, in_memory
from driftlab.plan.checking import Estimate
from driftlab.plan.work import Work
from driftlab.runtime.errors import InputError, unsaid
from driftlab.scenario.clearing import BYTES_PER_CELL
from driftlab.study.sweep import points

BUDGET_SECONDS, BUDGET_BYTES = 240, 4e9  # of one CPU core with any GPU, and what a laptop can spare
LEEWAY = 1.5  # where no size fits, finer cells may cost this many times what the coarsest do
ROUND_SIZES = [
    round(step * 10.0**power, 2) for power in range(-1, 6) for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
]
ENGINES = ("independent", "multiscale")  # the exact one first
PER_GUILD = 0.07  # what each one after the first adds to the simulations
# Seconds for each of the map's own cells: to learn a risk, to lay out a future, and for each replicate of it.
LEARNING, LAYING_OUT, DRAWING = 5e-7, 2e-7, 4e-8
CHOOSING = 15  # seconds for a plan's units, its choice and its figure


class Extras(NamedTuple):
    """What the trials leave out, since it would take seconds for each."""

    guilds: int
    own_cells: int
    clearings: int  # futures with one
    drawn: int  # futures that are laid out on the map's own cells
    plans: int

    def added_to(self, work: Work, replicates: int) -> Work:
        each = LEARNING * self.clearings + (LAYING_OUT + DRAWING * replicates) * (self.drawn + self.clearings)
        host, factor = self.own_cells * each + CHOOSING * self.plans, 1 + PER_GUILD * (self.guilds - 1)
        return replace(
            work,
            core_seconds=factor * work.core_seconds + host,
            host_seconds=factor * work.host_seconds + host,
            bytes=max(work.bytes, BYTES_PER_CELL * self.own_cells * bool(self.drawn)),
        )


class Choice(NamedTuple):
    cell_size: float
    engine: str
    replicates: int
    estimate: Estimate

    @property
    def load(self) -> float:
        """The share of the budget that it takes."""
        work = self.estimate.work
        if cuda_obstacle():
            return max(work.seconds(1) / BUDGET_SECONDS, work.bytes / BUDGET_BYTES)
        seconds, memory = work.seconds(1, with_gpu=True), max(work.bytes, work.stepping_bytes)
        return max(seconds / BUDGET_SECONDS, memory / BUDGET_BYTES)


def choose(keys_at: Callable[[float], dict[str, Any]], sizes: Sequence[float], extras: Extras) -> Choice:
    """The first of these sizes that fits the budget or, if none does, that costs little more than the last.

    `keys_at` gives the experiment for a cell size. Larger cells are taken to cost no more than smaller ones.
    """
    refusals: list[InputError] = []

    @functools.cache
    def tried(size: float, engine: str) -> Choice | None:
        try:
            with unsaid():
                keys: dict[str, Any] = keys_at(size) | {"engine": engine}
                estimate = checking.estimate(in_memory.plan_of(points(keys)), in_memory.NAME)
            work = extras.added_to(estimate.work, keys["replicates"])
            return Choice(size, engine, keys["replicates"], estimate._replace(work=work))
        except InputError as refusal:
            refusals.append(refusal)
            return None

    coarsest = [choice for engine in ENGINES if (choice := tried(sizes[-1], engine))]
    if not coarsest:
        raise InputError(str(refusals[-1]).removeprefix(f"experiment {in_memory.NAME}: "))
    least = min(choice.load for choice in coarsest)
    allowed = 1 if least <= 1 else LEEWAY * least
    engines = [choice.engine for choice in coarsest if choice.load <= allowed]

    def fitting(size: float) -> Choice | None:
        choices = (tried(size, engine) for engine in engines)
        return next((choice for choice in choices if choice and choice.load <= allowed), None)

    at = bisect.bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda size: bool(fitting(size)))
    chosen = fitting(sizes[at])
    assert chosen
    return chosen
