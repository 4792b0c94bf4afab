"""Whether a scenario's region cuts through habitat."""

import contextlib

import numpy as np

from driftlab.maps.choice import chosen_grid, read_region, widened
from driftlab.maps.grid import Grid
from driftlab.maps.layers import values_on
from driftlab.maps.sources import opened
from driftlab.runtime.errors import unsaid
from driftlab.study.maps import GridSettings, MapFile, NoiseMap

CELLS_ACROSS = 256  # of the grid on which the habitat around the region is added up
HAIR = 0.01  # of a cell of the map; a region that follows its edge may miss it by this much


def habitat_beyond(source: MapFile | NoiseMap, settings: GridSettings, grid: Grid, metres: float) -> float:
    """The map's individuals that lie outside the region, and within so many metres of it."""
    import shapely

    with unsaid(), contextlib.ExitStack() as stack:
        region = read_region(settings)
        assert region
        whole = opened(source, "habitat", "cpu", stack)
        main = whole.leaves(covers=False)
        inner, outer = widened(region, HAIR * grid.middle_size), widened(region, metres)
        shape = shapely.difference(shapely.union_all(outer.geometries), shapely.union_all(inner.geometries))
        ring = outer.with_geometries(np.array([shape]), np.ones(1))
        size = grid.middle_size * max(1, max(grid.shape) // CELLS_ACROSS)
        coarse = chosen_grid(settings.model_copy(update={"cell_size": size}), outer, main)
        return float(values_on(coarse, source, whole, "habitat", ring).sum())
