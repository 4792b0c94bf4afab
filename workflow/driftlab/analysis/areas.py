"""The species in parts of a site: quadrats, patches and survey plots."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage, sparse

from driftkernels.coalescence import noise
from driftkernels.coalescence.landscape import KernelMap, MatrixMap, Noise
from driftkernels.search import within
from driftlab.analysis.richness_map import check_size
from driftlab.analysis.site import Site, Statistic, Tally, Variable, axis, described, ratio
from driftlab.maps.layers import read_labels
from driftlab.maps.tables import read_table
from driftlab.runtime.errors import InputError, log
from driftlab.study import analyses


class SpeciesArea(Statistic):
    VARIABLES = {
        "richness": Variable(("side",), "mean species in a quadrat"),
        "individuals": Variable(("side",), "mean individuals in a quadrat"),
    }

    def __init__(self, site: Site, settings: analyses.SpeciesArea) -> None:
        super().__init__(site, settings)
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
        )


def _quadrats(site: Site, side: int) -> np.ndarray:
    """Each cell's quadrat, or -1 in the strips that whole quadrats leave over."""
    width, height = min(side, site.width), min(side, site.height)
    column, row = (site.x - site.left) // width, (site.y - site.top) // height
    whole = (column < site.width // width) & (row < site.height // height)
    return _numbered(row * (site.width // width) + column, whole)[1]


def _numbered(labels: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels of the counted cells, and each cell's place among them or -1."""
    places = np.full(len(labels), -1, np.int32)
    distinct, places[counted] = np.unique(labels[counted], return_inverse=True)
    return distinct, places


class Patches(Statistic):
    VARIABLES = {
        "richness": Variable(("patch",), "species in the patch"),
        "endemics": Variable(("patch",), "species that were sampled nowhere else"),
        "alpha": Variable((), "mean species in a patch"),
        "beta": Variable((), "Whittaker's beta diversity, gamma / alpha"),
        "gamma": Variable((), "species in all patches together"),
    }

    def __init__(self, site: Site, settings: analyses.Patches) -> None:
        super().__init__(site, settings)
        labels = (
            _given_labels(site, settings.labels) if settings.labels else _connected(site, settings.diagonal)
        )
        if not labels.any():
            raise InputError("analyses.patches: no sampled cell has a label other than 0; check that map")
        self.site = site
        self.labels, self.patch = _numbered(labels, labels != 0)

    def measure(self, tally: Tally) -> dict[str, Any]:
        species, patch = tally.presences(self.patch)
        inside, endemic = patch >= 0, np.bincount(species)[species] == 1
        richness = np.bincount(patch[inside], minlength=len(self.labels))
        endemics = np.bincount(patch[inside & endemic], minlength=len(self.labels))
        alpha, gamma = richness.mean(), np.count_nonzero(np.bincount(species[inside]))
        return {
            "richness": richness,
            "endemics": endemics,
            "alpha": alpha,
            "beta": gamma / alpha,
            "gamma": gamma,
        }

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        inside = self.patch >= 0
        individuals = np.bincount(self.patch[inside], self.site.individuals[inside]).astype(np.int64)
        return axis("patch", self.labels, "label of the patch").assign(
            cells=("patch", np.bincount(self.patch[inside]), described("sampled cells in the patch")),
            individuals=("patch", individuals, described("sampled individuals in the patch")),
        )


def _given_labels(site: Site, source: Any) -> np.ndarray:
    labels = read_labels(source, site.grid)
    covered = (site.x >= 0) & (site.x < labels.shape[1]) & (site.y >= 0) & (site.y < labels.shape[0])
    return np.where(covered, labels[site.y * covered, site.x * covered], 0)


def _connected(site: Site, diagonal: bool) -> np.ndarray:
    """Patches of habitat, numbered from 1 by their first cell, row by row."""
    landscape, touching = site.landscape, ndimage.generate_binary_structure(2, 1 + diagonal)
    if isinstance(landscape, Noise):
        check_size("patches", (site.height, site.width))
        habitat = noise.cut_out(landscape.field, site.left, site.top, site.width, site.height)
        return ndimage.label(habitat, touching)[0][site.y - site.top, site.x - site.left]
    if not isinstance(landscape, KernelMap | MatrixMap):
        return np.ones(len(site), np.int64)
    labels = ndimage.label(landscape.demes > 0, touching)[0]
    wraps = isinstance(landscape, KernelMap) and landscape.edges == "wrap"
    return (_joined_across_edges(labels, diagonal) if wraps else labels)[site.y, site.x]


def _joined_across_edges(labels: np.ndarray, diagonal: bool) -> np.ndarray:
    shifts = (-1, 0, 1) if diagonal else (0,)
    seams = np.hstack(
        [(side[0], np.roll(side[-1], shift)) for side in (labels, labels.T) for shift in shifts]
    )
    seams = seams[:, seams.all(axis=0)]
    links = sparse.coo_array((np.ones(seams.shape[1]), tuple(seams)), shape=(labels.max() + 1,) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][labels]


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
            log.warning(
                "%s: %d plots hold no sampled cell; the first is %s", settings.file, len(empty), empty[0]
            )

    def measure(self, tally: Tally) -> dict[str, Any]:
        shape = (len(self.site), tally.richness)
        present = sparse.csr_array((np.ones(len(tally.cell), bool), (tally.cell, tally.species)), shape=shape)
        return {"richness": np.diff((self.members @ present).indptr).astype(np.int64)}

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return xr.Dataset(
            {
                "cells": ("plot", np.diff(self.members.indptr), described("sampled cells in the plot")),
                "individuals": (
                    "plot",
                    self.members @ self.site.individuals,
                    described("sampled individuals"),
                ),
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
    centres = (np.column_stack(site.grid.to_cells(*centres.T)) - 0.5).round(9)
    return names, centres, (radii / site.grid.cell_size()).round(9)
