"""The short forms for a series of periods: gradual change, and protracted speciation."""

from dataclasses import replace

import numpy as np

from driftkernels.coalescence.landscape import KernelMap
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.scenario.individuals import thresholds
from driftlab.scenario.own_scenario import Landscape
from driftlab.scenario.reproduction import check_parents
from driftlab.scenario.scenario_file import Period
from driftlab.study.origins import Protracted

BYTES_PER_CELL = 24  # of a map and its tables


def in_steps(
    first: Landscape, last: Landscape, start: float, end: float, steps: int
) -> list[tuple[float, Landscape]]:
    """The time and the outcome of each of a number of equal changes, which stand for a linear one.

    Each comes in the middle of its share of the time, so that the steps are above the line as much as below.
    """
    assert isinstance(first, KernelMap) and isinstance(last, KernelMap)
    require_memory(steps * first.demes.size * BYTES_PER_CELL, f"a change in {steps:,} steps", "lower `steps`")
    times = [start + (end - start) * (step + 0.5) / steps for step in range(steps)]
    maps: list[Landscape] = [_between(first, last, step / steps) for step in range(1, steps)]
    return list(zip(times, [*maps, last], strict=True))


def _between(first: KernelMap, last: KernelMap, share: float) -> KernelMap:
    def blend(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        # Cells round at different thresholds, or a map of 0 and 1 would change all at once.
        return one + np.floor((other - one) * share + thresholds(one.shape)).astype(np.int64)

    found = replace(first, demes=blend(first.demes, last.demes))
    if first.edges == "infinite":
        outside = first.outside_deme + (last.outside_deme - first.outside_deme) * share
        found = replace(found, outside=round(outside))
    if first.edges != last.edges:  # `outside: 0` closes them
        raise InputError("with `steps`, `outside` cannot be 0 at only one of the two times; use a map of it")
    if _place(first) != _place(last):
        raise InputError("with `steps`, the `outside` maps of both times must be on one grid; resample one")
    if first.surroundings and last.surroundings:
        coarse = blend(first.surroundings.coarse, last.surroundings.coarse)
        found = replace(found, surroundings=replace(first.surroundings, coarse=coarse))
    if not found.demes.any():
        raise InputError("between the two maps, a step has no habitat at all; lower `steps`")
    check_parents(found)
    return found


def _place(landscape: KernelMap) -> tuple | None:
    around = landscape.surroundings
    return (around.coarse.shape, around.left, around.top, around.scale) if around else None


def protracted(periods: list[Period], ages: Protracted) -> list[Period]:
    """No lineage speciates before the least age, and from the largest age on each one does, at once."""
    for age in filter(None, (ages.min_age, ages.max_age)):
        younger = [period for period in periods if period.start <= age]
        if younger[-1].start < age:
            periods = [*younger, replace(younger[-1], start=age), *periods[len(younger) :]]
    oldest = ages.max_age or np.inf

    def limited(period: Period) -> Period:
        if ages.min_age <= period.start < oldest:
            return period
        return replace(period, speciation=[float(period.start == oldest)] * len(period.speciation))

    return [limited(period) for period in periods if period.start <= oldest]
