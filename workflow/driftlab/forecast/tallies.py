"""A future's tally: its individuals at each time, by run, ancestor and place. Parts of one simply add up."""

import numpy as np
import pandas as pd
import xarray as xr

# An ancestor's `origin`, and what its words `high` and `low` then hold.
STARTING = 0  # a sampled individual of the start: 0, and the label of its species
NEW = 1  # a speciation since the start: the bits that name it
OUTSIDE = 2  # an individual of the start that was not sampled: its cell and level

TYPES = {
    "run": np.int64,
    "time": np.int64,
    "origin": np.int8,
    "high": np.uint64,
    "low": np.uint64,
    "individuals": np.int64,
}
PLACES = ("zone", "y", "x")  # only where they are asked for
MEANINGS = {
    "run": "replicate x speciation values + the place of the speciation value",
    "time": "place among the forecast's times",
    "origin": "the ancestor: 0 sampled at the start, 1 a new species, 2 not sampled",
    "high": "upper word of the ancestor's name",
    "low": "its lower word",
    "individuals": "descendants",
    "zone": "place among the zones",
    "y": "row",
    "x": "column",
}


def empty(*places: str) -> pd.DataFrame:
    return pd.DataFrame({name: np.empty(0, TYPES.get(name, np.int64)) for name in (*TYPES, *places)})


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
