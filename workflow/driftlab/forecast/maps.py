"""Where the starting species live, and where those lived that die out.

A map has the shape of the expectation, and the total of the simulations.
"""

import json
import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels import threads
from driftkernels.multiscale.ladder import Ladder
from driftlab.forecast import beyond_chance, expected
from driftlab.forecast.ancestors import ancestors_at
from driftlab.maps.geotiff import write_bands
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.running import Runner

SPREAD = "each spread over the cells in proportion to its individuals at the start"
MEANINGS = {
    "endemism": "starting species",
    "extinctions": "extinct species",
    "excess_extinctions": "extinct species, less those of the unchanged future",
}
EXPECTED = "1 where the maps show expected values, and 0 where they show only what stands out from chance"


def maps_of(
    community: PathLike,
    runner: Runner,
    rungs: Sequence[Ladder],
    futures: Sequence[Sequence[Setup]],
    counts: xr.Dataset,
    is_open: bool,
    survivors: Callable[[], pd.DataFrame],
) -> xr.Dataset:
    """From each future's stages and its `counts`. `is_open` says whether species can come from outside.

    `survivors` gives the starting species of each run and moment, and is called only if they are needed.
    """
    start, after = runner.setup, counts["after"].values.tolist()
    (x, y, demes), values = start.sample.cells(), len(start.speciation)
    richness = counts["starting_richness"].values.mean(axis=0)
    lost = richness[:, None, None] - counts["original_species"].values.mean(axis=0)
    communities = None if is_open else expected.communities_of(start, rungs)
    if not communities:
        runs = beyond_chance.simulated(community, runner, x, y, survivors(), lost[0].size)
    sheet = Sheet(start, x, y, lost.shape)
    for value, speciation in enumerate(start.speciation):
        if communities:
            shapes = expected.of_all(communities, futures, after, value, (x, y), runner)
        else:
            kept = [
                each for stages in futures for each in ancestors_at(start, stages, after, value, x, y, False)
            ]
            shapes = beyond_chance.plain_maps(demes, kept, speciation, richness[value])
            blocks = beyond_chance.blocks_of(x, y)
            for layer, plain in enumerate(shapes):
                shapes[layer] = beyond_chance.with_what_stands_out(plain, blocks, runs[value::values, layer])
        sheet.paint(value, shapes[0], shapes[1:].reshape(*lost.shape[1:], -1), richness[value], lost[value])
    dataset = sheet.dataset().assign_coords(counts[["speciation", "future", "after"]].coords)
    return dataset.assign(expected=((), np.int8(bool(communities)), {"long_name": EXPECTED}))


def with_total(shape: np.ndarray, total: float, otherwise: np.ndarray) -> np.ndarray:
    """A map that adds up to `total`. Cells share the difference by their sizes, so a map with one sign is
    just scaled. An empty one takes the shape `otherwise`."""
    sizes = np.abs(shape) if shape.any() else otherwise
    return shape + sizes * ((total - shape.sum()) / sizes.sum())


class Sheet:
    """The maps, on the scenario's grid or else on the rectangle around the sample."""

    def __init__(self, start: Setup, x: np.ndarray, y: np.ndarray, moments: tuple[int, ...]) -> None:
        self.left, self.top = (0, 0) if start.grid else (int(x.min()), int(y.min()))
        self.shape = (
            start.grid.shape if start.grid else (int(y.max()) - self.top + 1, int(x.max()) - self.left + 1)
        )
        self.cells, size = (y - self.top) * self.shape[1] + x - self.left, math.prod(self.shape)
        self.endemism = np.zeros((moments[0], size), np.float32)
        self.extinctions, self.excess = (np.zeros((*moments, size), np.float32) for _ in range(2))

    def paint(
        self, value: int, endemism: np.ndarray, shapes: np.ndarray, richness: float, lost: np.ndarray
    ) -> None:
        """One speciation value's, from their shapes and totals. The first future is the unchanged one."""
        self.endemism[value, self.cells] = endemism * (richness / endemism.sum())

        def paint(moment: tuple[int, ...]) -> None:
            (future, time), total = moment, lost[moment]
            self.extinctions[value, future, time, self.cells] = with_total(shapes[moment], total, endemism)
            if future:
                # The excess is scaled by itself, or chance in the two totals would leave a pattern in it.
                self.excess[value, future, time, self.cells] = with_total(
                    shapes[moment] - shapes[0, time], total - lost[0, time], endemism
                )

        threads.each(paint, np.ndindex(lost.shape))

    def dataset(self) -> xr.Dataset:
        dims, images = ("speciation", "future", "after"), (self.endemism, self.extinctions, self.excess)
        return xr.Dataset(
            {
                name: (
                    (*dims[: image.ndim - 1], "y", "x"),
                    image.reshape(*image.shape[:-1], *self.shape),
                    {"long_name": f"{meaning}, {SPREAD}"},
                )
                for (name, meaning), image in zip(MEANINGS.items(), images, strict=True)
            },
            {
                "y": ("y", self.top + np.arange(self.shape[0]), {"long_name": "row"}),
                "x": ("x", self.left + np.arange(self.shape[1]), {"long_name": "column"}),
            },
        )


def write_geotiff(
    source: PathLike, target: PathLike, generation_years: float | None, start_year: float | None
) -> None:
    """For each speciation value: endemism, each future's excess at each time, and then all extinctions."""
    dataset, bands = artefacts.read(source), {}
    futures = dataset["future"].values.tolist()
    times = [_in_words(time, generation_years, start_year) for time in dataset["after"].values.tolist()]
    for speciation in dataset["speciation"].values.tolist():
        one = dataset.sel(speciation=speciation)
        setting = f", speciation {speciation!r}" if dataset.sizes["speciation"] > 1 else ""
        bands[f"endemism{setting}"] = one["endemism"].values
        for name, first in ("excess_extinctions", 1), ("extinctions", 0):
            for future in range(first, len(futures)):
                for time, when in enumerate(times):
                    bands[f"{name.replace('_', ' ')}, {futures[future]}, {when}{setting}"] = one[name].values[
                        future, time
                    ]
    corner = int(dataset["x"][0]), int(dataset["y"][0])
    write_bands(
        bands, json.loads(dataset.attrs["grid"]), corner, target, meaning=f"species in a cell, {SPREAD}"
    )


def _in_words(generations: float, generation_years: float | None, start_year: float | None) -> str:
    if not generation_years:
        return f"after {generations:.15g} generations"
    if start_year is None:
        return f"after {generations * generation_years:.12g} years"
    return f"in {start_year + generations * generation_years:.12g}"
