"""`driftlab check`: all that can be known of a study before it is simulated."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from driftkernels.backend import BackendError, resolve
from driftkernels.coalescence.cells import positions
from driftlab.plan import in_memory
from driftlab.plan.fits import DRAWS, undrawn
from driftlab.plan.self_checks import accuracy_files
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan
from driftlab.plan.work import Work, costly, work_of
from driftlab.runtime.errors import InputError, log
from driftlab.scenario.scenario_file import Setup
from driftlab.study.load import StudyFile


class Estimate(NamedTuple):
    """Of one experiment. The first three have a value for each point of its sweep."""

    cells: Sequence[int]
    hectares: Sequence[float]
    individuals: Sequence[int]
    simulations: int
    work: Work

    def __str__(self) -> str:
        area = f"{_span(self.cells)} cell{'s' * (max(self.cells) > 1)}"
        area += f" ({_span(self.hectares)} ha, counting each whole)" if all(self.hectares) else ""
        return (
            f"an area of {area} with {_span(self.individuals)} sampled individuals; "
            f"{self.simulations:,} simulation{'s' * (self.simulations > 1)}, {self.work.in_words()}"
        )


def check(loaded: StudyFile) -> bool:
    """Print what each experiment holds and will cost, and say whether the study is free of mistakes."""
    plan, mistakes = Plan(loaded), 0
    try:
        resolve(loaded.study.backend)
    except BackendError as error:
        log.warning("on this machine, %s", error)
    for key, path in _other_files(loaded):
        if not os.path.isfile(path):
            log.error("%s: there is no file %s; check the path", key, path)
            mistakes += 1
    for name in loaded.points:
        steps, fits = _preparing(plan, name)
        if any(step.rule == "simulate" for step in plan.leading_to(steps)):
            print(f"{name}: starts from a pause of this study, so it is checked once that is simulated")
            continue
        try:
            print(f"{name}: {estimate(plan, name)}", flush=True)
            for step in fits:
                print(f"{name}: {step.perform(str, {})}", flush=True)
        except InputError as error:
            log.error("%s", error)
            mistakes += 1
    print(f"{loaded.file}: {mistakes or 'no'} mistake{'s' * (mistakes != 1)}")
    return not mistakes


def _other_files(loaded: StudyFile) -> Iterator[tuple[str, str]]:
    yield from (("rules", path) for path in loaded.study.rules)
    if loaded.study.accuracy:
        yield from ((f"accuracy.{key}", path) for key, path in accuracy_files(loaded).items())


def _preparing(plan: Plan, name: str) -> tuple[list[Step], list[Step]]:
    """The steps that read an experiment's maps, and those that check its fit."""
    steps = [step for step in plan.of_rule("generate_scenario") if step.name.split("/")[1] == name]
    fits = [step for step in steps if step.name.startswith("check_fit/")]
    return [step for step in steps if step not in fits and DRAWS not in step.name], fits


def estimate(plan: Plan, name: str) -> Estimate:
    simulating = [step for step in costly(plan.steps.values()) if step.name.split("/")[1] == name]
    scenarios = {undrawn(step.reads[0]) for step in simulating}
    own = {undrawn(step.reads[0]) for step in simulating if "loss" not in step.name.split("/")[2:]}
    estimates, areas, sizes = {}, [], []
    for scenario in in_memory.performed(_preparing(plan, name)[0], {}):
        if scenario.name in scenarios:
            setup: Setup = scenario.source
            estimates[scenario.name] = Work.stated(scenario.attributes, setup.replicates, setup.speciation)
        if scenario.name in own:
            areas.append(_area(setup))
            sizes.append(setup.sample.size)
    works = [work_of(step, estimates[undrawn(step.reads[0])]) for step in simulating]
    cells, hectares = zip(*areas, strict=True)
    return Estimate(cells, hectares, sizes, len(works), Work.of_all(works))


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
