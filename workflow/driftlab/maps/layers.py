"""A study's map on a grid, with all the keys of its long form applied."""

import contextlib
import math
from dataclasses import dataclass, field

import numpy as np

from driftkernels.backend import Backend
from driftlab.maps import projections
from driftlab.maps.choice import chosen_grid, read_region
from driftlab.maps.formats import local_files, name_of
from driftlab.maps.grid import Grid
from driftlab.maps.polygons import Outlines, Shapes
from driftlab.maps.raster import Raster, first_cells
from driftlab.maps.regrid import Method, regrid
from driftlab.maps.sources import (
    Combined,
    PolygonSource,
    RasterSource,
    check_size,
    covered,
    full_cover,
    noise_field,
    opened,
)
from driftlab.maps.values import NotCover, Role
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.runtime.readings import say_read
from driftlab.study.maps import GridSettings, MapFile, NoiseMap

__all__ = ["Layer", "noise_field", "read_labels", "read_layer", "read_mask", "read_named_labels"]

# Polygons have no cells to be combined in, so each of the grid's is split, up to so many in all.
MOST_SPLIT, SPLIT_CELLS = 16, 1 << 25


@dataclass(frozen=True)
class Layer:
    values: np.ndarray  # finite, with 0 for nodata; possibly the user's own array, so never written to
    grid: Grid
    name: str
    nodata: int  # cells, in the part that was read
    names: dict[int, str] = field(default_factory=dict)  # of the labels that polygons gave
    contents: str = ""  # what was read and left out, in words
    by_area: bool = False  # whether its values come from a `per_hectare`


def read_layer(
    source: MapFile | NoiseMap,
    role: Role,
    onto: Grid | None,
    backend: Backend = "cpu",
    settings: GridSettings | None = None,
    mask: MapFile | NoiseMap | None = None,
) -> Layer:
    """The map on the grid `onto`, or else on the one that `settings` ask for, or else on its own.

    What lies outside the region of `settings`, or outside `mask`, is left out.
    """
    with contextlib.ExitStack() as stack:
        whole = opened(source, role, backend, stack)
        if mask:
            whole.within.append(opened(mask, "mask", backend, stack))
        region = read_region(settings) if settings else None
        main, leaves = whole.leaves(covers=False), whole.leaves(covers=True)
        grid = onto or (chosen_grid(settings, region, main) if settings else whole.own_grid(role))
        values = values_on(grid, source, whole, role, region)
        for leaf in leaves:
            leaf.finish(grid)
    for leaf in leaves:
        if role != "habitat" or leaf not in main:  # the habitat's line also has its area and individuals
            say_read(leaf.name, leaf.contents())
    contents = main[0].contents()
    if len(main) > 1:
        contents = "; or ".join(dict.fromkeys(f"{leaf.name}: {leaf.contents()}" for leaf in main))
    nodata = sum(leaf.reading.nodata for leaf in main if isinstance(leaf, RasterSource))
    names = dict(main[0].names) if len(main) == 1 else {}
    return Layer(values, grid, whole.name, nodata, names, contents, getattr(source, "by_area", False))


def values_on(
    grid: Grid, source: MapFile | NoiseMap, whole: Combined, role: Role, region: Shapes | None
) -> np.ndarray:
    """The values of `source`, which is open as `whole`, without the checks that it has any."""
    if grid.chosen:
        check_size(grid, 16 * grid.cells, "the grid")
    for leaf in whole.leaves(covers=True):
        leaf.start(grid)
    by_area = isinstance(source, MapFile) and source.by_area
    method: Method = "centre" if role == "labels" else "sum" if role == "habitat" and not by_area else "mean"
    values = _values(whole, grid, method, role, Outlines(region, grid) if region else None)
    if not (isinstance(source, MapFile) and by_area) or source.resample == "sum":
        return values
    rasters = [leaf for leaf in whole.leaves(covers=False) if isinstance(leaf, RasterSource)]
    own = rasters[0].rasters[0].grid if rasters else grid
    measured = grid if grid.transform or own.shape != grid.shape else own
    return values * full_cover(measured, source.per_hectare or 1.0, whole.name)


def _values(whole: Combined, grid: Grid, method: Method, role: Role, region: Outlines | None) -> np.ndarray:
    """Maps are combined in their own cells, and only then coarsened: two classes in one cell must add up."""

    def on(window: Grid) -> np.ndarray:
        if region is None:
            return whole.on(window, method)
        share = region.shares(window)
        if not share.any():
            return np.zeros(window.shape, bool)
        values = whole.on(window, method)
        return values if share.min() == 1 else covered(values, share, method)

    leaves = whole.leaves(covers=True)
    follow = all(isinstance(leaf, PolygonSource) or getattr(leaf, "follows", False) for leaf in leaves)
    if not (grid.chosen and follow and role in ("habitat", "mask") and (region or len(leaves) > 1)):
        return on(grid)
    main = [leaf for leaf in whole.leaves(covers=False) if isinstance(leaf, RasterSource)]
    if rasters := [raster for leaf in main for raster in leaf.rasters]:
        finest = finest_of(rasters, grid)
        split = math.ceil(0.99 / _cells_across(finest.grid, grid))  # over 1 where the grid is finer still
        cells, tile = finest.grid, (finest.tile_rows * split, finest.tile_columns * split)
    else:
        cells, tile, split = grid, (1, 1), split_for_polygons(grid)
    fine = split_cells(cells, split, grid.crs)
    for leaf in leaves:
        if isinstance(leaf, PolygonSource):
            leaf.cells = split**2

    def read(rows: slice, columns: slice) -> np.ndarray:
        return on(
            fine.window(columns.start, rows.start, (rows.stop - rows.start, columns.stop - columns.start))
        )

    view = Raster(fine, np.dtype(float), read, tile_rows=tile[0], tile_columns=tile[1])
    return regrid(view, grid, method, whole.name, endless=True)


