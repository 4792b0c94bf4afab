"""Lineages part of the way back in time: what pauses and shards store."""

import json
from typing import Any

import numpy as np
import xarray as xr

from driftkernels import STREAM_VERSION
from driftkernels.coalescence.fixups import demes_at
from driftkernels.coalescence.state import State
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import stored
from driftlab.scenario.scenario_file import Setup


def write(setup: Setup, state: State, path: PathLike, attributes: dict[str, Any]) -> None:
    state, timeline = state.sorted(), setup.timeline
    epoch = timeline.epochs[state.time.epoch]
    dataset = stored.state_variables(state).merge(stored.sample_variables(setup.sample))
    demes = demes_at(epoch.scenario, state.live["cell"]).astype(np.int64)
    dataset["lineage_deme"] = "lineage", demes, {"long_name": "slots in a live lineage's cell"}
    live = np.bincount(dataset["lineage_run"], minlength=setup.runs).reshape(setup.replicates, -1)
    dataset["live"] = ("replicate", "speciation"), live, {"long_name": "live lineages"}
    dataset["generations"] = (), timeline.generations(state.time), {"long_name": "time before the present"}
    dataset = dataset.assign_coords(replicate=np.arange(setup.replicates), speciation=setup.speciation)
    clock = {
        "stream": timeline.first_stream + state.time.epoch,
        "start": epoch.start,
        "tables": epoch.scenario.digest,
    }
    seal(dataset, path, {**attributes, "identity": setup.identity, "epoch": json.dumps(clock)})


def read(setup: Setup, path: PathLike) -> State:
    dataset = unseal(path, "lineages")
    if dataset.attrs["identity"] != setup.identity:
        raise InputError(f"{path} is from other settings or inputs; delete it and run again")
    return stored.state_from(dataset)


def seal(dataset: xr.Dataset, path: PathLike, attributes: dict[str, Any]) -> None:
    artefacts.write(dataset, path, {**attributes, "content_digest": stored.content_digest(dataset)})


def unseal(path: PathLike, kind: str) -> xr.Dataset:
    try:
        dataset = artefacts.read(path, kind)
    except (RuntimeError, AttributeError, KeyError) as error:  # how netCDF4 reports damage past the header
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
    if dataset.attrs.get("stream_version") != STREAM_VERSION:
        raise InputError(
            f"{path} is from random stream {dataset.attrs.get('stream_version')}, and this driftlab has "
            f"stream {STREAM_VERSION}; run it again from the start"
        )
    if dataset.attrs.get("content_digest") != stored.content_digest(dataset):
        raise InputError(f"{path} is damaged or has been edited; delete it and run again")
    return dataset
