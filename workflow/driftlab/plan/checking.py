"""`driftlab check`: all that can be known of a study before it is simulated."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftkernels.backend import BackendError, resolve
from driftkernels.coalescence.cells import positions
from driftlab.plan import counting, in_memory
from driftlab.plan.fits import DRAWS, READING_RULES, undrawn
from driftlab.plan.functions import function_of
from driftlab.plan.self_checks import accuracy_files
from driftlab.plan.step import Reads, Step, Writes
from driftlab.plan.steps import Plan
from driftlab.plan.work import Work, costly, work_of
from driftlab.runtime import logs
from driftlab.runtime.errors import InputError, log
from driftlab.scenario.scenario_file import Setup
from driftlab.study.load import StudyFile
from driftlab.study.names import counted


class Estimate(NamedTuple):
    """Of one experiment. The first three have a value for each point of its sweep."""

    cells: Sequence[int]
    hectares: Sequence[float]
    individuals: Sequence[int]
    simulations: int
    work: Work

    def __str__(self) -> str:
        area = f"{_span(self.cells)} {'cells' if max(self.cells) > 1 else 'cell'}"
        if all(self.hectares):
            area += f" ({_span(self.hectares)} ha, counting each whole)"
        return (
            f"an area of {area} with {_span(self.individuals)} sampled individuals; "
            f"{counted(self.simulations, 'simulation')}, {self.work.in_words()}"
        )


def check(loaded: StudyFile, is_made: Callable[[str], bool] = lambda file: False) -> bool:
    """Print what each experiment holds and will cost, and say whether the study is free of mistakes.

    `is_made` says whether one of the user's rules can make a file that is not there yet.
    """
    plan, mistakes = Plan(loaded), 0
    try:
        resolve(loaded.study.backend)
    except BackendError as error:
        log.warning("on this machine, %s", error)
    for key, path in _other_files(loaded):
        if not (os.path.isfile(path) or is_made(path)):
            log.error("%s: there is no file %s; check the path", key, path)
            mistakes += 1
    for name in loaded.points:
        steps, fits = _preparing(plan, name)
        if any(step.rule == "simulate_pause" for step in plan.leading_to(steps)):
            print(f"{name}: starts from a pause of this study, so it is checked once that is simulated")
            continue
        absent = [file for step in [*steps, *fits] for file in step.files if not os.path.exists(file)]
        if absent and is_made(absent[0]):
            print(f"{name}: reads {absent[0]}, so it is checked once your rule has made that")
            continue
        with logs.noting() as notes:
            try:
                lines = [str(estimate(plan, name))]
                lines += [step.perform(function_of(step.rule), str, {})[0] for step in fits]
            except InputError as error:
                log.error("%s", error)
                lines, mistakes = [], mistakes + 1
        for line in [*(f"read {each}" for each in notes.read), *lines]:
            print(f"{name}: {line}", flush=True)
    print(f"{loaded.file}: {counted(mistakes, 'mistake') if mistakes else 'no mistakes'}")
    return not mistakes


def _other_files(loaded: StudyFile) -> Iterator[tuple[str, str]]:
    yield from (("rules", path) for path in loaded.study.rules)
    if loaded.study.accuracy:
        yield from ((f"accuracy.{key}", path) for key, path in accuracy_files(loaded).items())


def _preparing(plan: Plan, name: str) -> tuple[list[Step], list[Step]]:
    """The steps that read an experiment's maps, and those that check its fit."""
    reading = [step for step in plan.steps.values() if step.rule in READING_RULES and DRAWS not in step.name]
    reading = [step for step in reading if "land" not in step.arguments]  # units are costed, but none chosen
    steps = [step for step in [*reading, *plan.checks] if step.experiment == name]
    fits = [step for step in steps if step.rule == "check_fit"]
    return [step for step in steps if step not in fits], fits


def _at_the_guess(step: Step) -> Step:
    """Solving for `richness` takes simulations, so here the first guess stands for its result."""
    if "start" in step.arguments:
        return replace(step, arguments={**step.arguments, "start": Reads(undrawn(step.arguments["start"]))})
    if step.rule != "generate_scenario":
        return step
    return replace(step, arguments={**step.arguments, "path": Writes(undrawn(step.outputs[0]))})


def estimate(plan: Plan, name: str) -> Estimate:
    simulating = [step for step in costly(plan.steps.values()) if step.experiment == name]
    scenarios = {undrawn(step.reads[0]) for step in simulating}
    own = {undrawn(step.reads[0]) for step in simulating if "/loss/" not in step.wildcards["case"]}
    estimates, zones, areas, sizes = {}, {}, [], []
    for scenario in in_memory.performed(list(map(_at_the_guess, _preparing(plan, name)[0])), {}):
        if scenario.name in scenarios:
            setup: Setup = scenario.source
            estimates[scenario.name] = counting.work_stated(scenario)
        if scenario.name.endswith("/zoning.nc"):
            zones[scenario.name] = counting.zones_in(scenario)
        if scenario.name in own:
            areas.append(_area(setup))
            sizes.append(setup.sample.size)
    works = [
        work_of(
            step, estimates[undrawn(step.reads[0])], zones.get(undrawn(step.arguments.get("zones") or ""), 1)
        )
        for step in simulating
    ]
    simulations = sum(step.arguments.get("is_open", True) for step in simulating)
    cells, hectares = zip(*areas, strict=True)
    return Estimate(cells, hectares, sizes, simulations, Work.of_all(works))


def _area(setup: Setup) -> tuple[int, float]:
    """Of the sampled cells: their number, and their hectares or 0."""
    sample, areas = setup.sample, setup.grid.known_areas if setup.grid else None
    if areas is None:
        areas = np.full((1, 1), (setup.cell_size or 0) ** 2)
    x, y = positions(sample.origin)
    middles = areas[y.clip(0, len(areas) - 1), (x + sample.lengths // 2).clip(0, areas.shape[1] - 1)]
    hectares = float(middles @ sample.lengths) / 1e4
    return int(sample.lengths.sum()), hectares


def _span(values: Sequence[float]) -> str:
    return " to ".join(
        dict.fromkeys(f"{end:,.0f}" if end >= 10 else f"{end:.2g}" for end in (min(values), max(values)))
    )
