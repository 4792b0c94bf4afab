"""The steps of a fit, and those that carry its posterior into another experiment."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from driftlab.plan.figures import figure
from driftlab.plan.step import BACKEND, Reads, Scratch, Staged, Step, Writes
from driftlab.study.experiment import Experiment
from driftlab.study.model import Figures

DRAWS = "/draws/"
GUESS = "/first-guess"  # the folder of a scenario whose speciation probability is yet to be solved for
# These read the user's maps.
READING_RULES = (
    "generate_scenario",
    "generate_clearing",
    "generate_units",
    "generate_future",
    "generate_zones",
)
TAKE_A_DRAW = ("generate_scenario", "solve_speciation", "generate_clearing", "choose_land", "generate_future")
JOINED = ("diversity.nc", "community.nc", "counts.nc", "zones.nc", "map.nc")


def steps(name: str, experiment: Experiment, figures: Figures) -> Staged:
    if not (experiment.fit and experiment.observed):
        return
    folder, settings = f"experiments/{name}", experiment.fitted(exclude_defaults=True)
    files = [*experiment.simulated_files(), *experiment.observed.files()]
    arguments: dict[str, Any] = {"experiment": experiment, "name": name}
    yield None, Step("check_fit", {"experiment": name}, arguments, settings, files=files)
    results = {"store": Scratch(f"{folder}/fit_simulations.nc"), "path": Writes(f"{folder}/fit.nc")}
    arguments = {**arguments, **results, "backend": BACKEND}
    yield "fit", Step("fit_model", {"experiment": name}, arguments, settings, files=files)
    for stem in "fit", "fit_checks", "fit_coverage":
        yield "fit", figure(f"{folder}/{stem}", folder, ["fit"], figures)


def over_the_posterior(
    case: str,
    experiment: Experiment,
    fits: Mapping[str, Experiment],
    steps_of: Callable[[str, Experiment], Staged],
) -> Staged:
    """`steps_of(case, experiment)` for each replicate apart, and the steps that join what they find.

    The case itself keeps its scenarios, at the values that the study states and with `richness` at the first
    guess. They stand for the sampled cells, and show a mistake in a map before the fit begins.
    """
    if not (posterior := experiment.posterior):
        yield from steps_of(case, experiment)
        return
    source: dict[str, Any] = {"posterior": posterior, "keys": experiment.drawn(posterior)}
    if isinstance(posterior, str):
        fit = fits[posterior].fit
        assert fit
        source = {
            "posterior": Reads(f"experiments/{posterior}/fit.nc"),
            "keys": experiment.drawn(fit.parameters),
        }
    one = experiment.model_copy(update={"replicates": 1, "posterior": None})
    for number in range(experiment.replicates):
        draw = source | {"number": number}
        drawn = (
            number
            if isinstance(posterior, str)
            else [number, {key: each[number] for key, each in posterior.items()}]
        )
        for _, step in steps_of(f"{case}{DRAWS}{number}", one):
            if step.rule in TAKE_A_DRAW:
                settings = [step.settings, drawn, bool(one.forecast and not one.accept_misfit)]
                step = replace(step, arguments={**step.arguments, "draw": draw}, settings=settings)
            yield None, step
    for stage, step in steps_of(case, one.model_copy(update={"posterior": posterior})):
        if step.rule in (*READING_RULES, "export_forecast_map"):
            yield stage, step
        else:
            yield from ((stage, each) for each in _joining(case, step.outputs, experiment.replicates, source))


def _joining(case: str, results: Iterable[str], replicates: int, source: Mapping[str, Any]) -> Iterable[Step]:
    folder = f"experiments/{case}"
    for result in (result for result in results if result.endswith(JOINED)):
        within = result.removeprefix(folder)
        parts = [Reads(f"{folder}{DRAWS}{number}{within}") for number in range(replicates)]
        arguments = {"replicates": parts, **source, "path": Writes(result)}
        wildcards = {"case": case, "result": within.removeprefix("/").removesuffix(".nc")}
        yield Step("join_draws", wildcards, arguments, source)


def first_case(case: str, experiment: Experiment) -> str:
    """The case of the first guess, where `richness` is solved for. With a posterior, only each draw is."""
    return case + GUESS if experiment.richness and not experiment.posterior else case


def first_scenario(case: str, experiment: Experiment) -> str:
    """The scenario file that waits for no simulation. It serves where ν does not count."""
    return f"experiments/{first_case(case, experiment)}/scenario.nc"


def undrawn(result: str) -> str:
    """What stands for a result of one replicate or of a first guess: that of the case itself."""
    unguessed = re.sub(rf"^(experiments/.+){GUESS}/", r"\1/", result)
    return re.sub(rf"{DRAWS}\d+/", "/", unguessed)
