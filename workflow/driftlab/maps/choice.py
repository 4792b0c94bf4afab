"""The grid that a scenario's `grid` asks for."""

import math

import numpy as np

from driftlab.maps import features, polygons, projections
from driftlab.maps.formats import local_files, name_of
from driftlab.maps.grid import TRUE, Grid
from driftlab.maps.polygons import Shapes
from driftlab.maps.sources import PolygonSource, RasterSource, Source
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError, about, log
from driftlab.runtime.readings import say_read
from driftlab.study.maps import GridSettings

FARTHEST = 6e6  # metres from the middle; there an equal-area projection stretches cells by 1.3 to 1
SLIVER = 1e-3  # of a cell; what reaches over an edge by less adds no row or column


def read_region(settings: GridSettings) -> Shapes | None:
    """`region` and its buffer."""
    if settings.region is None:
        return None
    import shapely

    if isinstance(settings.region, list):
        west, south, east, north = settings.region
        box = shapely.box(west, south, east + 360 * (east < west), north)
        region = Shapes(np.array([box]), np.ones(1), projections.WGS84, f"grid.region {settings.region}")
    else:
        name = name_of(settings.region.file, "grid.region")
        with local_files(settings.region.file, name) as paths:
            if not are_polygons(settings.region, paths, name):
                raise InputError(
                    f"{name} is no shapefile, GeoPackage or GeoJSON; a raster goes in the habitat's `within`"
                )
            region = features.read(settings.region, paths, name)
        say_read(name, region.contents)
    return widened(region, settings.buffer) if settings.buffer else region


def widened(region: Shapes, metres: float) -> Shapes:
    """As one shape, in a CRS that is true there."""
    import shapely

    if projections.on_earth(region.crs):
        region = region.projected(_local(_outline(region), region.crs))
    wider = shapely.buffer(
        shapely.union_all(region.geometries), metres / projections.unit(region.crs), quad_segs=32
    )
    return region.with_geometries(np.array([wider]), np.ones(1))


def chosen_grid(settings: GridSettings, region: Shapes | None, habitat: list[Source]) -> Grid:
    """Square cells, north up, over as much of the habitat's maps as the region takes in."""
    maps = [extents_of(source) for source in habitat]
    extents = [extent for each in maps for extent in each]
    first, name = extents[0], habitat[0].name
    if region:
        polygons.check_crs(region, first.crs)
        extents = [window for extent in extents if (window := window_of(extent, region))]
        if not extents:
            raise InputError(
                f"{region.name} does not overlap {name}. It has {region}, and the map has {first}. Check the "
                "region's order (west, south, east, north) and the georeferencing"
            )
    rasters = [
        each[0] for source, each in zip(habitat, maps, strict=True) if isinstance(source, RasterSource)
    ]
    if not settings.cell_size and not rasters:
        raise InputError(f"{name} holds polygons, which have no cells; add `grid: {{cell_size: METRES}}`")
    crs = _crs(settings, extents, name)
    points = np.hstack([extent.lattice(65, crs).reshape(2, -1) for extent in extents])
    if np.isnan(points).any():
        raise InputError(f"{name} reaches beyond the range of the grid's CRS; choose a `grid.region`")
    low, high = points.min(axis=1), points.max(axis=1)
    metres = settings.cell_size or _cell_size(rasters[0], region)
    side = metres / projections.unit(crs)
    if region:
        bounds = region.near(_frame(low, high, crs)).projected(crs).bounds
        # The region's edge cuts the map's cells, and what is left of each is spread over all of it.
        spill = 0 if all(_splits_into(raster, side, crs) for raster in rasters) else 1.5 * side
        low, high = np.maximum(low, bounds[:2] - spill), np.minimum(high, bounds[2:] + spill)
    # Cells start at the map's own corner, so that those of its own size or a multiple coincide with its.
    corner = first.affine[:2, 2] if rasters and crs == first.crs and first is rasters[0] else np.zeros(2)
    west, south = np.floor((low - corner) / side + SLIVER)
    east, north = np.maximum(np.ceil((high - corner) / side - SLIVER), (west + 1, south + 1))
    transform = (side, 0.0, float(corner[0] + west * side), 0.0, -side, float(corner[1] + north * side))
    grid = Grid(
        (int(north - south), int(east - west)), transform, crs, True, None if crs == first.crs else first.crs
    )
    if settings.crs and not _frame(low, high, crs).is_true:
        log.warning(
            "grid.crs: %s is not true to %.0f%% here, so cells are not squares of %g m on the ground; leave "
            "it out for a projection that is",
            settings.crs,
            100 * TRUE,
            metres,
        )
    return grid


