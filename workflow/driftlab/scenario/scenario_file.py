"""All that a simulation needs of its experiment, and scenario.nc, which holds it."""

import dataclasses
import functools
import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftkernels import STREAM_VERSION
from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.pool import Pool, drawn_from
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import stored
from driftlab.scenario.own_scenario import Landscape, OwnLandscape

OTHER_DIMENSIONS = {
    "coarse": "{0}_row {0}_column",
    "counts": "pool_species",
}  # of fields that are off the grid


@dataclass(frozen=True)
class Variation:
    """How each replicate's map differs from the first's. Rows are replicates, and columns are cells."""

    more_demes: sparse.csr_array
    other_turnover: sparse.csr_array
    more_in_guilds: sparse.csr_array | None  # with a column for each cell of each guild


@dataclass(frozen=True)
class Period:
    """An epoch as the study states it."""

    landscape: Landscape
    speciation: list[float]
    start: float = 0.0
    out_of_deme: Any = "abort"
    out_of_habitat: Any = "abort"
    guilds: sparse.csr_array | None = None  # with `types`: the demes, split by guild and cell
    variation: Variation | None = None  # in a future with `clearing`


@dataclass(frozen=True, eq=False)
class Setup:
    periods: list[Period]  # going back in time
    speciation: list[float]  # the experiment's values, which name its runs
    replicates: int
    seed: int
    sample: Sample
    grid: Grid | None = None
    first_stream: int = 0
    start: State | None = None  # listed lineages, in place of a sample that starts at time 0
    cell_size: float | None = None  # in metres, where there is no grid to say
    pool: Pool | None = None
    protracted: bool = False  # whether the periods limit the ages of species
    guild_names: tuple[str, ...] = ()  # of the rows of each period's `guilds`

    @property
    def landscape(self) -> Landscape:
        return self.periods[0].landscape

    def species_of(self, finished: State) -> State:
        """Finished runs with their species as they are reported."""
        return drawn_from(self.pool, self.timeline, finished) if self.pool else finished

    @property
    def future_speciation(self) -> list[float]:
        """That of a forecast. A protracted species lasts as long as any descendant, but a pool's immigrants
        descend from none."""
        return [0.0] * len(self.speciation) if self.protracted and not self.pool else self.speciation

    @property
    def runs(self) -> int:
        return self.replicates * len(self.speciation)

    @functools.cached_property
    def timeline(self) -> Timeline:
        epochs = [
            Epoch(scenarios.tabulate(p.landscape), p.speciation, p.start, p.out_of_deme, p.out_of_habitat)
            for p in self.periods
        ]
        return Timeline(epochs, self.replicates, self.seed, self.first_stream)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of all that decides the communities, the engine's tables included."""
        if isinstance(self.landscape, plain.KernelMap) and not self.landscape.demes.any():
            return f"cleared at {self.periods[0].start}"  # a future's stage, for which there are no tables
        epochs = [{**vars(epoch), "scenario": epoch.scenario.digest} for epoch in self.timeline.epochs]
        stream = STREAM_VERSION, self.seed, self.replicates, self.first_stream
        digest = hashlib.sha256(json.dumps([epochs, stream]).encode())
        for array in (*self.sample, *([self.start.lineages] if self.start else [])):
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        for period in self.periods:
            for matrix in [period.guilds, *(vars(period.variation).values() if period.variation else [])]:
                if matrix is not None:
                    entries = sparse.csr_array(matrix).sorted_indices()
                    for array in entries.indptr, entries.indices, entries.data:
                        digest.update(array.astype(float).data)
        if self.pool:
            counts = None if self.pool.counts is None else self.pool.counts.tolist()
            digest.update(json.dumps({**vars(self.pool), "counts": counts}).encode())
        return digest.hexdigest()[:32]


