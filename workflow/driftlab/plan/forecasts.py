"""The steps of an experiment's forecast. They start from its community, which they never simulate again."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

from driftlab.plan import clearings, plans, stages
from driftlab.plan.figures import figure
from driftlab.plan.fits import over_the_posterior
from driftlab.plan.step import BACKEND, MEMORY_GB, Reads, Scratch, Staged, Step, Writes
from driftlab.runtime.errors import log
from driftlab.study.analyses import WITHOUT_SPACE
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import folder_of
from driftlab.study.model import Figures
from driftlab.study.scenario import input_files
from driftlab.study.sweep import Point


def steps(name: str, points: Sequence[Point], figures: Figures, others: Mapping[str, Experiment]) -> Staged:
    forecasts = [point.experiment.forecast for point in points if point.experiment.forecast]
    if not forecasts:
        return
    for point in points:
        yield from over_the_posterior(name + point.subfolder, point.experiment, others, _of_point)
    folder, places = f"experiments/{name}", [point.coordinates for point in points]
    shared = {
        "places": places,
        "generation_years": [forecast.generation_years for forecast in forecasts],
        "local": any(point.experiment.samples_a_part() or point.experiment.pool for point in points),
    }
    framing = {"start_year": forecasts[0].start_year, "baseline": forecasts[0].baseline}

    def gathering(stem: str, part: str, **more: Any) -> tuple[str, Step]:
        sources = [Reads(f"{folder}{point.subfolder}/futures/{part}.nc") for point in points]
        arguments = {"points": sources, **shared, **more}
        return "forecast", Step(f"summarise_{stem}", {"experiment": name}, arguments, shared | framing)

    for stem, part in {
        "forecast": "counts",
        **({"forecast_zones": "zones"} if forecasts[0].zones else {}),
    }.items():
        tables = {"netcdf": Writes(f"{folder}/{stem}.nc"), "csv": Writes(f"{folder}/{stem}.csv")}
        yield gathering(stem, part, kind=stem, **tables, **framing)
    yield from clearings.summary_steps(name, points, figures)
    yield from plans.steps(name, points, figures, others)
    futures = [*forecasts[0].futures, *forecasts[0].plans]
    shown = {"forecast": ["forecast"]} | ({"forecast_differences": ["forecast"]} if futures else {})
    if futures and all(point.experiment.scenario.kind == "map" for point in points):
        yield "forecast", _habitats(name, points)
        shown = {"forecast_habitat": ["forecast_habitat"]} | shown
    if all(point.experiment.scenario.kind not in WITHOUT_SPACE for point in points):
        path = Writes(f"{folder}/forecast_map.nc")
        yield gathering("forecast_map", "map", path=path, start_year=forecasts[0].start_year)
        shown["forecast_map"] = ["forecast_map", "forecast"]
    if forecasts[0].zones:
        shown["forecast_zones"] = ["forecast_zones"]
    # The first would be a single point, and the second would repeat the first.
    only_by_name = {
        "forecast": not futures and len(forecasts[0].after) == 1,
        "forecast_differences": len(futures) == 1,
    }
    for stem, sources in shown.items():
        stage = None if only_by_name.get(stem) else "forecast"
        yield stage, figure(f"{folder}/{stem}", folder, sources, figures)


def _habitats(name: str, points: Sequence[Point]) -> Step:
    ends = [
        {
            future: Reads(
                [f"experiments/{case}/scenario.nc", *stages.stage_files(case, forecast, future)][-1]
            )
            for future in forecast.names()
        }
        for point in points
        if (forecast := point.experiment.forecast) and (case := name + point.subfolder)
    ]
    places = [point.coordinates for point in points]
    arguments = {"points": ends, "places": places, "path": Writes(f"experiments/{name}/forecast_habitat.nc")}
    return Step("summarise_forecast_habitat", {"experiment": name}, arguments, [places, list(ends[0])])


def _of_point(case: str, experiment: Experiment) -> Staged:
    folder, forecast = f"experiments/{case}", experiment.forecast
    assert forecast
    start = {"scenario": Reads(f"{folder}/scenario.nc"), "community": Reads(f"{folder}/community.nc")}
    zones = Reads(f"{folder}/futures/zoning.nc") if forecast.zones else None
    arguments: dict[str, Any]
    if forecast.zones:
        arguments = {"start": start["scenario"], "source": forecast.zones, "path": Writes(zones)}
        settings: Any = forecast.zones.model_dump(exclude_defaults=True)
        files = input_files(forecast.zones)
        yield None, Step("generate_zones", {"case": case}, arguments, settings, files=files)
    common = start | {"zones": zones, "after": forecast.after, "backend": BACKEND, "memory_gb": MEMORY_GB}
    tallies: dict[str, list[Reads]] = {}
    landscapes: dict[str, list[Reads]] = {}
    yield from clearings.steps(case, experiment)
    yield from stages.steps(case, experiment)
    for future in forecast.names():
        own = folder_of(future)
        landscapes[future] = list(map(Reads, stages.stage_files(case, forecast, future)))
        varies = clearings.clearing_path(case, forecast, forecast.followed_by(future))
        maps = experiment.replicates * len(landscapes[future]) if varies else 1
        for at in range(experiment.shards):
            shard = (at, experiment.shards, experiment.shard_by) if experiment.shards > 1 else None
            part = f"-{at + 1}-of-{experiment.shards}" if shard else ""
            tallies.setdefault(future, []).append(Reads(f"{folder}/futures/{own}/tally{part}.nc"))
            arguments = common | {
                "stages": landscapes[future],
                "by_cell": forecast.community,
                "may_step": experiment.has_ladder() and not experiment.samples_a_part(),
                "shard": shard,
                "path": Writes(tallies[future][-1]),
                "checkpoint": Scratch(f"{folder}/checkpoints/future-{own}{part}.nc"),
            }
            wildcards = {"case": case, "future": own, "tally": f"tally{part}"}
            settings = [forecast.after, forecast.community, shard]
            yield None, Step("simulate_future", wildcards, arguments, settings, simulates=True, maps=maps)
    yield from _counting(case, experiment, common | {"futures": tallies, "stages": landscapes})


def _counting(case: str, experiment: Experiment, arguments: dict[str, Any]) -> Staged:
    folder = f"experiments/{case}"
    outputs = {"counts": Writes(f"{folder}/futures/counts.nc")}
    if experiment.scenario.kind not in WITHOUT_SPACE:
        outputs["map"] = Writes(f"{folder}/futures/map.nc")
    if arguments["zones"]:
        outputs["zones"] = Writes(f"{folder}/futures/zones.nc")
    if experiment.forecast and experiment.forecast.community:
        outputs["community"] = Writes(f"{folder}/forecast_community.nc")
    # Where species can come from outside the sample, naming them takes a simulation.
    is_open = experiment.samples_a_part()
    arguments = arguments | {"outputs": outputs, "is_open": is_open}
    if experiment.has_ladder():
        arguments["ladder"] = Reads(f"{folder}/ladder.nc")
    settings, variant = [list(arguments["futures"]), list(outputs)], "_".join(outputs)
    yield "forecast", Step("count_species", {"case": case}, arguments, settings, variant, simulates=True)
    size = [len(arguments["futures"]), len(arguments["after"]), "community" in outputs]
    sources = {key: arguments[key] for key in ("scenario", "zones")}
    yield None, Step("check_counting", {"case": case}, sources | {"size": size, "name": case}, size)
    if "map" in outputs and not importlib.util.find_spec("rasterio"):  # as on some GPU hosts
        log.warning("rasterio is not installed, so forecasts' maps are not written as GeoTIFF")
    elif "map" in outputs:
        files = {"source": Reads(outputs["map"]), "target": Writes(f"{folder}/forecast_map.tif")}
        assert experiment.forecast
        years = {key: getattr(experiment.forecast, key) for key in ("generation_years", "start_year")}
        yield "forecast", Step("export_forecast_map", {"case": case}, files | years, years)