def _splits_into(raster: Grid, side: float, crs: str | None) -> bool:
    ratios = raster.affine[:2, :2] / side
    return raster.crs == crs and np.allclose(ratios, np.round(ratios))


def extents_of(source: Source) -> list[Grid]:
    if isinstance(source, PolygonSource):
        if not source.shapes.crs or not len(source.shapes.values):
            problem = (
                "no polygon with a value above 0"
                if source.shapes.crs
                else "no CRS; write `{file: ..., crs: EPSG:CODE}`, or put its .prj file beside it"
            )
            raise InputError(f"{source.name} has {problem}")
        (x, y), crs = _outline(source.shapes), source.shapes.crs
        return [_frame(np.array([x.min(), y.min()]), np.array([x.max(), y.max()]), crs)]
    if not isinstance(source, RasterSource) or source.rasters[0].grid.transform is None:
        raise InputError(f"{source.name} is not georeferenced, so `grid` cannot place it; remove `grid`")
    for raster in source.rasters:
        raster.grid.check_measurable(source.name)
    return [raster.grid for raster in source.rasters]


def _outline(shapes: Shapes) -> np.ndarray:
    """The x and y of their corners, with longitudes in one stretch even where they cross 180."""
    import shapely

    x, y = shapely.get_coordinates(shapes.geometries).T
    if projections.in_degrees(shapes.crs) and np.ptp(x % 360) < np.ptp(x) - 1 and 0 < np.ptp(x % 360) < 180:
        x = x % 360
    return np.array([x, y])


def _frame(low: np.ndarray, high: np.ndarray, crs: str | None) -> Grid:
    """Any grid from one corner to the other."""
    width, height = (high - low) / 1024
    return Grid((1024, 1024), (width, 0.0, low[0], 0.0, -height, high[1]), crs)


def window_of(extent: Grid, region: Shapes, sliver: float = SLIVER) -> Grid | None:
    """The cells of a map that the region's box reaches into by more than `sliver`."""
    near = region.near(extent).projected(extent.crs)
    if not len(near.values):
        return None
    x, y = _outline(near)
    height, width = extent.shape
    around = extent.in_degrees and abs(extent.affine[0, 0]) * width > 359.9
    if extent.in_degrees:
        x = x + projections.near_longitude(x.mean(), extent.to_map(width / 2, height / 2)[0]) - x.mean()
    columns, rows = extent.to_cells(x, y)
    left, right = math.floor(columns.min() + sliver), math.ceil(columns.max() - sliver)
    if not around:
        left, right = max(left, 0), min(right, width)
    top, bottom = max(math.floor(rows.min() + sliver), 0), min(math.ceil(rows.max() - sliver), height)
    return extent.window(left, top, (bottom - top, right - left)) if left < right and top < bottom else None


def _crs(settings: GridSettings, extents: list[Grid], name: str) -> str | None:
    own = extents[0].crs
    if settings.crs:
        with about("grid.crs"):
            crs = projections.as_wkt(settings.crs)
        if not projections.horizontal(crs).is_projected:
            raise InputError(
                f"grid.crs: {settings.crs} is no projection, so its cells cannot be square; leave it out"
            )
        if not projections.on_earth(own):
            raise InputError(f"{name} has no CRS, so it cannot be projected to `grid.crs`; give it one")
        return crs
    points = np.hstack([extent.lattice(33, own).reshape(2, -1) for extent in extents])
    if (
        not projections.on_earth(own)
        or _frame(np.nanmin(points, axis=1), np.nanmax(points, axis=1), own).is_true
    ):
        return own
    crs = _local(points, own)
    if not np.hypot(*projections.project(points[0], points[1], own, crs)).max() <= FARTHEST:
        raise InputError(
            f"{name} spans too much of the Earth for square cells; choose a `grid.region` that is at most "
            f"{2 * FARTHEST / 1000:,.0f} km across"
        )
    return crs


def _local(points: np.ndarray, crs: str | None) -> str:
    if projections.in_degrees(crs):
        points = np.array([projections.near_longitude(points[0], points[0, 0]), points[1]])
    x, y = (np.nanmin(points, axis=1) + np.nanmax(points, axis=1)) / 2
    return projections.equal_area(*np.nan_to_num(projections.project(x, y, crs, projections.WGS84)))


def _cell_size(raster: Grid, region: Shapes | None) -> float:
    """The size of the map's cells where it is used."""
    return ((region and window_of(raster, region)) or raster).middle_size
