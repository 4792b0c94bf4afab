"""The step that gives each of a plan's units its land, its cost and its locks, and checks the budget."""

import json
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from driftlab.maps.features import text_of
from driftlab.maps.gaps import without_data
from driftlab.maps.grid import Grid
from driftlab.planning import units
from driftlab.planning.parcels import Parcels, at_centres, column_of, holds_polygons, parcels_of
from driftlab.planning.stakes import Stakes, stakes_of
from driftlab.planning.units import ROUNDING, Units
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, about, log, unsaid
from driftlab.runtime.files import PathLike
from driftlab.runtime.readings import say_read
from driftlab.scenario.habitat import Cells, Land
from driftlab.study.experiment import Experiment
from driftlab.study.maps import MapFile, NoiseMap
from driftlab.study.names import counted, number
from driftlab.study.plans import Column, LandPlan, Squares
from driftlab.study.scenario import input_files

UNITS_SHOWN = 5
HALF = 0.5 - 1e-9
SWITCHES = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "false", "f", "no", "n", "na", ""], False
)

Naming = Callable[[np.ndarray], str]  # from a mask of units to words for a message


def generate_units(
    start: PathLike, clearing: PathLike | None, experiment: Experiment, plan: str, path: PathLike
) -> None:
    """Write units.nc for one of the forecast's plans, on the grid of the scenario file `start`."""
    assert experiment.forecast and experiment.scenario.kind == "map"
    keys, where = experiment.forecast.plans[plan], f"forecast.plans.{plan}"
    with artefacts.open_lazily(start) as scenario:
        grid, habitat = Grid.of(scenario), scenario["epoch0_demes"].values > 0
    land = Land(experiment.scenario, grid)
    with about(where):
        with unsaid():  # the futures' own steps tell of their maps
            stakes = stakes_of(land, experiment.forecast, keys, clearing)
        if experiment.scenario.smallest_patch and keys.action == "protect":
            # Patches that were left out hold nobody, which is not to say that they are worthless.
            peopled = habitat.ravel() @ Cells(land, stakes.places).weights > 0
            stakes = Stakes(stakes.places[peopled], stakes.hectares[peopled])
        found = _units(land, keys, stakes, where)
    attributes = artefacts.provenance("units", keys.model_dump(), inputs=input_files(keys))
    attributes |= {
        "scenario_grid": json.dumps(asdict(grid)),
        "in_hectares": int(grid.known_areas is not None),
        "all_at_stake": stakes.hectares.sum(),  # in the units or not
    }
    units.write(found, path, attributes, _on_cells(land, found, stakes, keys.action == "restore", habitat))


def _units(land: Land, plan: LandPlan, stakes: Stakes, where: str) -> Units:
    places, hectares = stakes
    parcels = parcels_of(land, plan.units, np.concatenate([land.today.places, places]))
    count, unit = len(parcels.name), parcels.place.ravel()[places]
    if not (inside := unit >= 0).any():
        raise InputError(
            "its `units` have none of the land in which it could differ from the baseline; check them"
        )
    places, hectares, unit = places[inside], hectares[inside], unit[inside]
    geometry = units.geometry(parcels.place, count)

    def named(at_fault: np.ndarray) -> str:
        return _named(at_fault, parcels, plan, land.fine, geometry["column"], geometry["row"])

    locked_in, locked_out = (_locked(land, parcels, plan, key) for key in ("locked_in", "locked_out"))
    if (locked_in & locked_out).any():
        raise InputError(
            f"`locked_in` and `locked_out` both lock {named(locked_in & locked_out)}; change one"
        )
    if isinstance(plan.cost, Column):
        cost = _stated_costs(parcels, plan.cost, named)
    else:
        cost = np.bincount(unit, hectares * (_prices(land, plan.cost, places) if plan.cost else 1), count)
    if (missing := ~np.isfinite(cost) & ~locked_out).any():
        raise InputError(
            f"`cost` is missing, or no number, for {named(missing)}; fill it in, with 0 for free land, or "
            "lock them out"
        )
    cost = np.where(np.isfinite(cost), cost, 0)
    found = Units(
        land.fine,
        parcels.place,
        parcels.name,
        cost,
        np.bincount(unit, hectares, count),
        locked_in,
        locked_out,
        **geometry,
        budget=plan.budget if plan.budget is not None else float((plan.share or 0) * cost.sum()),
        habitat_hectares=float(land.today.hectares.sum()),
    )
    _check_budget(found, named, where)
    area = f"{number(hectares.sum(), 4)} {'cells' if land.fine.known_areas is None else 'ha'}"
    say_read(
        where,
        f"{counted(count, 'unit')} with {area} at stake, which cost {number(cost.sum())}; "
        f"{locked_in.sum():,} are locked in and {locked_out.sum():,} out; the "
        f"budget is {number(found.budget)}",
    )
    return found


def _check_budget(found: Units, named: Naming, where: str) -> None:
    cost, budget = found.cost, found.budget * (1 + ROUNDING)
    if (locked := cost[found.locked_in].sum()) > budget:
        raise InputError(
            f"the budget is {number(found.budget)}, and `locked_in` alone costs {number(locked)}, for "
            f"{named(found.locked_in)}; raise the `budget` to that, or the `share` to "
            f"{np.ceil(1000 * locked / cost.sum()) / 1000:g}, or lock in less"
        )
    if not (found.available & (cost <= budget - locked)).any():
        log.warning(
            "%s: the budget buys no unit that is open to choice, so there is nothing to choose", where
        )
    elif locked + cost[found.available].sum() <= budget:
        log.warning(
            "%s: the budget buys every unit that is open to choice, so there is nothing to choose", where
        )


