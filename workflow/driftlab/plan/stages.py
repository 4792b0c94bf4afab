"""The steps that make each future's landscapes."""

from driftlab.plan.step import Reads, Staged, Step, Writes
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Forecast, folder_of
from driftlab.study.scenario import input_files


def stage_files(case: str, forecast: Forecast, future: str) -> list[str]:
    count = sum(stage.steps or 1 for stage in forecast.stages()[future])
    return [f"experiments/{case}/futures/{folder_of(future)}/stage-{at}.nc" for at in range(count)]


def steps(case: str, experiment: Experiment) -> Staged:
    forecast = experiment.forecast
    assert forecast
    for future in forecast.names()[1:]:
        stages, paths = forecast.stages()[future], stage_files(case, forecast, future)
        arguments = {
            "start": Reads(f"experiments/{case}/scenario.nc"),
            "experiment": experiment,
            "future": future,
            "stages": stages,
            "paths": list(map(Writes, paths)),
        }
        settings = [stage.model_dump(exclude_defaults=True) for stage in stages]
        wildcards, files = {"case": f"{case}/futures/{folder_of(future)}"}, input_files(stages)
        variant = f"{len(paths)}_stages" if len(paths) > 1 else ""
        yield None, Step("generate_future", wildcards, arguments, settings, variant, files=files)
