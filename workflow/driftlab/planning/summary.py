"""plans.nc: each plan's maps and curve, and the species that it and its references saved in simulation."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.sparse import csgraph

from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.simulation import sweeps
from driftlab.simulation.replicates import ESTIMATES, in_years, intervals
from driftlab.study.forecast import UNCHANGED
from driftlab.study.plans import REFERENCES, reference_names

MEANINGS = {
    "chosen": "1 in the chosen units",
    "rank": "share of the whole cost that is spent before this unit would be taken",
    "worth": "expected species that a hectare here adds to the plan, or takes from it",
    "locked": "1 where the unit is locked in, and -1 where it is locked out",
    "at_stake": "hectares of the cell in which the plan could differ from the baseline",
    "habitat": "1 where there is habitat today",
    "curve": "expected species that the best land saves at the horizon",
    "expected": "expected species that the plan saves at the horizon",
    "cost": "cost of the plan",
    "budget": "the most to spend",
    "whole_cost": "cost of all units",
    "locked_in_cost": "cost of the units that are locked in",
    "hectares": "area in which the plan can differ from the baseline",
    "whole_hectares": "that area in all units",
    "outside_hectares": "that area in no unit",
    "habitat_hectares": "area of today's habitat",
    "units": "number of chosen units",
    "locked_in_units": "number of units that are locked in",
    "pieces": "number of separate groups that the chosen units form",
    "reference_cost": "cost of the reference",
    "reference_hectares": "area in which the reference can differ from the baseline",
    "horizon": "generations after which the plan is to leave the most of today's species",
    "restores": "1 where the plan restores, and 0 where it protects",
    "in_hectares": "1 where areas are in hectares, and 0 where the map has no metres and they are in cells",
    "saved": "starting species left with the plan, less those in the baseline",
    "reference_saved": "starting species left with the reference, less those in the baseline",
    "threatened": "starting species left in the unchanged future, less those in the baseline",
    "lead": "starting species left with the plan, less those with the reference",
}
SIMULATED = ("saved", "reference_saved", "lead", "threatened")
SPENT = {"long_name": "share of the cost of all units"}


def summarise(
    points: Sequence[Mapping[str, Any]],
    places: sweeps.Places,
    generation_years: Sequence[float | None],
    start_year: float | None,
    baseline: str,
    netcdf: PathLike,
    csv: PathLike,
) -> None:
    """Each point has its `counts`, and by name its `plans`, each with the arguments of `_chosen_land`."""
    datasets, grids = [], set()
    for point in points:
        lands = [_chosen_land(**plan) for plan in point["plans"].values()]
        land = xr.concat(lands, "plan").assign_coords(plan=np.array(list(point["plans"]), object))
        land["habitat"] = land["habitat"].isel(plan=0, drop=True)
        grids.add(land.attrs["grid"])
        simulated = _simulated(artefacts.read(point["counts"]), list(point["plans"]), baseline)
        dataset = simulated.merge(land.transpose("speciation", "plan", ...))
        datasets.append(Grid((land.sizes["y"], land.sizes["x"])).attach(dataset))
    dataset = sweeps.with_folders(datasets, places, dict.fromkeys(["chosen", "locked", "habitat"], 0))
    for name, meaning in MEANINGS.items():
        dataset[name].attrs = {"long_name": meaning}
    for name in SIMULATED:
        dataset.update(intervals(name, MEANINGS[name], dataset[name]))
    dataset = in_years(dataset, places, generation_years, "years from the start", start_year)
    dataset = sweeps.georeferenced(dataset, grids)
    sources = [point["counts"] for point in points]
    sources += [plan["units"] for point in points for plan in point["plans"].values()]
    attributes = {"swept": json.dumps(list(places[0])), "baseline": baseline}
    artefacts.write(dataset, netcdf, artefacts.derived("plans", sources) | attributes)
    columns = ["cost", "budget", "hectares", "reference_cost", "reference_hectares"]
    columns += [f"{name}_{end}" for name in SIMULATED for end in ESTIMATES]
    table = dataset[columns].drop_vars(["folder", "spatial_ref"], errors="ignore")
    artefacts.write_csv(sweeps.tidy(table.round(9)), csv)


def worth_of(gain: np.ndarray, hectares: np.ndarray) -> np.ndarray:
    """The species of a hectare in each unit. One with no land at stake has none."""
    return gain / np.where(hectares > 0, hectares, np.nan)


def _chosen_land(
    units: PathLike, chosen: PathLike, references: Sequence[PathLike], horizon: float, restores: bool
) -> xr.Dataset:
    """One plan on the scenario's grid, where a cell shows the unit that has most of its habitat."""
    land, choice = artefacts.read(units, "units"), artefacts.read(chosen)
    cost, hectares, taken = land["cost"].values, land["hectares"].values, choice["chosen"].values > 0
    others = np.array([artefacts.read(each)["chosen"].values > 0 for each in references])
    unit, cells = land["main_unit"].values, ("y", "x")

    def on_map(values: np.ndarray, otherwise: float, dtype: type) -> np.ndarray:
        return np.where(unit >= 0, values[..., unit], otherwise).astype(dtype)

    locks = land["locked_in"].values.astype(np.int8) - land["locked_out"].values
    worth = worth_of(choice["gain"].values, hectares)
    variables = {
        "chosen": (cells, on_map(taken, 0, np.int8)),
        "rank": (cells, on_map(choice["rank"].values, np.nan, np.float32)),
        "worth": (("speciation", *cells), on_map(worth, np.nan, np.float32)),
        "locked": (cells, on_map(locks, 0, np.int8)),
        "at_stake": (cells, land["at_stake"].values),
        "habitat": (cells, land["habitat"].values),
        "curve": (("speciation", "spent"), choice["curve"].values),
        "expected": ("speciation", choice["expected"].values),
        "cost": cost[taken].sum(),
        "budget": land["budget"].item(),
        "whole_cost": cost.sum(),
        "locked_in_cost": cost[locks > 0].sum(),
        "hectares": hectares[taken].sum(),
        "whole_hectares": hectares.sum(),
        "habitat_hectares": land["habitat_hectares"].item(),
        "outside_hectares": max(land.attrs["all_at_stake"] - hectares.sum(), 0),
        "units": taken.sum(),
        "locked_in_units": (locks > 0).sum(),
        "pieces": _pieces(land["pairs"].values, taken),
        "reference_cost": ("reference", others @ cost),
        "reference_hectares": ("reference", others @ hectares),
        "horizon": horizon,
        "restores": np.int8(restores),
        "in_hectares": np.int8(land.attrs["in_hectares"]),
    }
    coordinates = {"spent": ("spent", choice["spent"].values, SPENT)}
    return xr.Dataset(variables, coordinates, {"grid": land.attrs["scenario_grid"]})


def _pieces(pairs: np.ndarray, taken: np.ndarray) -> int:
    first, second = pairs[taken[pairs].all(axis=1)].T
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (len(taken), len(taken)))
    return len(np.unique(csgraph.connected_components(links)[1][taken]))


def _simulated(counts: xr.Dataset, plans: Sequence[str], baseline: str) -> xr.Dataset:
    """The differences within each replicate."""
    left = counts["original_species"]
    saved = left - left.sel(future=baseline, drop=True)
    own = saved.sel(future=xr.DataArray(list(plans), dims="plan")).drop_vars("future")
    names = xr.DataArray([reference_names(plan) for plan in plans], dims=("plan", "reference"))
    others = saved.sel(future=names).drop_vars("future")
    found = xr.Dataset({"saved": own, "reference_saved": others, "lead": own - others})
    found["threatened"] = saved.sel(future=UNCHANGED, drop=True)
    found = found.assign_coords(reference=np.array(REFERENCES, object))
    return found.transpose("replicate", "speciation", "plan", "reference", "after")
