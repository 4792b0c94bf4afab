"""The net change in richness after a loss of habitat: loss.nc and loss.csv."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike
from driftlab.simulation import sweeps
from driftlab.simulation.replicates import in_years, intervals

WARNING = (
    "Loss in a sample is not loss in the landscape: a species that has left the sample may live on outside "
    "it, and species that were never sampled are not counted."
)
MEANINGS = {
    "baseline_individuals": "sample size before the loss",
    "individuals": "sample size after the loss",
    "baseline_richness": "species before the loss",
    "equilibrium_richness": "species at the new equilibrium",
    "richness": "species",
    "net_change": "net change in richness: species, less those before the loss",
    "net_change_fraction": "net change in richness, as a fraction of the species before the loss",
    "net_change_to_come": "net change still to come: species at the new equilibrium, less species",
}
ESTIMATED = list(MEANINGS)[2:]


def losses(baseline: xr.Dataset, equilibrium: xr.Dataset, later: Mapping[float, xr.Dataset]) -> xr.Dataset:
    """From the diversity before the loss, in the long run, and at each number of generations after it."""
    after = xr.DataArray(
        sorted(later), dims="after", name="after", attrs={"long_name": "generations since the loss"}
    )
    richness = xr.concat([later[time]["richness"] for time in sorted(later)], after).transpose(..., "after")
    found = xr.Dataset(
        {
            "baseline_individuals": baseline["individuals"].isel(replicate=0, drop=True),
            "individuals": equilibrium["individuals"].isel(replicate=0, drop=True),
            "baseline_richness": baseline["richness"],
            "equilibrium_richness": equilibrium["richness"],
            "richness": richness,
        }
    )
    found, runs = with_net_changes(found), with_net_changes(found, for_means=True)
    for name, meaning in MEANINGS.items():
        found[name].attrs = {"long_name": meaning}
    for name in ESTIMATED:
        found.update(intervals(name, MEANINGS[name], runs[name]))
    return found


def with_net_changes(loss: xr.Dataset, for_means: bool = False) -> xr.Dataset:
    """With each replicate's net changes, which follow from its richness at each time.

    A mean of ratios is biased where species are few. The fractions `for_means` have the ratio of the means as
    their mean, and its spread by the delta method.
    """
    richness, baseline = loss["richness"], loss["baseline_richness"]
    change = richness - baseline
    fraction = change / baseline
    if for_means:
        ratio = change.mean("replicate") / baseline.mean("replicate")
        fraction = (change - ratio * baseline) / baseline.mean("replicate") + ratio
    to_come = (loss["equilibrium_richness"] - richness).transpose(*richness.dims)
    return loss.assign(net_change=change, net_change_fraction=fraction, net_change_to_come=to_come)


def summarise(
    files: Mapping[str, Sequence[PathLike]],
    times: Sequence[str],
    points: Sequence[Mapping[str, Any]],
    netcdf: PathLike,
    csv: PathLike,
) -> None:
    """`files` has each point's diversity.nc for `baseline`, `equilibrium` and each of `times`."""
    places = [point["coordinates"] for point in points]
    cases = {
        case: sweeps.with_folders([artefacts.read(path, "diversity") for path in paths], places)
        for case, paths in files.items()
    }
    later = {math.inf if time == "equilibrium" else float(time): cases[time] for time in times}
    dataset = losses(cases["baseline"], cases["equilibrium"], later)
    dataset = in_years(
        dataset, places, [point["generation_years"] for point in points], "years since the loss"
    )
    attributes = artefacts.derived("loss", [path for paths in files.values() for path in paths])
    if sampled := any(point["sampled"] for point in points) or "cut_by_region" in attributes:
        log.warning(WARNING)
    artefacts.write(
        dataset,
        netcdf,
        attributes | {"swept": json.dumps(list(places[0])), "comment": WARNING, "sampled": int(sampled)},
    )
    table = sweeps.tidy(dataset.drop_dims("replicate").drop_vars("folder", errors="ignore"))
    first = [name for name in ("speciation", *places[0], "after", "years") if name in table]
    artefacts.write_csv(table[first + [name for name in table if name not in first]], csv)