def _named(
    at_fault: np.ndarray, parcels: Parcels, plan: LandPlan, grid: Grid, column: np.ndarray, row: np.ndarray
) -> str:
    """The count of some units, and the first few as the user would find them."""
    first = np.flatnonzero(at_fault)[:UNITS_SHOWN]
    if plan.units is None or isinstance(plan.units, Squares):
        names = [
            f"at x {x:.7g}, y {y:.7g}" for x, y in zip(*grid.to_map(column[first], row[first]), strict=True)
        ]
    elif parcels.polygons is not None and not getattr(plan.units, "attribute", None):
        keys = [key for key in parcels.polygons.table if key.casefold() in ("id", "puid", "name")][:1]
        rows = parcels.polygons.table.loc[parcels.name[first], keys].iterrows()
        names = [
            f"row {at}" + "".join(f" with {key} {text_of(own[key])}" for key in keys) for at, own in rows
        ]
    else:
        names = [f"label {name}" for name in parcels.name[first]]
    more = "; ..." if at_fault.sum() > UNITS_SHOWN else ""
    return f"{counted(int(at_fault.sum()), 'unit')} ({'; '.join(names)}{more})"


def _column(parcels: Parcels, column: Column, key: str) -> tuple[pd.Series, np.ndarray]:
    """Its value in each polygon, and the unit of each."""
    if parcels.polygons is None:
        raise InputError(f"`{key}` names a column, but the `units` are no polygons; give `{key}` a map")
    return column_of(parcels.polygons.table, column.attribute), parcels.polygons.unit


def _stated_costs(parcels: Parcels, column: Column, named: Naming) -> np.ndarray:
    """The whole price of each unit, which is the sum over its polygons."""
    values, unit = _column(parcels, column, "cost")
    costs = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if (negative := np.bincount(unit, costs < 0) > 0).any():
        raise InputError(f"`cost` is negative for {named(negative)}; correct the column `{column.attribute}`")
    return np.bincount(unit, costs)


def _prices(land: Land, source: MapFile | NoiseMap, places: np.ndarray) -> np.ndarray:
    """The cost of a hectare in these places, and NaN where the map has none."""
    prices = land.read(source, "cost").ravel()[places].astype(float)
    if holds_polygons(source, "cost"):
        with unsaid():
            gaps = land.read(source.model_copy(update={"attribute": None}), "mask") == 0
    else:
        gaps = without_data(source, land.followed)
    return np.where(gaps.ravel()[places] & (prices == 0), np.nan, prices)


def _locked(land: Land, parcels: Parcels, plan: LandPlan, key: str) -> np.ndarray:
    """The units of which a half or more is locked."""
    source, count = getattr(plan, key), len(parcels.name)
    if source is None:
        return np.zeros(count, bool)
    if isinstance(source, Column):
        values, unit = _column(parcels, source, key)
        shares = values.map(lambda value: SWITCHES.get("" if pd.isna(value) else text_of(value).casefold()))
        if shares.isna().any():
            raise InputError(
                f"`{key}`: the column `{source.attribute}` should be true or false, and is "
                f"{text_of(values[shares.isna()].iloc[0])!r} in row {shares.isna().idxmax()}; to lock by its "
                f"values, write `{{file: ..., where: {{{source.attribute}: [...]}}}}`"
            )
        assert parcels.polygons
        shares, areas = shares.to_numpy(float), parcels.polygons.area
    else:
        inside = parcels.place >= 0
        shares, unit = land.read(source, "mask")[inside], parcels.place[inside]
        areas = np.ones(len(unit))
    locked = np.bincount(unit, shares * areas, count) > HALF * np.bincount(unit, areas, count)
    if not locked.any():
        log.warning("a plan's `%s` covers half of no unit, so it locks none", key)
    return locked


def _on_cells(land: Land, found: Units, stakes: Stakes, restores: bool, habitat: np.ndarray) -> xr.Dataset:
    """What maps on the scenario's grid need."""

    def by_cell_and_unit(cells: Cells, hectares: np.ndarray) -> sparse.csr_array:
        unit = found.place.ravel()[cells.places]
        inside = np.flatnonzero(unit >= 0)
        own = sparse.csr_array((hectares[inside], (inside, unit[inside])), (len(unit), len(found.cost)))
        return cells.weights @ own

    at_stake = by_cell_and_unit(Cells(land, stakes.places), stakes.hectares)
    today = by_cell_and_unit(land.today.cells, land.today.hectares)
    parts = (today + at_stake if restores else today).tocoo()
    main = at_centres(found.place + 1, land.fine, land.grid).astype(np.int32).ravel() - 1
    rising = np.argsort(parts.data)  # so that each cell ends with its largest part
    main[parts.row[rising]] = parts.col[rising]
    maps = {
        "main_unit": (main, "the unit with most of the habitat in the scenario's cell, or -1"),
        "at_stake": (at_stake.sum(axis=1).astype(np.float32), "hectares at stake in the scenario's cell"),
        "habitat": (habitat.astype(np.int8), "1 where the scenario's cell has habitat"),
    }
    return xr.Dataset(
        {
            name: (("cell_y", "cell_x"), values.reshape(habitat.shape), {"long_name": meaning})
            for name, (values, meaning) in maps.items()
        }
    )
