"""The species in each patch of habitat."""

from typing import Any

import numpy as np
import xarray as xr

from driftkernels.coalescence import noise
from driftkernels.coalescence.landscape import KernelMap, MatrixMap, Noise
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import (
    Statistic,
    Variable,
    axis,
    check_size,
    described,
    in_hectares,
    numbered,
)
from driftlab.maps.layers import read_named_labels
from driftlab.maps.patches import patch_labels
from driftlab.runtime.errors import InputError
from driftlab.study import analyses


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
        labels, self.names = (
            _given_labels(site, settings.labels)
            if settings.labels
            else (_connected(site, settings.diagonal), {})
        )
        if not labels.any():
            raise InputError("analyses.patches: no sampled cell has a label other than 0; check that map")
        self.site = site
        self.labels, self.patch = numbered(labels, labels != 0)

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

        def sums(by_cell: np.ndarray) -> np.ndarray:
            return np.bincount(self.patch[inside], by_cell[inside])

        individuals = sums(self.site.individuals).astype(np.int64)
        names = np.array([self.names.get(label, "") for label in self.labels.tolist()], object)
        named: dict[str, Any] = (
            {"name": ("patch", names, {"long_name": "attribute of its polygons"})} if self.names else {}
        )
        return axis("patch", self.labels, "label of the patch").assign(
            cells=("patch", np.bincount(self.patch[inside]), described("sampled cells in the patch")),
            individuals=("patch", individuals, described("sampled individuals in the patch")),
            **in_hectares(self.site, "patch", sums, "area of the sampled cells in the patch"),
            **named,
        )


def _given_labels(site: Site, source: Any) -> tuple[np.ndarray, dict[int, str]]:
    """Each cell's label and, where polygons gave them, their names."""
    labels, names = read_named_labels(source, site.grid)
    covered = (site.x >= 0) & (site.x < labels.shape[1]) & (site.y >= 0) & (site.y < labels.shape[0])
    by_cell = np.where(covered, labels[site.y * covered, site.x * covered], 0)
    return by_cell, names if getattr(source, "attribute", None) else {}


def _connected(site: Site, diagonal: bool) -> np.ndarray:
    """Patches of habitat, numbered from 1 by their first cell, row by row."""
    landscape = site.landscape
    if isinstance(landscape, Noise):
        check_size("patches", (site.height, site.width))
        habitat = noise.cut_out(landscape.field, site.left, site.top, site.width, site.height)
        return patch_labels(habitat, diagonal)[site.y - site.top, site.x - site.left]
    if not isinstance(landscape, KernelMap | MatrixMap):
        return np.ones(len(site), np.int64)
    wraps = isinstance(landscape, KernelMap) and landscape.edges == "wrap"
    return patch_labels(landscape.demes > 0, diagonal, wraps)[site.y, site.x]
