"""The workflow's jobs for one point, called in this process."""

from driftlab.scenario.preparation import generate_scenario
from driftlab.simulation import legs
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated
from driftlab.tracing.trace import trace


def prepared(folder, keys):
    settings = validated(Experiment, keys, folder=folder).simulated()
    generate_scenario(settings, None, "test", folder / "scenario.nc")
    return folder / "scenario.nc"


def simulated(folder, keys):
    leg = legs.Leg(prepared(folder, keys), [], None, folder / "checkpoint.nc", True, "independent")
    legs.simulate(leg, {name: folder / f"{name}.nc" for name in ("diversity", "community")}, "cpu", None)


def traced(folder, holds, backend="cpu"):
    trace(folder / "scenario.nc", folder / "diversity.nc", holds, folder / f"{holds}.nc", backend)
    return folder / f"{holds}.nc"
