"""Where the starting species live, and where those lived that die out."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels import threads
from driftkernels.arrays import on_host, zeros
from driftkernels.backend import Backend
from driftkernels.coalescence.runs import Runs
from driftkernels.forecast.spread import add_spread
from driftkernels.multiscale.counts import Counts, Species
from driftlab.maps.geotiff import write_bands
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.scenario_file import Setup

SPREAD = "each spread over the cells in proportion to its individuals at the start: mean over replicates"


class Spread:
    """Sums over the replicates, for each sampled cell. They stay in the back end's memory until the end."""

    def __init__(self, start: Setup, x: np.ndarray, y: np.ndarray, moments: int, backend: Backend) -> None:
        self.start, self.backend = start, backend
        self.left, self.top = (0, 0) if start.grid else (int(x.min()), int(y.min()))
        self.shape = (
            start.grid.shape if start.grid else (int(y.max()) - self.top + 1, int(x.max()) - self.left + 1)
        )
        self.cells = (y - self.top) * self.shape[1] + x - self.left
        self.sums = zeros(backend, (len(start.speciation), 1 + moments, len(x)), np.float64)

    def add(self, counts: Counts, runs: Runs, abundances: pd.Series, survivors: pd.DataFrame) -> None:
        """Some runs of the start, their `abundances` by run and species, and who is left at each `moment`."""
        run, names = (abundances.index.get_level_values(level).to_numpy() for level in range(2))
        starts = np.searchsorted(run, np.arange(runs.span.start, runs.span.stop + 1))
        left = survivors[survivors["run"].between(runs.span.start, runs.span.stop - 1)]
        gone = np.ones((len(names), self.sums.shape[1] - 1), bool)
        gone[
            abundances.index.get_indexer(pd.MultiIndex.from_frame(left[["run", "species"]])), left["moment"]
        ] = False
        add_spread(self.backend, self.sums, counts, runs, Species(starts, names, abundances.to_numpy()), gone)

    def dataset(self, coordinates: Mapping[str, Any]) -> xr.Dataset:
        sums = on_host(self.sums)
        values, layers, _ = sums.shape
        images = np.zeros((values, layers, math.prod(self.shape)), np.float32)

        def paint(layer: tuple[int, ...]) -> None:
            images[layer][self.cells] = sums[layer] / self.start.replicates

        threads.each(paint, np.ndindex(values, layers))
        extinct = images[:, 1:].reshape(values, len(coordinates["future"]), -1, *self.shape)
        return xr.Dataset(
            {
                "endemism": (
                    ("speciation", "y", "x"),
                    images[:, 0].reshape(values, *self.shape),
                    {"long_name": f"starting species, {SPREAD}"},
                ),
                "extinctions": (
                    ("speciation", "future", "after", "y", "x"),
                    extinct,
                    {"long_name": f"extinct species, {SPREAD}"},
                ),
            },
            {
                **coordinates,
                "y": ("y", self.top + np.arange(self.shape[0]), {"long_name": "row"}),
                "x": ("x", self.left + np.arange(self.shape[1]), {"long_name": "column"}),
            },
        )


def write_geotiff(source: PathLike, target: PathLike) -> None:
    """For each speciation value, a band of endemism and then one of extinctions for each future and time."""
    dataset, bands = artefacts.read(source), {}
    for speciation in dataset["speciation"].values.tolist():
        at, setting = (
            dataset.sel(speciation=speciation),
            f", speciation {speciation!r}" * (dataset.sizes["speciation"] > 1),
        )
        bands[f"endemism{setting}"] = at["endemism"].values
        for future, time in np.ndindex(at["extinctions"].shape[:2]):
            when = f"after {at['after'].values[time]:.15g} generations"
            name = f"extinctions, {at['future'].values[future]}, {when}{setting}"
            bands[name] = at["extinctions"].values[future, time]
    corner = int(dataset["x"][0]), int(dataset["y"][0])
    write_bands(
        bands, json.loads(dataset.attrs["grid"]), corner, target, meaning=f"species in a cell, {SPREAD}"
    )