def to_dataset(setup: Setup) -> xr.Dataset:
    dataset = stored.sample_variables(setup.sample)
    periods = [_flattened(period, f"epoch{at}", dataset) for at, period in enumerate(setup.periods)]
    if setup.start:
        dataset.update(stored.state_variables(setup.start, "start_"))
    dataset = dataset.assign_coords(replicate=np.arange(setup.replicates), speciation=setup.speciation)
    dataset.attrs = {
        "epochs": json.dumps(periods),
        "first_stream": setup.first_stream,
        "identity": setup.identity,
        "individuals": setup.sample.size,
    } | ({"cell_size": setup.cell_size} if setup.cell_size else {})
    if setup.protracted:
        dataset.attrs["protracted"] = 1
    if setup.guild_names:
        dataset.attrs["guilds"] = json.dumps(setup.guild_names, ensure_ascii=False)
    if setup.pool:
        dataset.attrs["pool"] = json.dumps(_flattened(setup.pool, "pool", dataset))
    return setup.grid.attach(dataset) if setup.grid else dataset


def write(setup: Setup, path: PathLike, attributes: dict[str, Any]) -> str | None:
    """Gives the file's identity. In memory the setup is kept whole, as its tables take long to build."""
    attributes = attributes | {"individuals": setup.sample.size}
    if artefacts.keep(setup, lambda: to_dataset(setup), path, attributes):
        return None
    artefacts.write(to_dataset(setup), path, attributes)
    return setup.identity


def read(path: PathLike) -> Setup:
    return artefacts.kept(path) or _from_dataset(artefacts.read(path, "scenario"))


def read_to_simulate(path: PathLike) -> Setup:
    """As `read`, after making sure that this machine builds the very tables that the file's maker did."""
    if kept := artefacts.kept(path):
        return kept
    dataset = artefacts.read(path, "scenario")
    setup = _from_dataset(dataset)
    if setup.identity != dataset.attrs["identity"]:
        raise InputError(f"{path} is damaged, or from another version of driftlab; delete it and run again")
    return setup


def _from_dataset(dataset: xr.Dataset) -> Setup:
    return Setup(
        periods=[_restored(period, dataset) for period in json.loads(dataset.attrs["epochs"])],
        speciation=dataset["speciation"].values.tolist(),
        replicates=dataset.sizes["replicate"],
        seed=int(dataset.attrs["seed"]),
        sample=stored.sample_from(dataset),
        grid=Grid.of(dataset) if "x" in dataset.dims else None,
        first_stream=int(dataset.attrs["first_stream"]),
        start=stored.state_from(dataset, "start_") if "start_time" in dataset else None,
        cell_size=float(dataset.attrs["cell_size"]) if "cell_size" in dataset.attrs else None,
        pool=_restored(json.loads(dataset.attrs.get("pool", "null")), dataset),
        protracted="protracted" in dataset.attrs,
        guild_names=tuple(json.loads(dataset.attrs.get("guilds", "[]"))),
    )


def _flattened(value: Any, name: str, dataset: xr.Dataset) -> Any:
    """A value as JSON, with its maps and matrices put into the dataset and named in their place."""
    if dataclasses.is_dataclass(value):
        stem = name.split("_")[0]
        parts = {key: _flattened(part, f"{stem}_{key}", dataset) for key, part in vars(value).items()}
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, np.ndarray):
        stem, _, part = name.partition("_")
        dimensions = OTHER_DIMENSIONS.get(part, "y x").format(name).split()
        dataset[name] = dimensions, value, {"long_name": f"{part} of {stem}"}
        return {"map": name}
    if sparse.issparse(value):
        entries = value.tocoo()
        for suffix, column in ("from", entries.row), ("to", entries.col), ("weight", entries.data):
            meaning = {"long_name": f"{name.partition('_')[2]}, a sparse matrix: {suffix}"}
            dataset[f"{name}_{suffix}"] = f"{name}_entry", column, meaning
        return {"matrix": name, "rows": value.shape[0], "cells": value.shape[1]}
    return value


def _restored(value: Any, dataset: xr.Dataset) -> Any:
    if not isinstance(value, dict):
        return value
    if "map" in value:
        return dataset[value["map"]].values
    if "matrix" in value:
        rows, columns, weights = (
            dataset[f"{value['matrix']}_{end}"].values for end in ("from", "to", "weight")
        )
        shape = value.get("rows", value["cells"]), value["cells"]
        return sparse.csr_array((weights, (rows, columns)), shape=shape)
    own = {each.__name__: each for each in (Period, Variation, Pool, OwnLandscape)}
    kind = (vars(plain) | own)[value["class"]]
    return kind(**{key: _restored(part, dataset) for key, part in value["fields"].items()})
