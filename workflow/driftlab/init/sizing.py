"""The finest cells, and the engine, with which an experiment ends in minutes."""

import bisect
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from driftkernels.backend import cuda_obstacle
from driftlab.plan import checking, in_memory
from driftlab.plan.checking import Estimate
from driftlab.runtime.errors import InputError, unsaid
from driftlab.study.sweep import points

BUDGET_SECONDS, BUDGET_BYTES = 200, 4e9  # of one CPU core with any GPU, and what a laptop can spare
LEEWAY = 1.5  # where no size fits, finer cells may cost this many times what the coarsest do
ROUND_SIZES = [
    round(step * 10.0**power, 2) for power in range(-1, 6) for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
]
ENGINES = ("independent", "multiscale")  # the exact one first


class Choice(NamedTuple):
    cell_size: float
    engine: str
    estimate: Estimate

    @property
    def load(self) -> float:
        """The share of the budget that it takes."""
        work = self.estimate.work
        if cuda_obstacle():
            return max(work.seconds(1) / BUDGET_SECONDS, work.bytes / BUDGET_BYTES)
        seconds, memory = work.seconds(1, with_gpu=True), max(work.bytes, work.stepping_bytes)
        return max(seconds / BUDGET_SECONDS, memory / BUDGET_BYTES)


def choose(keys_at: Callable[[float], dict[str, Any]], sizes: Sequence[float]) -> Choice:
    """The first of these sizes that fits the budget or, if none does, that costs little more than the last.

    `keys_at` gives the experiment for a cell size. Larger cells are taken to cost no more than smaller ones.
    """
    refusals: list[InputError] = []

    @functools.cache
    def tried(size: float, engine: str) -> Choice | None:
        try:
            with unsaid():
                plan = in_memory.plan_of(points(keys_at(size) | {"engine": engine}))
                return Choice(size, engine, checking.estimate(plan, in_memory.NAME))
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
