"""Where the starting species live, and where those lived that die out."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from driftlab.maps.geotiff import write_bands
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.runtime.memory import require_memory
from driftlab.scenario.scenario_file import Setup

SPREAD = "each spread over the cells in proportion to its individuals at the start: mean over replicates"


class Spread:
    """Sums over the replicates, for each sampled cell."""

    def __init__(self, start: Setup, moments: int) -> None:
        self.start, (x, y, _) = start, start.sample.cells()
        self.left, self.top = (0, 0) if start.grid else (int(x.min()), int(y.min()))
        self.shape = (
            start.grid.shape if start.grid else (int(y.max()) - self.top + 1, int(x.max()) - self.left + 1)
        )
        self.cells = self._number(x, y)
        layers = len(start.speciation), 1 + moments
        require_memory(
            math.prod(layers) * (8 * len(x) + 12 * math.prod(self.shape)),
            "the forecast's maps",
            "use fewer times or larger cells",
        )
        self.sums = np.zeros((layers[0], len(x), layers[1]))

    def _number(self, x: Any, y: Any) -> np.ndarray:
        return np.asarray((y - self.top) * self.shape[1] + x - self.left)

    def add(self, records: pd.DataFrame, survivors: pd.DataFrame) -> None:
        """Some whole runs of the starting community, and the rows of their species in the tally."""
        size, (values, cells, layers) = self.start.sample.size, self.sums.shape
        species, names = pd.factorize(records["run"] * size + records["species"])
        counted = np.ones((len(names), layers))  # all species, and then those that are gone at each moment
        counted[
            names.get_indexer(survivors["run"] * size + survivors["species"]), 1 + survivors["moment"]
        ] = 0
        shares = records["individuals"].to_numpy() / np.bincount(species, records["individuals"])[species]
        rows = records["run"].to_numpy() % values * cells + np.searchsorted(
            self.cells, self._number(records["x"], records["y"])
        )
        spread = sparse.coo_array((shares, (rows, species)), shape=(values * cells, len(names)))
        self.sums += (spread.tocsr() @ counted).reshape(self.sums.shape)

    def dataset(self, coordinates: Mapping[str, Any]) -> xr.Dataset:
        values, _, layers = self.sums.shape
        images = np.zeros((values, layers, np.prod(self.shape)), np.float32)
        images[:, :, self.cells] = self.sums.transpose(0, 2, 1) / self.start.replicates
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
