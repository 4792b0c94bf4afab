"""The steps of an experiment's forecast. They start from its community, which they never simulate again."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

from driftlab.plan.drawing import figure
from driftlab.plan.fits import over_the_posterior
from driftlab.plan.step import BACKEND, MEMORY_GB, Reads, Scratch, Staged, Step, Writes
from driftlab.runtime.errors import log
from driftlab.study.analyses import WITHOUT_SPACE
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Stage, folder_of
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
        "local": any(point.experiment.samples_a_part() for point in points),
    }

    def gathering(stem: str, part: str, function: str, **more: Any) -> tuple[str, Step]:
        sources = [Reads(f"{folder}{point.subfolder}/futures/{part}.nc") for point in points]
        arguments = {"points": sources, **shared, **more}
        return "forecast", Step(
            f"summarise_{stem}/{name}", "summarise_results", f"forecast.summary:{function}", arguments, shared
        )

    for stem, part in {
        "forecast": "counts",
        **({"forecast_zones": "zones"} if forecasts[0].zones else {}),
    }.items():
        tables = {"netcdf": Writes(f"{folder}/{stem}.nc"), "csv": Writes(f"{folder}/{stem}.csv")}
        yield gathering(stem, part, "summarise", kind=stem, **tables)
    futures = forecasts[0].futures
    drawn = {"forecast": ["forecast"]} | ({"forecast_differences": ["forecast"]} if futures else {})
    if futures and all(point.experiment.scenario.kind == "map" for point in points):
        yield "forecast", _habitats(name, points)
        drawn = {"forecast_habitat": ["forecast_habitat"]} | drawn
    if all(point.experiment.scenario.kind not in WITHOUT_SPACE for point in points):
        yield gathering("forecast_map", "map", "gather_maps", path=Writes(f"{folder}/forecast_map.nc"))
        drawn["forecast_map"] = ["forecast_map", "forecast"]
    if forecasts[0].zones:
        drawn["forecast_zones"] = ["forecast_zones"]
    # The first would be a single point, and the second would repeat the first.
    only_by_name = {
        "forecast": not futures and len(forecasts[0].after) == 1,
        "forecast_differences": len(futures) == 1,
    }
    for stem, sources in drawn.items():
        stage = None if only_by_name.get(stem) else "forecast"
        yield stage, figure(f"{folder}/{stem}", folder, sources, figures)


def _stage_files(folder: str, future: str, stages: Sequence[Stage]) -> list[str]:
    count = sum(stage.steps or 1 for stage in stages)
    return [f"{folder}/futures/{folder_of(future)}/stage-{at}.nc" for at in range(count)]


def _habitats(name: str, points: Sequence[Point]) -> Step:
    ends = [
        {
            future: Reads([f"{folder}/scenario.nc", *_stage_files(folder, future, stages)][-1])
            for future, stages in point.experiment.forecast.stages().items()
        }
        for point in points
        if point.experiment.forecast and (folder := f"experiments/{name}{point.subfolder}")
    ]
    places = [point.coordinates for point in points]
    arguments = {"points": ends, "places": places, "path": Writes(f"experiments/{name}/forecast_habitat.nc")}
    step, settings = f"summarise_forecast_habitat/{name}", [places, list(ends[0])]
    return Step(step, "summarise_results", "forecast.habitat:gather", arguments, settings)


def _of_point(case: str, experiment: Experiment) -> Staged:
    folder, forecast = f"experiments/{case}", experiment.forecast
    assert forecast
    start = {"scenario": Reads(f"{folder}/scenario.nc"), "community": Reads(f"{folder}/community.nc")}
    zones = Reads(f"{folder}/futures/zoning.nc") if forecast.zones else None
    if forecast.zones:
        arguments: dict[str, Any] = {
            "start": start["scenario"],
            "source": forecast.zones,
            "path": Writes(zones),
        }
        settings: Any = forecast.zones.model_dump(exclude_defaults=True)
        function = "forecast.inputs:generate_zones"
        yield (
            None,
            Step(
                f"generate_zones/{case}",
                "generate_scenario",
                function,
                arguments,
                settings,
                files=input_files(forecast.zones),
            ),
        )
    common = start | {"zones": zones, "after": forecast.after, "backend": BACKEND, "memory_gb": MEMORY_GB}
    tallies: dict[str, list[Reads]] = {}
    for future, stages in forecast.stages().items():
        own, paths = folder_of(future), _stage_files(folder, future, stages)
        if stages:
            arguments = {
                "start": start["scenario"],
                "experiment": experiment,
                "future": future,
                "stages": stages,
                "paths": list(map(Writes, paths)),
            }
            settings = [stage.model_dump(exclude_defaults=True) for stage in stages]
            function = "forecast.inputs:generate_stages"
            yield (
                None,
                Step(
                    f"generate_future/{case}/{own}",
                    "generate_scenario",
                    function,
                    arguments,
                    settings,
                    files=input_files(stages),
                ),
            )
        for at in range(experiment.shards):
            shard = (at, experiment.shards, experiment.shard_by) if experiment.shards > 1 else None
            part = f"-{at + 1}-of-{experiment.shards}" * bool(shard)
            tallies.setdefault(future, []).append(Reads(f"{folder}/futures/{own}/tally{part}.nc"))
            arguments = common | {
                "stages": list(map(Reads, paths)),
                "by_cell": forecast.community,
                "may_step": experiment.has_ladder() and not experiment.samples_a_part(),
                "shard": shard,
                "path": Writes(tallies[future][-1]),
                "checkpoint": Scratch(f"{folder}/checkpoints/future-{own}{part}.nc"),
            }
            settings = [forecast.after, forecast.community, shard]
            yield (
                None,
                Step(
                    f"simulate_future/{case}/{own}{part}",
                    "simulate",
                    "forecast.futures:simulate_future",
                    arguments,
                    settings,
                    seconds=1,
                ),
            )
    spatial = experiment.scenario.kind not in WITHOUT_SPACE
    outputs = {
        part: Writes(f"{folder}/futures/{part}.nc")
        for part in ["counts", *["map"] * spatial, *["zones"] * bool(zones)]
    }
    outputs |= {"community": Writes(f"{folder}/forecast_community.nc")} if forecast.community else {}
    # Where species can come from outside the sample, naming them takes a simulation.
    rule = "simulate" if experiment.samples_a_part() else "analyse_communities"
    arguments = common | {"futures": tallies, "outputs": outputs}
    if experiment.samples_a_part() and experiment.has_ladder():
        arguments["ladder"] = Reads(f"{folder}/ladder.nc")
    yield (
        "forecast",
        Step(
            f"count_species/{case}",
            rule,
            "forecast.counting:count",
            arguments,
            [list(tallies), list(outputs)],
            seconds=1,
        ),
    )
    if spatial and not importlib.util.find_spec("rasterio"):  # as on some GPU hosts
        log.warning("rasterio is not installed, so forecasts' maps are not written as GeoTIFF")
    elif spatial:
        files = {"source": Reads(outputs["map"]), "target": Writes(f"{folder}/forecast_map.tif")}
        yield (
            "forecast",
            Step(f"export_forecast_map/{case}", "analyse_communities", "forecast.maps:write_geotiff", files),
        )
