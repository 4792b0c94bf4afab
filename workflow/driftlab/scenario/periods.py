"""The short forms for a series of periods: gradual change, and protracted speciation."""

from dataclasses import replace

import numpy as np

from driftkernels.coalescence.landscape import KernelMap
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.scenario.individuals import thresholds
from driftlab.scenario.reproduction import check_parents
from driftlab.scenario.scenario_file import Period
from driftlab.scenario.scenery import Scene
from driftlab.study.moments import step_times
from driftlab.study.origins import Protracted

BYTES_PER_CELL = 24  # of a map and its tables


def in_steps(first: Scene, last: Scene, start: float, end: float, steps: int) -> list[tuple[float, Scene]]:
    """The time and the outcome of each of a number of equal changes, which stand for a linear one."""
    check_steps(first, steps)
    scenes = [between(first, last, step / steps) for step in range(1, steps + 1)]
    for scene in scenes:
        check_habitat(scene)
    return list(zip(step_times(start, end, steps), scenes, strict=True))


def check_steps(scene: Scene, steps: int) -> None:
    assert isinstance(scene.landscape, KernelMap)
    size = steps * scene.landscape.demes.size * BYTES_PER_CELL
    require_memory(size, f"a change in {steps:,} steps", "lower `steps`")


def check_habitat(step: Scene) -> None:
    if isinstance(step.landscape, KernelMap) and not step.landscape.demes.any():
        raise InputError("between the two maps, a step has no habitat at all; lower `steps`")


def between(first: Scene, last: Scene, share: float) -> Scene:
    """With this share of the change made, in each guild on its own."""
    if share == 1:
        return last
    assert isinstance(first.landscape, KernelMap) and isinstance(last.landscape, KernelMap)
    found, guilds = _between(first.landscape, last.landscape, share), None
    if first.guilds is not None:
        change = last.guilds - first.guilds
        rounding = thresholds(found.demes.shape).ravel()[change.indices]
        change.data = np.floor(change.data * share + rounding).astype(np.int64)
        guilds = first.guilds + change
        found = replace(found, demes=guilds.sum(axis=0).reshape(found.demes.shape))
    check_parents(found)
    return Scene(found, guilds)


def _between(first: KernelMap, last: KernelMap, share: float) -> KernelMap:
    def blend(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        # Cells round at different thresholds, or a map of 0 and 1 would change all at once.
        return one + np.floor((other - one) * share + thresholds(one.shape)).astype(np.int64)

    found = replace(first, demes=blend(first.demes, last.demes))
    if np.any(first.turnover != last.turnover):  # edges have moved; it is the mean over the individuals
        old, new = first.demes * (1 - share), last.demes * share
        weight = new / np.where(old + new, old + new, 1)
        found = replace(found, turnover=first.turnover + (last.turnover - first.turnover) * weight)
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
