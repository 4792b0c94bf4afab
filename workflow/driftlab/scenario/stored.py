"""Samples and states of the engine as netCDF variables."""

import hashlib

import numpy as np
import xarray as xr

from driftkernels.coalescence.cells import cells_at, positions
from driftkernels.coalescence.lineages import LINEAGE, SPECIATED
from driftkernels.coalescence.sample import Sample, strips
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Time

MEANINGS = {
    "strip_x": "column of the first cell of a strip of sampled cells",
    "strip_y": "row of the strip",
    "strip_cells": "cells in the strip",
    "strip_individuals": "sampled individuals in each of its cells",
    "lineage_x": "column of a live lineage",
    "lineage_y": "row of a live lineage",
    "lineage_slot": "slot of a live lineage in its cell",
    "run": "replicate x speciation values + the place of the speciation value",
    "individuals": "sampled descendants",
    "signature": "sum of a hash of each descendant's cell",
    "species_name_high": "upper half of the bits that name the speciation event",
    "species_name_low": "their lower half",
    "group_ancestor": "place of a group's ancestor, counting the species and then the live lineages",
    "group_first": "first individual of a group of descendants in one cell",
}


def _described(dimension: str, prefix: str, **columns: np.ndarray) -> xr.Dataset:
    return xr.Dataset(
        {
            f"{prefix}{dimension}_{name}": (
                prefix + dimension,
                values,
                {"long_name": MEANINGS.get(name) or MEANINGS[f"{dimension}_{name}"]},
            )
            for name, values in columns.items()
        }
    )


def sample_variables(sample: Sample) -> xr.Dataset:
    x, y = positions(sample.origin)
    dataset = _described("strip", "", x=x, y=y, cells=sample.lengths, individuals=sample.each)
    dataset["strip_individuals"].attrs["long_name"] = MEANINGS["strip_individuals"]
    return dataset


def sample_from(dataset: xr.Dataset) -> Sample:
    return strips(*(dataset[f"strip_{name}"].values for name in ("x", "y", "cells", "individuals")))


def state_variables(state: State, prefix: str = "") -> xr.Dataset:
    def shared(lineages: np.ndarray) -> dict[str, np.ndarray]:
        run = (lineages["run"] & np.uint64(SPECIATED - 1)).astype(np.int32)
        return {
            "run": run,
            "individuals": lineages["size"].astype(np.int64),
            "signature": lineages["signature"],
        }

    live, species = state.live, state.lineages[: state.ended]
    x, y = positions(live["cell"])
    dataset = _described("lineage", prefix, x=x, y=y, slot=live["level"].astype(np.int64), **shared(live))
    names = {"name_high": species["cell"], "name_low": species["level"]}
    dataset.update(_described("species", prefix, **names, **shared(species)))
    if state.members:
        ancestor, first, individuals = state.members
        dataset.update(_described("group", prefix, ancestor=ancestor, first=first, individuals=individuals))
    # A tick can need more than 64 bits, so it is kept as text.
    dataset[f"{prefix}time"] = (), state.time.epoch, {"long_name": "epoch", "tick": str(state.time.tick)}
    return dataset


def state_from(dataset: xr.Dataset, prefix: str = "") -> State:
    def column(name: str) -> np.ndarray:
        return dataset[prefix + name].values

    ended = dataset.sizes[prefix + "species"]
    lineages = np.empty(ended + dataset.sizes[prefix + "lineage"], LINEAGE)
    species, live = lineages[:ended], lineages[ended:]
    for part, name in (species, "species"), (live, "lineage"):
        part["run"], part["size"] = column(f"{name}_run"), column(f"{name}_individuals")
        part["signature"] = column(f"{name}_signature")
    species["run"] |= np.uint64(SPECIATED)
    species["cell"], species["level"] = column("species_name_high"), column("species_name_low")
    live["cell"], live["level"] = cells_at(column("lineage_x"), column("lineage_y")), column("lineage_slot")
    members = None
    if f"{prefix}group_first" in dataset:
        members = Members(*(column(f"group_{name}") for name in ("ancestor", "first", "individuals")))
    time = Time(int(column("time")), int(dataset[prefix + "time"].attrs["tick"]))
    return State(time, lineages, ended, members)


def content_digest(dataset: xr.Dataset) -> str:
    """A digest of every variable, by which a damaged file is told from a whole one."""
    digest = hashlib.sha256()
    for name in sorted(map(str, dataset.variables)):
        digest.update(f"{name} {dataset[name].attrs.get('tick')}".encode())
        digest.update(np.ascontiguousarray(dataset[name].values).data)
    return digest.hexdigest()[:32]
