"""The work of the rules, without Snakemake."""

import xarray as xr

from driftlab.scenario.preparation import generate_scenario
from driftlab.simulation import legs


def simulate(folder, settings, loss=None, before=None, backend="cpu", memory_gb=None):
    """An experiment's diversity.nc, or its pause file if `before` is given. Either is folder/result.nc."""
    scenario, result = folder / "scenario.nc", folder / "result.nc"
    generate_scenario(settings, loss, "test", scenario)
    leg = legs.Leg(scenario, [], before, folder / "checkpoint.nc", True, "independent")
    legs.simulate(leg, {"diversity" if before is None else "lineages": result}, backend, memory_gb)
    return xr.load_dataset(result)
