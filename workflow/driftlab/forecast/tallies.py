"""A future's tally: its individuals at each time, by run, ancestor and place. Parts of one simply add up."""

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.cells import positions
from driftkernels.forecast.descent import Descendants
from driftlab.forecast.inputs import Future, zone_at

TYPES = {
    "run": np.int64,
    "time": np.int64,
    "guild": np.int32,
    "origin": np.int8,
    "high": np.uint64,
    "low": np.uint64,
    "individuals": np.int64,
}
PLACES = ("zone", "y", "x")  # only where they are asked for
MEANINGS = {
    "run": "replicate x speciation values + the place of the speciation value",
    "time": "place among the forecast's times",
    "guild": "place among the scenario's guilds, or 0 without `types`",
    "origin": "the ancestor: 0 sampled at the start, 1 a new species, 2 not sampled",
    "high": "upper word of the ancestor's name",
    "low": "its lower word",
    "individuals": "descendants",
    "zone": "place among the zones",
    "y": "row",
    "x": "column",
}


def empty(future: Future) -> pd.DataFrame:
    return tally_of(Descendants(*np.empty((6, 0), np.int64)), future, 0, 0)


def tally_of(found: Descendants, future: Future, first_run: int, time: int) -> pd.DataFrame:
    """Of a batch of runs, at the future's time with this number."""
    columns = found._asdict() | {"run": first_run + found.run, "time": np.full(len(found.run), time)}
    columns["guild"] = np.full(len(found.run), future.guild)
    tally = pd.DataFrame({name: columns[name].astype(kind) for name, kind in TYPES.items()})
    if future.by_cell:
        tally["x"], tally["y"] = x, y = [axis.astype(np.int64) for axis in positions(found.place)]
    if future.places is not None:
        tally["zone"] = zone_at(future.places, x, y).astype(np.int64) if future.by_cell else found.place
    return tally


def summed(tally: pd.DataFrame) -> pd.DataFrame:
    """With a row for each combination of its other columns, in their order."""
    keys = [name for name in (*TYPES, *PLACES) if name in tally and name != "individuals"]
    return tally.groupby(keys, as_index=False)["individuals"].sum()


def to_dataset(tally: pd.DataFrame) -> xr.Dataset:
    return xr.Dataset(
        {f"tally_{name}": ("row", tally[name].to_numpy(), {"long_name": MEANINGS[name]}) for name in tally}
    )


def from_dataset(dataset: xr.Dataset) -> pd.DataFrame:
    names = [name for name in (*TYPES, *PLACES) if f"tally_{name}" in dataset]
    return pd.DataFrame({name: dataset[f"tally_{name}"].values for name in names})
