"""Zones in which to count species. They may nest and overlap, and each has at least one cell."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from driftlab.maps import projections
from driftlab.maps.choice import window_of
from driftlab.maps.grid import Grid
from driftlab.maps.layers import check_unblended, whole_labels
from driftlab.maps.polygons import Outlines, check_placeable
from driftlab.maps.raster import missing_in
from driftlab.maps.sources import Combined, PolygonSource, RasterSource, Source, opened
from driftlab.runtime.readings import say_read
from driftlab.study.maps import MapFile, NoiseMap
from driftlab.study.names import counted

Zones = dict[str, np.ndarray]  # each one's name, and the numbers of its cells, counted row by row


def read_zones(source: MapFile | NoiseMap, grid: Grid | None) -> tuple[Zones, Grid]:
    """The zones on `grid`, or else on the map's own cells, and that grid.

    A zone has the cells whose centres it holds. If there are none, it has the one that it covers most.
    """
    check_unblended(source)
    with contextlib.ExitStack() as stack:
        whole = opened(source, "labels", "cpu", stack)
        grid = grid or whole.own_grid("labels")
        leaves = whole.leaves(covers=True)
        for leaf in leaves:
            leaf.start(grid)
        zones = _zones(whole, grid)
        for leaf in leaves:
            leaf.finish(grid)
    return zones, grid


def split_into_parts(zones: Sequence[np.ndarray], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Split the grid into parts, each with the cells that belong to the same zones.

    Returns each cell's part, or -1 outside all zones; and a table of 0 and 1, by part and zone.
    """
    place = np.zeros(shape[0] * shape[1], np.int32)
    members: list[tuple[int, ...]] = [()]
    for zone, cells in enumerate(zones):
        earlier = place[cells]
        split = np.flatnonzero(np.bincount(earlier))
        place[cells] = len(members) + np.searchsorted(split, earlier)
        members += [(*members[part], zone) for part in split]
    used = 1 + np.flatnonzero(np.bincount(place)[1:])
    numbers = np.full(len(members), -1, np.int32)
    numbers[used] = np.arange(len(used))
    member = np.zeros((len(used), len(zones)), np.int8)
    for row, part in zip(member, used, strict=True):
        row[list(members[part])] = 1
    return numbers[place].reshape(shape), member


def _zones(source: Source, grid: Grid) -> Zones:
    if isinstance(source, Combined):
        return _combined(source, grid)
    held, small = (
        _of_polygons(source, grid) if isinstance(source, PolygonSource) else _of_raster(source, grid)
    )
    names = source.names
    notes = [f"{counted(len(held) + len(small), 'zone')} from {source.contents()}"]
    if small:
        notes.append(f"{len(small):,} hold no cell's centre, and have the cell that they cover most")
    if outside := len(names.keys() - held.keys() - small.keys()):
        notes.append(f"{outside:,} lie off the grid, and are left out")
    say_read(source.name, "; ".join(notes))
    return {names.get(label, str(label)): cells for label, cells in sorted((held | small).items())}


def _combined(whole: Combined, grid: Grid) -> Zones:
    zones: Zones = {}
    for part in whole.parts:
        for name, cells in _zones(part, grid).items():
            zones[name] = np.union1d(zones[name], cells) if name in zones else cells
    if not (whole.within or whole.without):
        return zones
    kept = whole.limited(np.ones(grid.shape, bool), grid, "centre").ravel()
    return {name: cells[kept[cells]] for name, cells in zones.items() if kept[cells].any()}


def _of_polygons(source: PolygonSource, grid: Grid) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The cells of the zones that hold a centre, and those of the others."""
    check_placeable(source.shapes, grid)
    shapes, held, small = source.shapes.near(grid), {}, {}
    for label in np.unique(shapes.values):
        own = shapes.geometries[shapes.values == label]
        zone = replace(shapes, geometries=own, values=np.ones(len(own), np.int64))
        if not (window := window_of(grid, zone, sliver=0)):
            continue
        outlines = Outlines(zone, window)
        rows, columns = np.nonzero(outlines.labels(window))
        if len(rows):
            held[int(label)] = _numbers(rows, columns, window, grid)
        elif (shares := outlines.shares(window)).any() or window.cells == 1:
            rows, columns = np.divmod([shares.argmax()], window.shape[1])
            small[int(label)] = _numbers(rows, columns, window, grid)
    return held, small


def _numbers(rows: np.ndarray, columns: np.ndarray, window: Grid, grid: Grid) -> np.ndarray:
    """The grid's numbers for cells of a window, which may reach around a map of the world."""
    left, top = np.round(grid.to_cells(*window.to_map(0, 0))).astype(int)
    return np.ravel_multi_index((rows + top, columns + left), grid.shape, mode="wrap")


def _of_raster(source: Source, grid: Grid) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The cells of the labels that lie under a centre, and those of the others."""
    labels = whole_labels(source.on(grid, "centre"), source.name).ravel()
    codes = np.unique(labels)
    places = ndimage.value_indices(np.searchsorted(codes, labels))
    held = {int(codes[at]): cells for at, (cells,) in places.items() if codes[at]}
    if not isinstance(source, RasterSource) or source.reading.picks:
        return held, {}
    missed = np.hstack([np.empty((2, 0), np.int64), *_missed(source, np.append(codes, 0), grid)])
    pairs, counts = np.unique(missed, axis=1, return_counts=True)
    # In rising order of cover, so that each label ends with its best cell.
    return held, {label: np.array([cell]) for label, cell in pairs.T[np.argsort(counts)].tolist()}


def _missed(source: RasterSource, found: np.ndarray, grid: Grid) -> Iterator[np.ndarray]:
    """For each of the raster's cells whose label is not among those found: the label, and the grid's cell."""
    for raster, (down, across) in source.windows:
        if raster.grid == grid or None in (raster.grid.transform, grid.transform):
            continue
        window = raster.read(down, across)
        labels = np.ma.getdata(window)
        rows, columns = np.nonzero(~np.isin(labels, found) & ~missing_in(window))
        centres = raster.grid.to_map(across.start + columns + 0.5, down.start + rows + 0.5)
        x, y = replace(grid, source_crs=None).place(*projections.project(*centres, raster.grid.crs, grid.crs))
        on_grid = (x >= 0) & (x < grid.shape[1]) & (y >= 0) & (y < grid.shape[0])
        cells = y[on_grid].astype(np.int64) * grid.shape[1] + x[on_grid].astype(np.int64)
        yield np.array([labels[rows, columns][on_grid].astype(np.int64), cells])
