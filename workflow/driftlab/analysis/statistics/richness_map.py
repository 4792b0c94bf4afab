"""The number of species near each sampled cell."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from driftkernels.search.lattice import groups_within
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import Statistic, Variable, check_size, described
from driftlab.study import analyses

NEIGHBOURS = 100  # individuals within the default radius
LARGEST_DEFAULT_RADIUS = 32


class RichnessMap(Statistic):
    """It keeps sums over the replicates, since a map for each would outgrow the communities."""

    VARIABLES = {
        "richness": Variable(("y", "x"), "species within the radius: mean over replicates"),
        "richness_sd": Variable(("y", "x"), "species within the radius: standard deviation over replicates"),
    }

    def __init__(self, site: Site, settings: analyses.RichnessMap) -> None:
        self.site = site
        self.left, self.top = (0, 0) if site.grid else (site.left, site.top)
        self.shape = site.grid.shape if site.grid else (site.height, site.width)
        check_size("richness_map", self.shape)
        self.radius = _default_radius(site) if settings.radius is None else settings.radius
        self.sums: dict[float, np.ndarray] = {}  # of the powers 0, 1 and 2, by sampled cell

    def add(self, tally: Tally, speciation: float) -> None:
        site = self.site
        counts = groups_within(tally.x, tally.y, tally.species, (site.height, site.width), self.radius)
        counts = counts[site.y - site.top, site.x - site.left].astype(np.float64)
        self.sums[speciation] = self.sums.get(speciation, 0) + np.stack(
            [np.ones_like(counts), counts, counts**2]
        )

    def dataset(self, speciation: Sequence[float]) -> xr.Dataset:
        runs, total, squares = np.stack([self.sums[value] for value in speciation], axis=1)
        with np.errstate(invalid="ignore"):  # one replicate has no spread
            values = total / runs, np.sqrt((squares - total**2 / runs).clip(0) / (runs - 1))
        dataset = xr.Dataset(
            {"radius": ((), float(self.radius), described("radius of the neighbourhood", "cells"))},
            coords={
                "speciation": list(speciation),
                "y": ("y", self.top + np.arange(self.shape[0]), {"long_name": "row"}),
                "x": ("x", self.left + np.arange(self.shape[1]), {"long_name": "column"}),
            },
        )
        for (name, (dims, meaning, _)), by_cell in zip(self.VARIABLES.items(), values, strict=True):
            image = np.full((len(speciation), *self.shape), np.nan, np.float32)
            image[:, self.site.y - self.top, self.site.x - self.left] = by_cell
            dataset[name] = ("speciation", *dims), image, described(meaning)
        return dataset


def _default_radius(site: Site) -> int:
    if site.individuals.mean() >= NEIGHBOURS:
        return 0
    density = site.individuals.sum() / (site.width * site.height)
    return min(math.ceil(math.sqrt(NEIGHBOURS / density / math.pi)), LARGEST_DEFAULT_RADIUS)
