"""A coarser map around the scenario's."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from driftkernels.backend import Backend
from driftlab.maps import projections
from driftlab.maps.grid import Grid
from driftlab.maps.layers import Layer, read_layer
from driftlab.maps.sources import RasterSource, opened
from driftlab.runtime.errors import InputError, log
from driftlab.study.maps import MapFile, NoiseMap

MOST_CELLS = 2**26
FURTHEST = 2**30  # cells; the plane ends at 2**31
PROBES = 9


def read_around(source: MapFile | NoiseMap, grid: Grid, backend: Backend) -> tuple[Layer, int, int, int]:
    """The map's values for each of the grid's cells, in square blocks of them; and the left, top and scale.

    Blocks are the map's own cells, if their edges follow the grid's.
    """
    with contextlib.ExitStack() as stack:
        whole = opened(source, "outside", backend, stack)
        leaves = [leaf for leaf in whole.leaves(covers=False) if isinstance(leaf, RasterSource)]
        own = [raster.grid for leaf in leaves for raster in leaf.rasters]
    if not own or any(each.transform is None for each in [grid, *own]):
        raise InputError(
            f"{whole.name} is placed around the habitat by its georeferencing, so both must be georeferenced "
            "rasters; or pad the habitat map, and mark the sampled part with `sample.mask`"
        )
    places = np.array([_in_cells(each, grid) for each in own])
    (left, top), (right, bottom) = places.min(axis=(0, 2, 3)), places.max(axis=(0, 2, 3))
    if not np.abs(places).max() < FURTHEST:
        raise InputError(f"{whole.name} reaches too far from the habitat map ({grid}); crop it")
    if right <= 0 or bottom <= 0 or left >= grid.shape[1] or top >= grid.shape[0]:
        raise InputError(
            f"{whole.name} does not lie around the habitat map. It has {own[0]}, and the scenario's grid has "
            f"{grid}. Check both files' georeferencing"
        )
    left, top, width, height = round(left), round(top), round(right) - round(left), round(bottom) - round(top)
    scale = max(1, math.floor(math.sqrt(np.ptp(places[0], axis=(1, 2)).prod() / own[0].cells) + 1e-3))
    if (least := math.ceil(math.sqrt(width * height / MOST_CELLS))) > scale:
        log.warning("%s is large, so it is averaged over blocks of %d x %d cells", whole.name, least, least)
        scale = least
    a, b, c, d, e, f = grid.window(left, top, (1, 1)).affine[:2].ravel()
    shape = -(-height // scale), -(-width // scale)
    blocks = Grid(shape, (a * scale, b * scale, c, d * scale, e * scale, f), grid.crs, chosen=True)
    layer = read_layer(source, "outside", blocks, backend)
    log.info("%s: blocks of %d x %d cells from column %d and row %d", whole.name, scale, scale, left, top)
    if isinstance(source, MapFile) and source.by_area:
        layer = replace(layer, values=layer.values / scale**2)
    return layer, left, top, scale


def _in_cells(source: Grid, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    x, y = source.lattice(PROBES, grid.crs)
    if grid.in_degrees:
        middle = x[PROBES // 2, PROBES // 2]
        x = x + projections.near_longitude(middle, grid.to_map(0, 0)[0]) - middle
    return grid.to_cells(x, y)
