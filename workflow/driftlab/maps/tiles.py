"""Tiles that are read as one map."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftlab.maps import projections
from driftlab.maps.align import same_crs
from driftlab.maps.grid import SAME_PLACE, Grid
from driftlab.maps.raster import Raster, shared
from driftlab.maps.regrid import regrid
from driftlab.runtime.errors import InputError

Opener = Callable[[str], contextlib.AbstractContextManager[Raster]]
PROBES = 64  # along each side of a tile, to see where it and another both have data


class Tile(NamedTuple):
    file: str
    raster: Raster  # closed again, for there may be more tiles than a process can keep open
    row: int
    column: int


def mosaics(files: list[str], opened: Opener, name: str, ordered: bool) -> list[Raster]:
    """One map for each set of tiles whose cells line up. Where they overlap, the first with data counts.

    Unless the user has `ordered` them, files that mostly show the same ground are refused.
    """
    sets: list[list[Tile]] = []
    grids: dict[str, Grid] = {}
    for file in files:
        with opened(file) as raster:
            if raster.grid.transform is None:
                raise InputError(
                    f"{name}: {Path(file).name} is not georeferenced, so it has no place among tiles; name "
                    "one file, as in `download.zip/FILE` for one within an archive"
                )
        grids[file] = raster.grid
        for tiles in sets:
            if corner := _corner(raster.grid, tiles[0].raster.grid):
                tiles.append(Tile(file, raster, *corner))
                break
        else:
            sets.append([Tile(file, raster, 0, 0)])
    for pair in _overlapping(grids):
        if (not ordered or grids[pair[0]] == grids[pair[1]]) and _same_ground(pair, opened, name):
            first, second = (Path(each).name for each in pair)
            raise InputError(
                f"{name}: {first} and {second} cover the same cells, or most of them, so they are no tiles "
                f"of one map; name one, as in `download.zip/{second}` for a file within an archive"
            )
    return [_joined(tiles, opened) for tiles in sets]


def _overlapping(grids: dict[str, Grid]) -> Iterator[tuple[str, str]]:
    """The pairs of files in which the second's box covers over half of the first's."""
    files, crs = list(grids), next(iter(grids.values())).crs
    corners = np.array([grid.lattice(2, crs).reshape(2, -1) for grid in grids.values()])
    low, high = corners.min(axis=2), corners.max(axis=2)
    for at, file in enumerate(files):
        common = (np.minimum(high, high[at]) - np.maximum(low, low[at])).clip(0).prod(axis=1)
        others = np.flatnonzero(common > (high[at] - low[at]).prod() / 2)
        yield from ((file, files[other]) for other in others if other != at)


def _same_ground(pair: tuple[str, str], opened: Opener, name: str) -> bool:
    """Whether the second has data for most of where the first has."""
    with opened(pair[0]) as first, opened(pair[1]) as second:
        height, width = first.grid.shape
        a, b, c, d, e, f = (first.grid.affine[:2] * [width / PROBES, height / PROBES, 1]).ravel()
        probes = Grid((PROBES, PROBES), (a, b, c, d, e, f), first.grid.crs)
        ours, theirs = (regrid(each.known(), probes, "centre", name) for each in (first, second))
    return bool(np.count_nonzero(ours & theirs) > np.count_nonzero(ours) / 2)


def _corner(tile: Grid, first: Grid) -> tuple[int, int] | None:
    if not same_crs(tile, first):
        return None
    x, y = tile.lattice(2, tile.crs)
    if first.in_degrees:  # tiles may meet at 180 degrees
        x = x + projections.near_longitude(x[0, 0], first.affine[0, 2]) - x[0, 0]
    columns, rows = first.to_cells(x, y)
    row, column = round(rows[0, 0]), round(columns[0, 0])
    expected = np.meshgrid([column, column + tile.shape[1]], [row, row + tile.shape[0]])
    return (row, column) if np.abs(np.subtract((columns, rows), expected)).max() < SAME_PLACE else None


def _joined(tiles: list[Tile], opened: Opener) -> Raster:
    first = tiles[0].raster
    top, left = min(tile.row for tile in tiles), min(tile.column for tile in tiles)
    height = max(tile.row + tile.raster.grid.shape[0] for tile in tiles) - top
    width = max(tile.column + tile.raster.grid.shape[1] for tile in tiles) - left
    dtype = np.result_type(*{tile.raster.dtype for tile in tiles})

    def read(rows: slice, columns: slice) -> np.ndarray:
        shape = rows.stop - rows.start, columns.stop - columns.start
        values, missing = np.zeros(shape, dtype), np.ones(shape, bool)
        for tile in tiles:
            corner = top + rows.start - tile.row, left + columns.start - tile.column
            if windows := shared(tile.raster.grid.shape, corner, shape):
                there, here = windows
                with opened(tile.file) as raster:
                    part = raster.read(*there)
                data = np.ma.getdata(part)
                new = missing[here] & ~np.ma.getmaskarray(part) & (data == data)
                np.copyto(values[here], data, where=new)
                missing[here] &= ~new
        return np.ma.masked_array(values, missing)

    grid = first.grid.window(left, top, (height, width))
    return replace(first, grid=grid, dtype=dtype, read=read)
