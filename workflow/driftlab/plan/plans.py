"""The steps that choose the land of a forecast's plans, and that show it. Each plan is then a future."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

from driftlab.plan import fits
from driftlab.plan.clearings import clearing_path
from driftlab.plan.figures import figure
from driftlab.plan.stages import land_files
from driftlab.plan.step import BACKEND, Reads, Staged, Step, Writes
from driftlab.runtime.errors import log
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Forecast, folder_of
from driftlab.study.model import Figures
from driftlab.study.plans import REFERENCES, reference_names
from driftlab.study.scenario import input_files
from driftlab.study.sweep import Point


def steps(name: str, points: Sequence[Point], figures: Figures, others: Mapping[str, Experiment]) -> Staged:
    forecasts = [point.experiment.forecast for point in points if point.experiment.forecast]
    if not (forecasts and forecasts[0].plans):
        return
    folder, cases = f"experiments/{name}", [name + point.subfolder for point in points]
    for case, point in zip(cases, points, strict=True):
        for plan in forecasts[0].plans:
            yield from _of_plan(case, point.experiment, plan)
        yield from fits.over_the_posterior(case, point.experiment, others, _choosing)
    settings = {
        "places": [point.coordinates for point in points],
        "generation_years": [forecast.generation_years for forecast in forecasts],
        "start_year": forecasts[0].start_year,
        "baseline": forecasts[0].baseline,
    }
    arguments = settings | {
        "points": [_results(case, forecast) for case, forecast in zip(cases, forecasts, strict=True)],
        "netcdf": Writes(f"{folder}/plans.nc"),
        "csv": Writes(f"{folder}/plans.csv"),
    }
    yield "forecast", Step("summarise_plans", {"experiment": name}, arguments, settings)
    yield "forecast", figure(f"{folder}/plans", folder, ["plans", "forecast"], figures)


def _wildcards(case: str, future: str) -> dict[str, str]:
    return {"case": case, "future": folder_of(future)}


def _of_plan(case: str, experiment: Experiment, name: str) -> Staged:
    forecast = experiment.forecast
    assert forecast
    plan, baseline = forecast.plans[name], forecast.stages()[forecast.baseline]
    units, chosen = land_files(case, forecast, name)
    clearing = clearing_path(case, forecast, forecast.baseline)
    arguments: dict[str, Any] = {
        "start": Reads(fits.first_scenario(case, experiment)),
        "clearing": clearing and Reads(clearing),
        "experiment": experiment,
        "plan": name,
        "path": Writes(units),
    }
    settings = [
        plan.model_dump(exclude={"horizon", "compactness"}, exclude_defaults=True),
        [stage.model_dump(exclude_defaults=True) for stage in baseline],
    ]
    files = input_files([experiment.scenario, baseline, plan])
    yield None, Step("generate_units", _wildcards(case, name), arguments, settings, files=files)
    for reference, future in zip(REFERENCES, reference_names(name), strict=True):
        drawing = {"reference": reference, "seed": experiment.seed}
        arguments = {"units": Reads(units), **drawing, "path": Writes(land_files(case, forecast, future)[1])}
        yield None, Step("choose_reference", _wildcards(case, future), arguments, drawing)
    if not all(map(importlib.util.find_spec, ["rasterio", "pyogrio"])):  # as on some GPU hosts
        log.warning("rasterio or pyogrio is not installed, so plans are not written for a GIS")
        return
    stem = f"experiments/{case}/plans/{folder_of(name)}"
    arguments = {"units": Reads(units), "chosen": Reads(chosen), "plan": plan}
    arguments |= {"geotiff": Writes(f"{stem}.tif"), "geopackage": Writes(f"{stem}.gpkg")}
    yield "forecast", Step("export_plan", _wildcards(case, name), arguments, files=input_files(plan.units))


def _choosing(case: str, experiment: Experiment) -> Staged:
    """With a posterior, land is chosen once, at the first draw."""
    forecast, (point, _, draw) = experiment.forecast, case.partition(fits.DRAWS)
    assert forecast
    if draw not in ("", "0"):
        return
    clearing = clearing_path(case, forecast, forecast.baseline)
    for name, plan in forecast.plans.items():
        units, chosen = land_files(case, forecast, name)
        arguments = {
            "start": Reads(f"experiments/{case}/scenario.nc"),
            "units": Reads(units),
            "clearing": clearing and Reads(clearing),
            "ladder": Reads(f"experiments/{case}/ladder.nc") if experiment.has_ladder() else None,
            "experiment": experiment,
            "plan": name,
            "path": Writes(chosen),
            "backend": BACKEND,
        }
        settings = [forecast.horizon_of(name), plan.compactness, forecast.generation_years]
        files = input_files([experiment.scenario, forecast.stages()[forecast.baseline], plan.habitat])
        yield None, Step("choose_land", _wildcards(point, name), arguments, settings, files=files)


def _results(case: str, forecast: Forecast) -> dict[str, Any]:
    """What the summary needs of one point."""
    plans = {}
    for name, plan in forecast.plans.items():
        units, chosen = land_files(case, forecast, name)
        plans[name] = {
            "units": Reads(units),
            "chosen": Reads(chosen),
            "references": [Reads(land_files(case, forecast, each)[1]) for each in reference_names(name)],
            "horizon": forecast.horizon_of(name),
            "restores": plan.action == "restore",
        }
    return {"counts": Reads(f"experiments/{case}/futures/counts.nc"), "plans": plans}
