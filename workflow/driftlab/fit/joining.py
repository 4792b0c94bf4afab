"""An experiment with `posterior` simulates each replicate apart. Here their results become one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from driftlab.forecast.summary import with_the_same_types
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.draws import draws_of
from driftlab.simulation.sweeps import SOLVED_MEANING, median_of
from driftlab.study.fit import DRAWN, MISFIT, SOLVED

MAP = "forecast map of a point"


def join(replicates: Sequence[PathLike], posterior: Any, keys: Sequence[str], path: PathLike) -> None:
    """Where the speciation probability is fitted or solved for, its coordinate is the median."""
    draws, first = draws_of(posterior), artefacts.attributes_of(replicates[0])
    named = {"speciation": [median_of(draws["speciation"])]} if "speciation" in keys else {}
    solved = []
    if artefacts.settings_of(xr.Dataset(attrs=first)).get("richness"):
        solved = [_speciation_of(each) for each in replicates]
        named = {"speciation": [median_of(solved)]}
    datasets = (artefacts.read(each).assign_coords(named) for each in replicates)
    if first["kind"] == MAP:
        joined = next(datasets)
        for name, total in _sums(joined, datasets).items():
            joined[name] = joined[name].copy(data=(total / len(replicates)).astype(joined[name].dtype))
    else:
        joined = _end_to_end(with_the_same_types(list(datasets)))
        for key in keys:
            units = {"units": draws.units[key]} if draws.units.get(key) else {}
            meaning = {"long_name": "drawn from the posterior", **units}
            joined.coords[f"{DRAWN}{key}"] = "replicate", draws[key][: len(replicates)], meaning
        if solved:
            joined.coords[SOLVED] = "replicate", solved, SOLVED_MEANING
    settings = artefacts.settings_of(xr.Dataset(attrs=first)) | {
        "replicates": len(replicates),
        "posterior": list(keys),
    }
    attributes = artefacts.derived(first["kind"], replicates, settings=settings)
    if "misfit" in draws.facts:  # a coordinate follows every variable into tables and figures
        meaning = {"long_name": "standard deviations by which the posterior's model misses its census"}
        joined.coords[MISFIT] = (), round(draws.facts["misfit_sd"], 1), meaning
        attributes["misfit"] = draws.facts["misfit"]
    artefacts.write(joined, path, attributes)


def _speciation_of(path: PathLike) -> float:
    with artefacts.open_lazily(path) as dataset:
        return dataset["speciation"].item()


def _sums(first: xr.Dataset, others: Any) -> dict[Any, np.ndarray]:
    sums = {name: each.values.astype(float) for name, each in first.data_vars.items()}
    for dataset in others:
        for name in sums:
            sums[name] += dataset[name].values
    return sums


def _end_to_end(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """Along `replicate` or, for a community's records, along `record`. Others are the first one's."""
    variables = {}
    for name, first in datasets[0].data_vars.items():
        along = next((dim for dim in ("replicate", "record", "pooled") if dim in first.dims), None)
        parts = [each.variables[name] for each in datasets]
        variables[name] = xr.Variable.concat(parts, along) if along else first.variable
    coordinates = {**datasets[0].drop_vars("replicate").coords, "replicate": np.arange(len(datasets))}
    return xr.Dataset(variables, coordinates, datasets[0].attrs)
