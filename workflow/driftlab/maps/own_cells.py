"""The habitat map's own cells under a scenario's grid, and which of them are near others."""

import contextlib
import math

import numpy as np

from driftlab.maps import projections
from driftlab.maps.choice import extents_of, window_of
from driftlab.maps.grid import Grid
from driftlab.maps.layers import finest_of, split_cells, split_for_polygons
from driftlab.maps.polygons import Shapes
from driftlab.maps.sources import RasterSource, opened
from driftlab.runtime.errors import unsaid
from driftlab.study.maps import MapFile, NoiseMap

AS_STATED = 0.02  # cells that are this close to their stated size count as having it
HAIR = 1e-6  # relative; a distance that equals a limit is within it


def own_cells(habitat: MapFile | NoiseMap, grid: Grid, margin: float) -> Grid:
    """Those of the habitat's finest raster that lie on the grid, or within `margin` metres of it.

    Polygons have none, so for them the grid's cells are split.
    """
    if not grid.chosen:
        return grid
    import shapely

    with unsaid(), contextlib.ExitStack() as stack:
        parts = opened(habitat, "habitat", "cpu", stack).leaves(covers=False)
        rasters = [raster for part in parts if isinstance(part, RasterSource) for raster in part.rasters]
        extents = [extent for part in parts for extent in extents_of(part)]
    cells = math.ceil(margin / grid.middle_size)
    wider = grid.window(-cells, -cells, (grid.shape[0] + 2 * cells, grid.shape[1] + 2 * cells))
    if not rasters:
        return split_cells(wider, split_for_polygons(wider), grid.crs)
    own = split_cells(finest_of(rasters, grid).grid, 1, grid.crs)
    if len(extents) > 1:
        own = _over(own, extents)
    x, y = wider.lattice(2, grid.crs)
    box = Shapes(np.array([shapely.box(x.min(), y.min(), x.max(), y.max())]), np.ones(1), grid.crs, "grid")
    return window_of(own, box) or own


def _over(cells: Grid, extents: list[Grid]) -> Grid:
    """The cells, continued over all these grids."""
    x, y = np.hstack([extent.lattice(33, cells.crs).reshape(2, -1) for extent in extents])
    if cells.in_degrees:
        x = projections.near_longitude(x, cells.to_map(cells.shape[1] / 2, 0)[0])
    corners = np.round(cells.to_cells(x, y), 3)
    (left, top), (right, bottom) = np.floor(np.nanmin(corners, axis=1)), np.ceil(np.nanmax(corners, axis=1))
    return cells.window(int(left), int(top), (int(bottom - top), int(right - left)))


def spacing(grid: Grid) -> np.ndarray:
    """The width and the height of each row's cells, in metres. On a map with none, they are 1."""
    if grid.known_areas is None:
        return np.ones((2, grid.shape[0]))
    sides = np.array(grid.cell_sides())
    if grid.in_degrees:
        return sides
    stated = np.hypot(*grid.affine[:2, :2])[:, None] * projections.unit(grid.crs)
    return np.broadcast_to(stated, sides.shape) if np.abs(sides / stated - 1).max() <= AS_STATED else sides


class Disc:
    """The cells of a grid whose centres lie within a distance of another's."""

    def __init__(self, grid: Grid, radius: float) -> None:
        (widths, heights), radius = spacing(grid), radius * (1 + HAIR)
        down = np.arange(min(int(radius / heights.min()) + 1, grid.shape[0]))
        left = radius**2 - (heights[:, None] * down) ** 2
        across = np.minimum(np.sqrt(np.abs(left)) // widths[:, None], grid.shape[1] - 1)
        # For a cell in each row: how many columns the disc reaches, so many rows away. It is -1 for none.
        self.reach = np.where(left < 0, -1, across).astype(int)
        self.is_empty = not self.reach[:, 0].any() and (self.reach[:, 1:] < 0).all()

    def near(self, marked: np.ndarray) -> np.ndarray:
        """Where there is a marked cell within the disc."""
        found, spread, height = np.zeros_like(marked), marked.copy(), len(marked)
        for columns in range(self.reach.max() + 1):
            if columns:
                spread[:, columns:] |= marked[:, :-columns]
                spread[:, :-columns] |= marked[:, columns:]
            reaching = self.reach == columns
            for down in np.flatnonzero(reaching.any(axis=0)):
                runs = np.flatnonzero(np.diff(reaching[:, down], prepend=False, append=False)).reshape(-1, 2)
                for top, bottom in runs:
                    for shift in {-down, down}:
                        first, last = max(top, -shift), min(bottom, height - shift)
                        if first < last:
                            found[first:last] |= spread[first + shift : last + shift]
        return found
