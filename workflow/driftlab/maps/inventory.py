"""What a raster holds: its size, its CRS, and the area of each class."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from driftlab.maps import polygons, projections
from driftlab.maps.choice import read_region, window_of
from driftlab.maps.formats import local_files, open_rasters
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, row_blocks
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.maps.values import Reading
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError
from driftlab.study.maps import GridSettings, MapFile

MOST_READ = 2**24  # cells; of a larger map, an even sample is taken
MOST_CLASSES, BINS = 60, 10  # a map with more values is shown in bins


@dataclass(frozen=True)
class Inventory:
    name: str
    whole: Grid  # the file's
    grid: Grid  # that of the sample, whose cells are `stride` times as wide
    stride: int
    values: np.ndarray
    known: np.ndarray  # the cells that have data and lie in the region
    hectares: np.ndarray | None  # of each cell. None where the map has no metres.
    raster: Raster  # closed, but it still says how its values are packed

    @property
    def cell_size(self) -> float:
        """Of the file's own cells, in metres."""
        return self.grid.middle_size / self.stride

    @functools.cached_property
    def codes(self) -> np.ndarray:
        return np.unique(self.values[self.known])

    @property
    def has_classes(self) -> bool:
        return len(self.codes) <= (BINS if (self.codes % 1).any() else MOST_CLASSES)

    def picked(self, choice: dict[str, Any]) -> np.ndarray:
        """The cells that a map's `classes` or `between` choose."""
        source = MapFile.model_validate({"file": self.name, **choice})
        reading = Reading(source, "habitat", self.name, replace(self.raster, tag=None))
        return reading.values(np.ma.masked_array(self.values, ~self.known))

    def inside(self, shapes: polygons.Shapes) -> np.ndarray:
        return _inside(shapes, self.grid)

    def area(self, cells: np.ndarray) -> float:
        assert self.hectares is not None
        return float(self.hectares.sum(where=cells))

    def as_map(self, cells: np.ndarray) -> xr.DataArray:
        return self.grid.attach(xr.Dataset({"cover": (("y", "x"), cells.view(np.uint8))}))["cover"]

    def extent(self) -> str:
        rows, columns = self.whole.shape
        system = "no CRS" if self.whole.transform else "not georeferenced"
        if self.whole.crs:
            crs = projections.horizontal(self.whole.crs)
            code, projection = crs.to_authority(), crs.coordinate_operation
            system = (
                f"{crs.name} ({':'.join(code) if code else getattr(projection, 'method_name', 'no code')})"
            )
        size = "" if self.hectares is None else f" of {float(f'{self.cell_size:.4g}'):,g} m on the ground"
        return f"{rows:,} rows x {columns:,} columns{size}; {system}"

    def table(self) -> list[str]:
        values, edges = self.values[self.known], self.codes
        names = list(map(text_of, edges))
        if not self.has_classes:
            low, high = float(edges[0]), float(edges[-1])
            edges = np.linspace(low, high, BINS, endpoint=False)
            ends = [*(f"under {edge:.4g}" for edge in edges[1:]), text_of(self.codes[-1])]
            names = [f"{edge:.4g} to {end}" for edge, end in zip(edges, ends, strict=True)]
        rows = np.searchsorted(edges, values, "right") - 1
        cells = np.bincount(rows, minlength=len(edges)) * self.stride**2
        columns = {"class" if self.has_classes else "values": names, "cells": [f"{each:,}" for each in cells]}
        shares = cells
        if self.hectares is not None:
            shares = np.bincount(rows, self.hectares[self.known], len(edges))
            columns["hectares"] = [f"{each:,.0f}" if each >= 100 else f"{each:.3g}" for each in shares]
        columns["share"] = [f"{each:.1%}" for each in shares / shares.sum()]
        padded = [
            [text.rjust(max(map(len, [head, *texts]))) for text in [head, *texts]]
            for head, texts in columns.items()
        ]
        lines = ["  " + "  ".join(row) for row in zip(*padded, strict=True)]
        if unknown := self.known.size - len(values):
            lines.append(f"{unknown / self.known.size:.1%} of the cells have no data, or are left out.")
        if self.stride > 1:
            lines.append(
                f"Counted in one of every {self.stride} rows and columns: a rare class may be missing."
            )
        return lines


def text_of(code: Any) -> str:
    """With the digits that its own type needs, so that it can be given back as a class."""
    return str(code + 0).removesuffix(".0")


def inventory(source: MapFile, settings: GridSettings, name: str) -> Inventory:
    """Of the part of the map that lies in the `region`."""
    with local_files(source.file, name) as paths:
        if are_polygons(source, paths, name):
            raise InputError(f"{name} holds polygons; give a raster, such as a GeoTIFF of land cover")
        with open_rasters(source, paths, name) as (raster, *others):
            if others:
                raise InputError(
                    f"{name} has tiles whose cells do not line up; start from one, and list the others in "
                    "the study"
                )
            region = read_region(settings)
            rows, columns = _window(raster.grid, region, name)
            stride = math.ceil(math.sqrt(len(rows) * len(columns) / MOST_READ))
            sample = _sample(raster, rows, columns, stride)
    values = np.ma.getdata(sample)
    values = values.view(np.uint8) if values.dtype == bool else values
    known = ~np.ma.getmaskarray(sample) & np.isfinite(values)
    grid = raster.grid.window(columns.start, rows.start, values.shape)
    if grid.transform:
        a, b, c, d, e, f = grid.transform
        grid = replace(grid, transform=(a * stride, b * stride, c, d * stride, e * stride, f))
    if region:
        known &= _inside(region, grid)
    if not known.any():
        raise InputError(f"{name} has no cell with data{' in the region' * bool(region)}")
    areas = grid.known_areas
    hectares = None if areas is None else np.broadcast_to(areas / SQUARE_METRES_PER_HECTARE, grid.shape)
    return Inventory(name, raster.grid, grid, stride, values, known, hectares, raster)


def _inside(shapes: polygons.Shapes, grid: Grid) -> np.ndarray:
    polygons.check_crs(shapes, grid.crs)
    return polygons.Outlines(shapes, grid).shares(grid) >= 0.5


def _window(grid: Grid, region: polygons.Shapes | None, name: str) -> tuple[range, range]:
    height, width = grid.shape
    if not region:
        return range(height), range(width)
    grid.check_measurable(name)
    polygons.check_crs(region, grid.crs)
    if not (window := window_of(grid, region)):
        raise InputError(f"{region.name} does not overlap {name}. It has {region}, and the map has {grid}")
    left, top = (round(float(each)) for each in grid.to_cells(*window.to_map(0, 0)))
    right = left + window.shape[1]
    # A region may lie across the seam of a map of the world.
    return range(top, top + window.shape[0]), range(left, right) if left >= 0 and right <= width else range(
        width
    )


def _sample(raster: Raster, rows: range, columns: range, stride: int) -> np.ndarray:
    """Every so many rows and columns, read in blocks of the file's own tiles."""
    parts = []
    for block in row_blocks((rows.stop, len(columns)), raster.tile_rows):
        if wanted := [row for row in range(block.start, block.stop) if row in rows[::stride]]:
            values = raster.read(slice(wanted[0], wanted[-1] + 1), slice(columns.start, columns.stop))
            parts.append(values[::stride, ::stride].copy())
    return np.ma.concatenate(parts)
