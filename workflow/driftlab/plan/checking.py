"""`driftlab check`: all that can be known of a study before it is simulated."""

import os
from collections.abc import Iterator, Sequence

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
        steps = [step for step in plan.of_rule("generate_scenario") if step.name.split("/")[1] == name]
        fits = [step for step in steps if step.name.startswith("check_fit/")]
        steps = [step for step in steps if step not in fits and DRAWS not in step.name]
        simulating = [step for step in costly(plan.steps.values()) if step.name.split("/")[1] == name]
        if any(step.rule == "simulate" for step in plan.leading_to(steps)):
            print(f"{name}: starts from a pause of this study, so it is checked once that is simulated")
            continue
        try:
            print(f"{name}: {_described(steps, simulating)}", flush=True)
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


def _described(steps: list[Step], simulating: list[Step]) -> str:
    scenarios = {undrawn(step.reads[0]) for step in simulating}
    own = {undrawn(step.reads[0]) for step in simulating if "loss" not in step.name.split("/")[2:]}
    estimates, areas, sizes = {}, [], []
    for scenario in in_memory.performed(steps, {}):
        if scenario.name in scenarios:
            setup: Setup = scenario.source
            estimates[scenario.name] = Work.stated(scenario.attributes, setup.runs)
        if scenario.name in own:
            areas.append(_area(setup))
            sizes.append(setup.sample.size)
    works = [work_of(step, estimates[undrawn(step.reads[0])]) for step in simulating]
    cells, hectares = zip(*areas, strict=True)
    area = f"{_span(cells)} cell{'s' * (max(cells) > 1)}" + (
        f" ({_span(hectares)} ha)" if all(hectares) else ""
    )
    simulations = f"{len(works):,} simulation{'s' * (len(works) > 1)}"
    cost = Work.of_all(works).in_words()
    return f"an area of {area} with {_span(sizes)} sampled individuals; {simulations}, {cost}"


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
