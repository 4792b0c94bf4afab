"""The steps that make each future's landscapes."""

import re
from typing import Any

from driftlab.plan.clearings import clearing_path
from driftlab.plan.step import Reads, Staged, Step, Writes
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Forecast, folder_of
from driftlab.study.moments import moments
from driftlab.study.scenario import input_files


def stage_files(case: str, forecast: Forecast, future: str) -> list[str]:
    count = len(moments(forecast, future))
    return [f"experiments/{case}/futures/{folder_of(future)}/stage-{at}.nc" for at in range(count)]


def land_files(case: str, forecast: Forecast, future: str) -> tuple[str, str]:
    """A plan's units, and those that it or a reference chooses. A posterior's draws all share them."""
    plan, folder = forecast.plan_of(future), "experiments/" + re.sub(r"/draws/\d+$", "", case) + "/futures"
    assert plan
    return f"{folder}/{folder_of(plan)}/units.nc", f"{folder}/{folder_of(future)}/chosen.nc"


def steps(case: str, experiment: Experiment) -> Staged:
    forecast = experiment.forecast
    assert forecast
    for future in forecast.names()[1:]:
        followed, paths = forecast.followed_by(future), stage_files(case, forecast, future)
        stages = forecast.stages()[followed]
        arguments: dict[str, Any] = {
            "start": Reads(f"experiments/{case}/scenario.nc"),
            "experiment": experiment,
            "future": future,
            "paths": list(map(Writes, paths)),
        }
        settings: list[Any] = [stage.model_dump(exclude_defaults=True) for stage in stages]
        files = input_files(stages)
        if clearing := clearing_path(case, forecast, followed):
            arguments["clearing"] = Reads(clearing)
            settings.append([moment.at for moment in moments(forecast, future)])
        if plan := forecast.plan_of(future):
            arguments["land"] = list(map(Reads, land_files(case, forecast, future)))
            settings.append(
                forecast.plans[plan].model_dump(include={"action", "habitat"}, exclude_defaults=True)
            )
            files = input_files([stages, forecast.plans[plan].habitat])
        wildcards = {"case": f"{case}/futures/{folder_of(future)}"}
        variant = f"{len(paths)}_stages" if len(paths) > 1 else ""
        yield None, Step("generate_future", wildcards, arguments, settings, variant, files=files)
