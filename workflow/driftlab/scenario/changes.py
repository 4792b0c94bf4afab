"""The scenario at another time, with what a change inherits that only the maps themselves can tell."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftlab.maps.gaps import Map, habitat_in_gaps, without_data
from driftlab.maps.grid import Grid
from driftlab.maps.layers import Layer, is_cover
from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError
from driftlab.study.inheritance import LEGEND, OF_A_FILE
from driftlab.study.maps import MapFile
from driftlab.study.mistakes import validated
from driftlab.study.scenario import MapScenario


def changed(scenario: Any, changes: dict[str, Any], grid: Grid | None) -> Any:
    """The scenario at another time. `deme` and `per_hectare` replace each other."""
    replaced = {"deme": "per_hectare", "per_hectare": "deme"}
    kept = {key: value for key, value in scenario if replaced.get(key) not in changes}
    if "habitat" in changes and grid:
        changes = changes | {"habitat": _with_legend(changes["habitat"], scenario.habitat, grid)}
    return validated(type(scenario), kept | changes)


def _with_legend(new: Map, old: Map, grid: Grid) -> Map:
    """Another file is read as the old one is, unless it is plainly cover from 0 to 1 or says otherwise."""
    if not (isinstance(new, MapFile) and isinstance(old, MapFile)) or old.any_of:
        return new
    if new.any_of:
        return new.model_copy(update={"any_of": [_with_legend(each, old, grid) for each in new.any_of]})
    legend = {key: getattr(old, key) for key in (*LEGEND, "nodata_value") if getattr(old, key) is not None}
    if any(getattr(new, key) for key in LEGEND) or isinstance(new.per_hectare, dict):
        legend = {key: legend[key] for key in legend.keys() - set(LEGEND)}
    if new.nodata_value is not None or new.nodata == "ignore":
        legend.pop("nodata_value", None)
    if not legend:
        return new
    cover = is_cover(new, grid)
    # A choice such as `between: [0.3, 1]` or `classes: [0]` is made for a map from 0 to 1.
    made_for_cover = 0 in (old.classes or []) or (old.between is not None and old.between[1] <= 1)
    if cover is None or (cover and not made_for_cover):
        return new
    return new.model_copy(update=legend)


def with_gaps_filled(
    habitat: Layer, scenario: MapScenario, earlier: list[Map], demes: np.ndarray, gaps: str | None
) -> tuple[Layer, list[Map]]:
    """A future's habitat, with what the `earlier` maps have where its own has no data, if `gaps` says so.

    `demes` are the individuals before the change. Also returns the maps that now make up the habitat.
    """
    maps, grid = [*earlier, scenario.habitat], habitat.grid
    whole = not habitat.nodata and grid.transform is None  # then its shape is the grid's
    if gaps == "cleared" or whole or _have_the_same_data(maps):
        return habitat, maps[-1:]
    if not (without_data(scenario.habitat, grid) & (demes > 0)).any():
        return habitat, maps[-1:]
    left = habitat_in_gaps(maps, grid, scenario.grid)
    if (individuals := left.sum() * scenario.density) < 0.5:
        return habitat, maps[-1:]
    if gaps is None:
        raise InputError(
            f"{habitat.name} has no data for {individuals:,.0f} individuals of the habitat, in "
            f"{first_cells(left > 0)}; beside its `habitat`, add `gaps: unchanged` to keep them, or "
            "`gaps: cleared`"
        )
    contents = f"{habitat.contents}; {individuals:,.0f} of the individuals are unchanged in its gaps"
    return replace(habitat, values=habitat.values + left, contents=contents), maps


def _have_the_same_data(maps: list[Map]) -> bool:
    """Whether all of them choose from one file, which is read in one way."""
    if not all(isinstance(each, MapFile) and isinstance(each.file, str | list) for each in maps):
        return False
    readings = [[getattr(each, key) for key in ("file", *OF_A_FILE)] for each in maps]
    return all(each == readings[0] for each in readings)
