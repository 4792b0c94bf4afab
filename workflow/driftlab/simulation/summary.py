"""Finished runs as datasets: each point's diversity and community, and an experiment's summary."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence import diversity as measures
from driftkernels.coalescence.state import State
from driftlab.runtime.errors import InputError
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.community import Community
from driftlab.study.sweep import Coordinate

RUNS = ("replicate", "speciation")
MEANINGS = {
    "individuals": "sample size",
    "richness": "species",
    "singletons": "species with one individual",
    "simpson": "chance that two distinct sampled individuals are one species",
    "shannon": "entropy of the abundances, in nats",
    "fingerprint": "digest of the community",
}


def diversity(setup: Setup, finished: State) -> xr.Dataset:
    found = measures.diversity(finished.lineages, setup.runs, setup.sample.size)._asdict()
    return xr.Dataset(
        {
            name: (RUNS, found[name].reshape(setup.replicates, -1), {"long_name": meaning})
            for name, meaning in MEANINGS.items()
        },
        coords={
            "replicate": np.arange(setup.replicates),
            "speciation": ("speciation", setup.speciation, {"long_name": "speciation probability"}),
        },
    )


def community(setup: Setup, finished: State) -> tuple[Community, np.ndarray]:
    """The records of all runs end to end, and their numbers by replicate and speciation."""
    assert finished.members
    *records, lengths = measures.community(finished.lineages, finished.members, setup.sample, setup.runs)
    return Community(*records), lengths.reshape(setup.replicates, -1)


def across_sweep(
    points: Sequence[xr.Dataset], coordinates: Sequence[Mapping[str, Coordinate]], folders: Sequence[str]
) -> xr.Dataset:
    """The points' datasets as one, with a dimension for each swept key. The last key varies fastest."""
    first = points[0].drop_attrs(deep=False)
    axes = {key: list(dict.fromkeys(point[key] for point in coordinates)) for key in coordinates[0]}
    if not axes:
        return first
    if any(not point["speciation"].equals(first["speciation"]) for point in points):
        raise InputError("the points of the sweep differ in their speciation values")
    shape = [len(values) for values in axes.values()]

    def stacked(name: str) -> xr.Variable:
        values = np.stack([point[name].values for point in points], axis=-1)
        return xr.Variable(
            (*first[name].dims, *axes), values.reshape(*first[name].shape, *shape), first[name].attrs
        )

    meaning = {"long_name": "folder of the point's files, within the experiment's"}
    where = (list(axes), np.reshape([folder.lstrip("/") for folder in folders], shape), meaning)
    swept = {key: np.array(values) for key, values in axes.items()}
    return xr.Dataset(
        {name: stacked(str(name)) for name in first}, {**first.coords, **swept, "folder": where}
    )


def tidy(dataset: xr.Dataset) -> pd.DataFrame:
    widest = max(dataset.data_vars.values(), key=lambda variable: variable.ndim)
    return dataset.to_dataframe(list(widest.dims)).reset_index()
