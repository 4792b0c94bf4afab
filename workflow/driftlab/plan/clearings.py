"""The steps that place each future's clearing, and that show it."""

from collections.abc import Sequence

from driftlab.plan.figures import figure
from driftlab.plan.fits import first_scenario
from driftlab.plan.step import Reads, Staged, Step, Writes
from driftlab.study.clearing import spells
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Forecast, folder_of
from driftlab.study.model import Figures
from driftlab.study.scenario import input_files
from driftlab.study.sweep import Point


def clearing_path(case: str, forecast: Forecast, future: str) -> str | None:
    """Of the future's clearing.nc, if it has one."""
    return f"experiments/{case}/futures/{folder_of(future)}/clearing.nc" if spells(forecast, future) else None


def steps(case: str, experiment: Experiment) -> Staged:
    forecast = experiment.forecast
    assert forecast
    for future, stages in forecast.stages().items():
        if path := clearing_path(case, forecast, future):
            arguments = {"start": Reads(first_scenario(case, experiment)), "path": Writes(path)}
            settings = [
                [stage.model_dump(exclude_defaults=True) for stage in stages],
                [(spell.start, spell.end) for spell in spells(forecast, future)],
                experiment.replicates,
            ]
            yield (
                None,
                Step(
                    "generate_clearing",
                    {"case": f"{case}/futures/{folder_of(future)}"},
                    arguments | {"experiment": experiment, "future": future},
                    settings,
                    files=input_files(stages),
                ),
            )


def summary_steps(name: str, points: Sequence[Point], figures: Figures) -> Staged:
    """Of the first point of a sweep."""
    forecast, folder = points[0].experiment.forecast, f"experiments/{name}"
    assert forecast
    paths = {
        future: clearing_path(name + points[0].subfolder, forecast, future) for future in forecast.futures
    }
    if futures := {future: Reads(path) for future, path in paths.items() if path}:
        arguments = {"futures": futures, "path": Writes(f"{folder}/forecast_clearing.nc")}
        yield "forecast", Step("summarise_clearing", {"experiment": name}, arguments, list(futures))
        yield "forecast", figure(f"{folder}/clearing", folder, ["forecast_clearing"], figures)
