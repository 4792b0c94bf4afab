"""Joining the points of a sweep into one file for each analysis."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from driftlab.analysis import point
from driftlab.analysis.suite import COMPARED, STATISTICS
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.simulation.sweeps import georeferenced, over_sweep

KIND = "analysis"


def gather(
    statistics: Sequence[PathLike],
    coordinates: Sequence[Mapping[str, Any]],
    name: str,
    netcdf: PathLike,
    csv: PathLike | None = None,
) -> None:
    grids, parts = set(), []
    for path in statistics:
        with artefacts.open_lazily(path, point.KIND) as stored:
            grids.add(stored.attrs["grid"])
            parts.append(point.part(stored, name))
    dataset = over_sweep(parts, coordinates, _padding(name))
    if name == "richness_map":
        dataset = georeferenced(dataset, grids)
    attributes = {"analysis": name, "swept": json.dumps(list(coordinates[0]))}
    artefacts.write(dataset, netcdf, artefacts.derived(KIND, statistics) | attributes)
    if csv:
        artefacts.write_csv(_table(name, dataset), csv)


def _padding(name: str) -> dict[str, Any]:
    """A rank or octave that a point does not reach holds nothing. Other values that it lacks are unknown."""
    statistics = [STATISTICS[each] for each in (COMPARED if name == "census" else [name])]
    found: dict[str, Any] = {variable: each.PADDING for each in statistics for variable in each.VARIABLES}
    return found | {f"observed_{variable}": value for variable, value in found.items()} | {"name": ""}


def _table(name: str, dataset: xr.Dataset) -> pd.DataFrame:
    main = next(iter(STATISTICS[name].VARIABLES))
    table = dataset.to_dataframe(dataset[main].dims).reset_index()
    return table[table[main] > 0 if name == "rank_abundance" else np.isfinite(table[main])]
