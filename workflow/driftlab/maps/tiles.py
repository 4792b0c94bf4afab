"""Tiles that are read as one map."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftlab.maps import projections
from driftlab.maps.align import same_crs
from driftlab.maps.grid import SAME_PLACE, Grid
from driftlab.maps.raster import Raster, shared
from driftlab.runtime.errors import InputError

Opener = Callable[[str], contextlib.AbstractContextManager[Raster]]


class Tile(NamedTuple):
    file: str
    raster: Raster  # closed again, for there may be more tiles than a process can keep open
    row: int
    column: int


def mosaics(files: list[str], opened: Opener, name: str) -> list[Raster]:
    """One map for each set of tiles whose cells line up. Where they overlap, the first with data counts."""
    sets: list[list[Tile]] = []
    places: dict[Grid, str] = {}
    for file in files:
        with opened(file) as raster:
            if raster.grid.transform is None:
                raise InputError(
                    f"{name}: the tile {file} is not georeferenced, so it has no place among them"
                )
        if (twin := places.setdefault(raster.grid, file)) != file:
            names = " and ".join(Path(each).name for each in (twin, file))
            raise InputError(
                f"{name}: {names} cover the same cells, so they are no tiles of one map; name one"
            )
        for tiles in sets:
            if corner := _corner(raster.grid, tiles[0].raster.grid):
                tiles.append(Tile(file, raster, *corner))
                break
        else:
            sets.append([Tile(file, raster, 0, 0)])
    return [_joined(tiles, opened) for tiles in sets]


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
    return Raster(grid, dtype, read, first.tile_rows, None, first.tile_columns, first.unpack, first.coded)
