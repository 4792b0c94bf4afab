"""Joining the points of a sweep: summary.nc, and what other results share with it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import InMemory, PathLike
from driftlab.study.fit import SOLVED
from driftlab.study.sweep import Coordinate, subfolder

Places = Sequence[Mapping[str, Coordinate]]  # each point's swept values; the last key varies fastest
SOLVED_MEANING = {"long_name": "speciation probability that gives the `richness`"}


def median_of(speciation: Any) -> float:
    """The one value that names results with several."""
    return float(f"{np.median(speciation):.3g}")


def over_sweep(points: Sequence[xr.Dataset], places: Places, fill: Mapping[str, Any] = {}) -> xr.Dataset:
    """The points' datasets as one, with a dimension for each swept key after `speciation`.

    Where a point has fewer values than another, a variable has its `fill`, or NaN.
    """
    axes = {key: np.array(list(dict.fromkeys(place[key] for place in places))) for key in places[0]}
    if not axes:
        return points[0]
    if any(
        SOLVED in point.coords or not point["speciation"].equals(points[0]["speciation"]) for point in points
    ):
        points = [point.reset_coords(SOLVED) for point in with_solved_speciation(points)]
    points = xr.align(*points, join="outer", fill_value=dict(fill), copy=False)

    def stacked(name: Any) -> xr.Variable:
        first = points[0].variables[name]
        values = np.stack([point.variables[name].values for point in points])
        values = values.reshape(*map(len, axes.values()), *first.shape)
        joined = xr.Variable((*axes, *first.dims), values, first.attrs)
        return joined.transpose("replicate", "speciation", *axes, ..., missing_dims="ignore")

    shared = [name for name in points[0] if all(name in point for point in points)]  # some may lack metres
    joined = xr.Dataset({name: stacked(name) for name in shared}, {**points[0].coords, **axes})
    return joined.set_coords(SOLVED) if SOLVED in joined else joined


def with_solved_speciation(datasets: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """Results whose `richness` gave each a ν of its own, with the median as the `speciation` of all."""
    if any(each.sizes["speciation"] > 1 for each in datasets):
        raise InputError("the points of the sweep differ in their speciation values")
    own = [
        each[SOLVED].variable
        if SOLVED in each.coords
        else xr.Variable((), each["speciation"].item(), SOLVED_MEANING)
        for each in datasets
    ]
    median = median_of([each["speciation"].item() for each in datasets])
    shared = datasets[0]["speciation"].variable.copy(data=np.array([median]))
    return [
        each.assign_coords({"speciation": shared, SOLVED: solved})
        for each, solved in zip(datasets, own, strict=True)
    ]


def with_folders(points: Sequence[xr.Dataset], places: Places, fill: Mapping[str, Any] = {}) -> xr.Dataset:
    """As `over_sweep`, with the folder of each point's own files."""
    dataset = over_sweep(points, places, fill).drop_attrs(deep=False)
    if not places[0]:
        return dataset
    folders = np.reshape(
        [subfolder(place).lstrip("/") for place in places], [dataset.sizes[k] for k in places[0]]
    )
    meaning = {"long_name": "folder of the point's files, within the experiment's"}
    return dataset.assign_coords(folder=(list(places[0]), folders, meaning))


def georeferenced(dataset: xr.Dataset, grids: set[str]) -> xr.Dataset:
    """On the grid that all points share. Each gives its own as JSON."""
    if len(grids) > 1:
        log.warning("the sweep's maps lie on different grids, so the joined map goes by column and row")
    elif grid := json.loads(grids.pop()):
        return Grid(**grid).attach(dataset)
    return dataset


def tidy(dataset: xr.Dataset) -> pd.DataFrame:
    widest = max(dataset.data_vars.values(), key=lambda variable: variable.ndim)
    table = dataset.to_dataframe(list(widest.dims)).reset_index()
    if SOLVED in table:  # a row can have its own
        table["speciation"] = table.pop(SOLVED)
    return table


def summarise(points: Sequence[PathLike], places: Places, netcdf: PathLike, csv: PathLike) -> None:
    datasets = [artefacts.read(path, "diversity") for path in points]
    dataset = with_folders(datasets, places)
    sweep = {key: dataset[key].values.tolist() for key in places[0]}
    settings = artefacts.settings_of(datasets[0]) | {"sweep": sweep}
    attributes = artefacts.derived("summary", points, settings=settings)
    if methods := dict.fromkeys(each.attrs["method"] for each in datasets if "method" in each.attrs):
        attributes["method"] = "; ".join(methods)
    artefacts.write(dataset, netcdf, attributes | {"swept": json.dumps(list(sweep))})
    if not isinstance(csv, InMemory):
        artefacts.write_csv(tidy(dataset), csv)
