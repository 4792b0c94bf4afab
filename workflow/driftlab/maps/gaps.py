"""Where a map has no data, and the habitat that an earlier map has there."""

import contextlib
from collections.abc import Sequence

import numpy as np

from driftlab.maps.choice import read_region
from driftlab.maps.grid import Grid
from driftlab.maps.layers import values_on
from driftlab.maps.sources import opened
from driftlab.runtime.errors import unsaid
from driftlab.study.maps import GridSettings, MapFile, NoiseMap

SLIVER = 1e-6  # of a cell; less is the error of adding up areas

Map = MapFile | NoiseMap


def without_data(source: Map, grid: Grid) -> np.ndarray:
    """The cells of the grid for some part of which the map has no data, or which it does not reach."""
    with unsaid(), contextlib.ExitStack() as stack:
        if not (known := opened(source, "within", "cpu", stack).known()):
            return np.zeros(grid.shape, bool)
        for leaf in known.leaves(covers=False):
            leaf.start(grid)
        return known.on(grid, "mean") < 1 - SLIVER


def habitat_in_gaps(maps: Sequence[Map], grid: Grid, settings: GridSettings | None) -> np.ndarray:
    """The individuals of the earlier maps that show through the gaps of all the later ones.

    The maps are compared in their own cells, so a coast that they share is no gap. A map's `within` and
    `without` apply in its gaps too. Each later map must have some gap, as `without_data` tells.
    """
    individuals = np.zeros(grid.shape)
    with unsaid():
        region = read_region(settings) if settings else None
        for at, source in enumerate(maps[:-1]):
            with contextlib.ExitStack() as stack:
                whole = opened(source, "habitat", "cpu", stack)
                for later in maps[at + 1 :]:
                    cover = opened(later, "habitat", "cpu", stack)
                    whole.without += filter(None, [cover.known()])
                    # An inherited cover must not multiply twice.
                    if not _same(later, source, "within"):
                        whole.within += cover.within
                    if not _same(later, source, "without"):
                        whole.without += cover.without
                individuals += values_on(grid, source, whole, "habitat", region)
    return individuals


def _same(one: Map, other: Map, key: str) -> bool:
    return repr(getattr(one, key, None)) == repr(getattr(other, key, None))
