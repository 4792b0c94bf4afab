"""clearing.nc: a future's risk in each spell, and the year in which each place goes in each replicate."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import InMemory, PathLike, atomic
from driftlab.runtime.readings import say_read
from driftlab.scenario.clearing_draws import (
    SIMULATED,
    UNSIMULATED,
    Places,
    Pressure,
    chances_gone,
    years_gone,
)

MEANINGS = {
    "start": "calendar year in which the clearing starts",
    "end": "calendar year in which the clearing ends",
    "rate": "hectares cleared in a year, or cells on a map with no metres",
    "hectares": "habitat before any clearing, or its share of the cell on a map with no metres",
    "risk": "relative chance of being cleared next, or 0 where nothing can be",
    "power": "power to which draws raise the risk; a huge one takes the highest first",
    "clump": "cells within which places share some of their luck",
    "chance": "chance of having been cleared in the end",
    "exhausted": "calendar year in which the first replicate has nothing left to clear, if it comes",
    "year": "calendar year by which the place is cleared",
}
NEVER, TILE = 2**16 - 1, 128  # `year` is stored in 16 bits, and in tiles of so many cells a side


def write(
    spells: xr.Dataset, grid: Grid, replicates: int, path: PathLike, attributes: Mapping[str, Any]
) -> None:
    """In memory there is no `year`, which could be huge. `gone_by` then makes the same draw when asked."""
    places, pressures = _pressures(spells)
    first, exhausted = years_gone(places, pressures, [attributes["seed"], SIMULATED, 0])
    if np.isfinite(exhausted):
        name, stops = f"the future {attributes['future']!r}", f"clearing stops in {math.ceil(exhausted)}"
        if (spells["hectares"].values[-1] > 0)[np.isnan(places.as_map(first, np.nan))].any():
            say_read(name, f"{stops}, when all the habitat that it may take is gone")
        else:
            log.warning("in %s, %s, when no habitat is left", name, stops)
    chance = places.as_map(chances_gone(pressures, np.inf).astype(np.float32))
    dataset = spells.assign(chance=(("y", "x"), chance), exhausted=exhausted, replicate=np.arange(replicates))
    dataset = _described(dataset, grid).assign_attrs(year_packing=np.array(_packing(pressures)))
    if isinstance(path, InMemory):
        artefacts.write(dataset, path, attributes)
        return
    with atomic(path) as temporary:
        artefacts.write(dataset, temporary, attributes)
        with netCDF4.Dataset(temporary, "a") as file:
            variable = _year_variable(file, grid, pressures)
            for replicate in range(replicates):
                key = [attributes["seed"], SIMULATED, replicate]
                years = years_gone(places, pressures, key)[0] if replicate else first
                _store(variable, replicate, _packed(places, years, pressures))


def _packing(pressures: Sequence[Pressure]) -> tuple[float, float]:
    """The offset and the tick of `year`. Ticks are powers of two, so that they hit whole years."""
    offset = float(math.floor(pressures[0].start))
    ends = [min(each.end, each.start + each.hectares.sum() / each.rate) for each in pressures if each.rate]
    return offset, 2.0 ** math.ceil(math.log2((max([offset + 1, *ends]) - offset) / (NEVER - 2)))


def _packed(places: Places, years: np.ndarray, pressures: Sequence[Pressure]) -> np.ndarray:
    offset, tick = _packing(pressures)
    ticks = np.nan_to_num(np.ceil((years - offset) / tick), nan=NEVER)
    return places.as_map(ticks.astype(np.uint16), NEVER)


def _year_variable(file: Any, grid: Grid, pressures: Sequence[Pressure]) -> Any:
    tile = [1, *(min(side, TILE) for side in grid.shape)]
    variable = file.createVariable(
        "year", "u2", ("replicate", "y", "x"), "zlib", complevel=1, chunksizes=tile, fill_value=NEVER
    )
    variable.add_offset, variable.scale_factor = _packing(pressures)
    variable.long_name = MEANINGS["year"]
    if grid.transform:
        variable.grid_mapping = variable.coordinates = "spatial_ref"
    variable.set_auto_maskandscale(False)
    return variable


def _store(variable: Any, replicate: int, ticks: np.ndarray) -> None:
    """Tiles in which nothing goes are never written, which spares most of the time on a map with a sea."""
    for top in range(0, ticks.shape[0], TILE):
        band = ticks[top : top + TILE]
        for left in np.unique(np.flatnonzero(band.min(axis=0) < NEVER) // TILE) * TILE:
            variable[replicate, top : top + TILE, left : left + TILE] = band[:, left : left + TILE]


def _pressures(spells: xr.Dataset) -> tuple[Places, list[Pressure]]:
    places, found = Places.of(spells["risk"].values.max(axis=0) > 0), []
    for at in range(spells.sizes["spell"]):
        spell = spells.isel(spell=at)
        hectares, risk = (places.within(spell[name].values).astype(float) for name in ("hectares", "risk"))
        with np.errstate(divide="ignore"):
            log_risk = float(spell["power"]) * np.log(risk)
        start, end, rate, clump = (float(spell[name]) for name in ("start", "end", "rate", "clump"))
        found.append(Pressure(start, end, rate, hectares, log_risk, clump))
    return places, found


def _ticks(path: PathLike, dataset: xr.Dataset, replicate: int, simulated: bool = True) -> np.ndarray:
    """A replicate's `year`, as it is stored."""
    if simulated and "year" in dataset:
        with xr.open_dataset(path, engine="netcdf4", mask_and_scale=False) as packed:
            return packed["year"][replicate].values
    places, pressures = _pressures(dataset)
    key = [int(dataset.attrs["seed"]), SIMULATED if simulated else UNSIMULATED, replicate]
    return _packed(places, years_gone(places, pressures, key)[0], pressures)


