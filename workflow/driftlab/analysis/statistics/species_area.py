"""The species in quadrats of growing size."""

from typing import Any

import numpy as np
import xarray as xr

from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import (
    Curve,
    Statistic,
    Variable,
    axis,
    described,
    in_hectares,
    numbered,
    ratio,
)
from driftlab.study import analyses


class SpeciesArea(Statistic):
    CURVE = Curve("area", "richness", "Sampled area (cells)", "Species", "log", "log")
    VARIABLES = {
        "richness": Variable(("side",), "mean species in a quadrat"),
        "individuals": Variable(("side",), "mean individuals in a quadrat"),
    }

    def __init__(self, site: Site, settings: analyses.SpeciesArea) -> None:
        super().__init__(site, settings)
        self.site = site
        longest = max(site.width, site.height)
        self.sides = settings.sides or [*(2**power for power in range((longest - 1).bit_length())), longest]
        self.quadrats = [_quadrats(site, side) for side in self.sides]
        self.counts = np.array([quadrat.max() + 1 for quadrat in self.quadrats])

    def measure(self, tally: Tally) -> dict[str, Any]:
        species = [np.count_nonzero(tally.presences(quadrat)[1] >= 0) for quadrat in self.quadrats]
        individuals = [tally.individuals[quadrat[tally.cell] >= 0].sum() for quadrat in self.quadrats]
        return {"richness": ratio(species, self.counts), "individuals": ratio(individuals, self.counts)}

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        cells = [np.count_nonzero(quadrat >= 0) for quadrat in self.quadrats]
        return axis("side", self.sides, "side of a quadrat", "cells").assign(
            area=("side", ratio(cells, self.counts), described("mean sampled cells in a quadrat", "cells")),
            quadrats=("side", self.counts, described("quadrats that hold a sampled cell")),
            **in_hectares(self.site, "side", self._mean_sums, "mean area of the sampled cells in a quadrat"),
        )

    def _mean_sums(self, by_cell: np.ndarray) -> np.ndarray:
        return ratio([by_cell[quadrat >= 0].sum() for quadrat in self.quadrats], self.counts)


def _quadrats(site: Site, side: int) -> np.ndarray:
    """Each cell's quadrat, or -1 in the strips that whole quadrats leave over."""
    width, height = min(side, site.width), min(side, site.height)
    column, row = (site.x - site.left) // width, (site.y - site.top) // height
    whole = (column < site.width // width) & (row < site.height // height)
    return numbered(row * (site.width // width) + column, whole)[1]
