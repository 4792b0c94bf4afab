"""How alike individuals are by their distance. Each stands at the centre of its cell."""

from typing import Any

import numpy as np
import xarray as xr

from driftkernels.search.lattice import pairs_by_squared_distance
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import Curve, Statistic, Variable, axis, distance_classes, ratio
from driftlab.runtime.errors import InputError
from driftlab.study import analyses


class Similarity(Statistic):
    CURVE = Curve("mean_distance", "similarity", "Distance (cells)", "Chance of one species", "symlog")
    VARIABLES = {
        "similarity": Variable(("distance",), "chance that two distinct individuals are one species"),
        "pairs": Variable(("distance",), "unordered pairs of individuals in the class"),
        "mean_distance": Variable(("distance",), "mean distance of those pairs", "cells"),
    }

    def __init__(self, site: Site, settings: analyses.Similarity) -> None:
        super().__init__(site, settings)
        self.site, self.ends = site, distance_classes(site, settings.distances)
        self.reach = self.ends[-1] + 1e-9  # its square must not round down
        self.roots = np.sqrt(np.arange(int(self.reach**2) + 1))
        self.classes = np.searchsorted(self.ends, self.roots)
        self.cell_sizes: np.ndarray = np.empty(0)

    def measure(self, tally: Tally) -> dict[str, Any]:
        site = self.site
        sizes = np.bincount(tally.cell, tally.individuals, len(site))
        if not np.array_equal(sizes, self.cell_sizes):  # they change only where runs are thinned
            pairs = self._pairs(site.x - site.left, site.y - site.top, sizes, np.zeros(len(site), np.int64))
            self.cell_sizes, self.pairs = sizes, self._by_class(pairs)
            self.mean_distance = ratio(self._by_class(pairs * self.roots), self.pairs)
        alike = self._by_class(self._pairs(tally.x, tally.y, tally.individuals, tally.species))
        return {
            "similarity": ratio(alike, self.pairs),
            "pairs": self.pairs,
            "mean_distance": self.mean_distance,
        }

    def _pairs(self, x: np.ndarray, y: np.ndarray, individuals: np.ndarray, group: np.ndarray) -> np.ndarray:
        try:
            pairs = pairs_by_squared_distance(x, y, individuals, group, self.reach)
        except OverflowError as error:
            raise InputError(f"analyses.similarity: {error}; give it shorter `distances`") from None
        pairs[0] = (individuals * (individuals - 1.0)).sum() / 2
        return pairs

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.classes, values, len(self.ends))[: len(self.ends)]

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis(
            "distance", self.ends, "end of the distance class, which starts beyond the one before", "cells"
        )