def gone_by(
    path: PathLike, replicate: int, years: Iterable[float], simulated: bool = True
) -> Iterator[np.ndarray]:
    """For each calendar year, a map of the fine grid that says where a replicate has been cleared.

    Unless `simulated`, it is a draw that no replicate has.
    """
    with artefacts.open_lazily(path, "clearing") as dataset:
        ticks, end = _ticks(path, dataset, replicate, simulated), float(dataset["end"][-1])
        offset, tick = dataset.attrs["year_packing"]
    for year in years:
        passed = NEVER if year >= end - 1e-6 else math.floor((year - offset) / tick + 1e-3) + 1
        yield ticks < min(passed, NEVER)


def chance_gone(path: PathLike, year: float) -> np.ndarray:
    """On the fine grid, each place's chance of having been cleared by a calendar year. It takes no draw."""
    with artefacts.open_lazily(path, "clearing") as dataset:
        places, pressures = _pressures(dataset)
    return places.as_map(chances_gone(pressures, year))


def at_risk(path: PathLike) -> np.ndarray:
    """Where on the fine grid the clearing could fall."""
    with artefacts.open_lazily(path, "clearing") as dataset:
        active = (dataset["rate"] * (dataset["end"] - dataset["start"])).values > 0
        return dataset["risk"].values[active].max(axis=0, initial=0) > 0


def summarise(futures: Mapping[str, PathLike], path: PathLike) -> None:
    """forecast_clearing.nc: for each future, the chance in each place, and the first replicate's draw."""
    found = []
    for file in futures.values():
        with artefacts.open_lazily(file, "clearing") as dataset:
            ticks, grid = _ticks(file, dataset, 0), Grid.of(dataset)
            start, end = float(dataset["start"][0]), float(dataset["end"][-1])
            offset, tick = dataset.attrs["year_packing"].tolist()
            maps = {
                "hectares": dataset["hectares"].values.max(axis=0),
                "chance": dataset["chance"].values,
                "year": np.where(ticks < NEVER, offset + np.float32(tick) * ticks, np.nan),
            }
            numbers = {"start": start, "end": end, "exhausted": float(dataset["exhausted"])}
        found.append(xr.Dataset({name: (("y", "x"), each) for name, each in maps.items()} | numbers))
    whole = _described(xr.concat(found, "future"), grid).assign_coords(future=np.array(list(futures), object))
    artefacts.write(whole, path, artefacts.derived("forecast_clearing", list(futures.values())))


def _described(dataset: xr.Dataset, grid: Grid) -> xr.Dataset:
    for name, variable in dataset.data_vars.items():
        variable.attrs["long_name"] = MEANINGS[str(name)]
    return grid.attach(dataset)
