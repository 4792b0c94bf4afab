"""How individuals of one species lie relative to each other. Each stands at the centre of its cell."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from driftkernels import threads
from driftkernels.search import nearest
from driftkernels.search.lattice import pairs_by_squared_distance
from driftlab.analysis.site import Site, Statistic, Tally, Variable, axis, ratio
from driftlab.runtime.errors import InputError
from driftlab.study import analyses

LADDER = np.array([0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128, 181, 256], float)
BATCH = 1024  # records; rare species share a search
TREE_FROM = 4096  # cells of one species, beyond which a k-d tree is faster than brute force


def _distances(site: Site, given: list[float] | None) -> np.ndarray:
    return (
        np.array(given)
        if given
        else LADDER[: np.searchsorted(LADDER, max(site.width, site.height, 2) / 2, "right")]
    )


class Similarity(Statistic):
    VARIABLES = {
        "similarity": Variable(("distance",), "chance that two distinct individuals are one species"),
        "pairs": Variable(("distance",), "unordered pairs of individuals in the class"),
        "mean_distance": Variable(("distance",), "mean distance of those pairs", "cells"),
    }

    def __init__(self, site: Site, settings: analyses.Similarity) -> None:
        super().__init__(site, settings)
        self.site, self.ends = site, _distances(site, settings.distances)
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


class NearestConspecific(Statistic):
    VARIABLES = {
        "share": Variable(
            ("within",), "share of individuals, singletons aside, with a conspecific this near"
        ),
        "mean_nearest": Variable((), "their mean distance to the nearest conspecific", "cells"),
    }

    def __init__(self, site: Site, settings: analyses.NearestConspecific) -> None:
        super().__init__(site, settings)
        self.ends = _distances(site, settings.distances)

    def measure(self, tally: Tally) -> dict[str, Any]:
        counted = tally.abundances[tally.species] > 1
        apart, weights = _nearest_conspecific(tally)[counted], tally.individuals[counted]
        by_class = np.bincount(np.searchsorted(self.ends, apart), weights, len(self.ends) + 1)[:-1]
        total = weights.sum()
        return {
            "share": ratio(by_class.cumsum(), total),
            "mean_nearest": ratio((apart * weights).sum(), total),
        }

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis("within", self.ends, "distance", "cells")


def _nearest_conspecific(tally: Tally) -> np.ndarray:
    """For each record. It is 0 where the cell holds another of the species, and for singletons."""
    # On a third axis, species lie farther apart than any two cells.
    points = np.column_stack([tally.x, tally.y, tally.species * (tally.x.max() + tally.y.max() + 1.0)])
    alone = (tally.individuals == 1) & (tally.abundances[tally.species] > 1)
    apart = np.zeros(len(points))

    def search(batch: slice) -> None:
        items, asking = points[batch], alone[batch]
        if not asking.any():
            return
        if len(items) >= TREE_FROM:
            found = KDTree(items, balanced_tree=False).query(items[asking], 2)[0]
        else:
            with threads.limit(1):
                found = nearest(items, items[asking], 2, backend="cpu").distances.reshape(-1, 2)
        apart[batch][asking] = found[:, 1]  # the nearest of all is the record itself

    cuts = tally.starts[np.diff(tally.starts // BATCH, prepend=-1) > 0]
    threads.each(search, map(slice, cuts, [*cuts[1:], len(points)]))
    return apart
