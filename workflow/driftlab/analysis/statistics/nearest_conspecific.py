"""How far individuals are from their own species. Each stands at the centre of its cell."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from driftkernels import threads
from driftkernels.search import nearest
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import Curve, Statistic, Variable, axis, distance_classes, ratio
from driftlab.study import analyses

BATCH = 1024  # records; rare species share a search
TREE_FROM = 4096  # cells of one species, beyond which a k-d tree is faster than brute force


class NearestConspecific(Statistic):
    CURVE = Curve("within", "share", "Distance (cells)", "Share with a conspecific", "symlog")
    VARIABLES = {
        "share": Variable(
            ("within",), "share of individuals, singletons aside, with a conspecific this near"
        ),
        "mean_nearest": Variable((), "their mean distance to the nearest conspecific", "cells"),
    }

    def __init__(self, site: Site, settings: analyses.NearestConspecific) -> None:
        super().__init__(site, settings)
        self.ends = distance_classes(site, settings.distances)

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