def finest_of(rasters: list[Raster], grid: Grid) -> Raster:
    return max(rasters, key=lambda raster: round(_cells_across(raster.grid, grid), 2))


def split_for_polygons(grid: Grid) -> int:
    return min(max(math.isqrt(SPLIT_CELLS // grid.cells), 1), MOST_SPLIT)


def split_cells(cells: Grid, split: int, crs: str | None) -> Grid:
    """With each side of a cell cut into so many. It has `crs` if it had none."""
    a, b, c, d, e, f = cells.affine[:2].ravel() / [split, split, 1, split, split, 1]
    shape = cells.shape[0] * split, cells.shape[1] * split
    return Grid(shape, (a, b, c, d, e, f), cells.crs or crs, chosen=True)


def _cells_across(source: Grid, grid: Grid) -> float:
    """About how many of the source's cells span one of the grid's."""
    middle = grid.window(grid.shape[1] // 2, grid.shape[0] // 2, (1, 1))
    x, y = middle.lattice(2, source.crs)
    x, y = source.to_cells(projections.near_longitude(x, x[0, 0]) if source.in_degrees else x, y)
    area = abs((x[0, 1] - x[0, 0]) * (y[1, 0] - y[0, 0]) - (x[1, 0] - x[0, 0]) * (y[0, 1] - y[0, 0]))
    return math.sqrt(area) if area > 0 else 1.0


def is_cover(source: MapFile, grid: Grid) -> bool | None:
    """Whether a raster's own numbers are all from 0 to 1 on the grid. Polygons give None."""
    keys = ("file", "band", "variable", "layer", "crs", "resample", "nodata", "nodata_value")
    with unsaid(), contextlib.ExitStack() as stack:
        with local_files(source.file, name := name_of(source.file, "habitat")) as paths:
            if are_polygons(source, paths, name):
                return None
        bare = MapFile(**{key: getattr(source, key) for key in keys})
        try:
            values_on(grid, bare, opened(bare, "habitat", "cpu", stack, by_area=True), "habitat", None)
        except NotCover:
            return False
    return True


def read_mask(source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu") -> np.ndarray:
    """Where a map is positive, on `grid`. With no grid it is taken as stored."""
    return read_mask_shares(source, grid, backend) > 0


def read_mask_shares(source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu") -> np.ndarray:
    """The share of each cell that lies in a mask. Polygons, and maps with other cells, cut through some."""
    layer = read_layer(source, "mask", grid, backend)
    mask = layer.values
    log.info(
        "%s: %d cells are in the mask, and %d have no data", layer.name, np.count_nonzero(mask), layer.nodata
    )
    if not mask.any():
        raise InputError(
            f"{layer.name} has no positive cell on the landscape, so the sample is empty; mark some with 1"
        )
    return mask


def read_labels(source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu") -> np.ndarray:
    """A map of whole numbers, such as fragments or regions, on `grid`. Cells with no label are 0."""
    return read_named_labels(source, grid, backend)[0]


def read_named_labels(
    source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu"
) -> tuple[np.ndarray, dict[int, str]]:
    """`read_labels`, and the name of each label: the polygons' `attribute`, or else its number."""
    check_unblended(source)
    layer = read_layer(source, "labels", grid, backend)
    labels = whole_labels(layer.values, layer.name)
    log.info(
        "%s: %d cells have a label, and %d have no data", layer.name, np.count_nonzero(labels), layer.nodata
    )
    held = np.unique(labels[labels != 0]).tolist()
    if lost := [layer.names[label] for label in sorted(layer.names.keys() - set(held))]:
        log.info("%s: %d labels hold the centre of no cell, such as %s", layer.name, len(lost), lost[0])
    return labels, {label: layer.names.get(label, str(label)) for label in held}


def check_unblended(source: MapFile | NoiseMap) -> None:
    """Refuse a way of resampling that would make new labels out of their neighbours."""
    if isinstance(source, MapFile) and source.resample in ("average", "sum", "bilinear"):
        raise InputError(
            f"{name_of(source.file, 'labels')}: `resample: {source.resample}` would blend labels; use "
            "`nearest` or `mode`"
        )


def whole_labels(values: np.ndarray, name: str) -> np.ndarray:
    """A map's values as integers, which they must be."""
    with np.errstate(invalid="ignore"):
        labels = values.astype(np.int64)
    if (broken := labels != values).any():
        raise InputError(
            f"{name} is not a whole number in {first_cells(broken, values)}; label with integers"
        )
    return labels
