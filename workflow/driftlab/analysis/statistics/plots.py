"""The species in circular survey plots."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftkernels.search import within
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import Statistic, Variable, described, in_hectares
from driftlab.maps.tables import read_table
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.study import analyses


class Plots(Statistic):
    VARIABLES = {"richness": Variable(("plot",), "species in the plot")}

    def __init__(self, site: Site, settings: analyses.Plots) -> None:
        super().__init__(site, settings)
        self.site = site
        self.names, centres, radii = _read_plots(site, settings)
        found = within(np.column_stack([site.x, site.y]), centres, radii, backend="cpu")
        self.members = sparse.csr_array(
            (np.ones(len(found.indices), bool), found.indices, found.offsets), shape=(len(radii), len(site))
        )
        empty = self.names[np.diff(found.offsets) == 0]
        if len(empty) == len(radii):
            raise InputError(
                f"{settings.file}: no plot holds the centre of a sampled cell. The first is at column "
                f"{centres[0, 0]:.6g}, row {centres[0, 1]:.6g}, with a radius of {radii[0]:.3g} cells; check "
                f"the centres, the radii and `units: {settings.units}`"
            )
        if len(empty):
            say_read(settings.file, f"left out: {len(empty):,} plots with no sampled cell, as {empty[0]}")

    def measure(self, tally: Tally) -> dict[str, Any]:
        shape = (len(self.site), tally.richness)
        present = sparse.csr_array((np.ones(len(tally.cell), bool), (tally.cell, tally.species)), shape=shape)
        richness = np.diff((self.members @ present).indptr).astype(np.int64)
        # A sampled cell holds a species, so 0 means that nothing is known of the plot.
        return {"richness": richness if richness.all() else np.where(richness, richness, np.nan)}

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return xr.Dataset(
            {
                "cells": ("plot", np.diff(self.members.indptr), described("sampled cells in the plot")),
                "individuals": (
                    "plot",
                    self.members @ self.site.individuals,
                    described("sampled individuals"),
                ),
                **in_hectares(self.site, "plot", self.members.dot, "area of the sampled cells in the plot"),
            },
            coords={"plot": self.names},
        )


def _read_plots(site: Site, settings: analyses.Plots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Names, and centres and radii in cells."""
    table = read_table(settings.file, {"x": float, "y": float, "radius": float}, {"name": str})
    if "name" not in table:
        table["name"] = [str(number + 1) for number in range(len(table))]
    for column, wrong, remedy in (
        ("radius", table["radius"] < 0, "is negative; use 0 or more"),
        ("name", table["name"].duplicated(), "is a duplicate; give each plot its own name"),
        *((name, table[name].abs() > 1e15, "is beyond 1e15; check it") for name in ("x", "y", "radius")),
    ):
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(
                f"{settings.file}, line {line}, column `{column}`: {table[column][line]} {remedy}"
            )
    names, centres, radii = (
        table["name"].to_numpy(object),
        table[["x", "y"]].to_numpy(),
        table["radius"].to_numpy(),
    )
    if settings.units == "cells":
        return names, centres, radii
    if not site.grid or not site.grid.transform:
        raise InputError(f"{settings.file}: `units: map` needs a georeferenced map; give the plots in cells")
    # Rounding keeps a cell that is exactly a radius away from falling out through the transform's noise.
    centres = (np.column_stack(site.grid.place(*centres.T)) - 0.5).round(9)
    if np.isnan(centres).any():
        line = table.index[np.isnan(centres).any(axis=1)][0]
        raise InputError(
            f"{settings.file}, line {line}: this is no place in the habitat map's CRS; check x and y"
        )
    return names, centres, (radii / site.grid.cell_size()).round(9)
