"""A plan's `units` laid over the habitat map's own cells: polygons, labels, squares or coarser cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from driftlab.maps import features
from driftlab.maps.formats import local_files, name_of
from driftlab.maps.grid import Grid
from driftlab.maps.layers import read_labels
from driftlab.maps.own_cells import AS_STATED, spacing
from driftlab.maps.polygons import Outlines, Shapes
from driftlab.maps.raster import Raster
from driftlab.maps.regrid import regrid
from driftlab.maps.vector_files import are_polygons, read_tables
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.readings import say_read
from driftlab.scenario.habitat import Land
from driftlab.study.maps import MapFile, NoiseMap
from driftlab.study.names import counted
from driftlab.study.plans import Squares

MOST_WITHOUT_CELLS = 0.02  # of the polygons; a few slivers are usual


@dataclass(frozen=True, eq=False)
class Polygons:
    table: pd.DataFrame  # the user's columns, indexed by the row in the file
    unit: np.ndarray  # of each row
    area: np.ndarray


@dataclass(frozen=True, eq=False)
class Parcels:
    place: np.ndarray  # each fine cell's unit, or -1
    name: np.ndarray  # of each unit
    polygons: Polygons | None = None


def holds_polygons(source: object, key: str) -> bool:
    if not isinstance(source, MapFile) or source.any_of:
        return False
    with local_files(source.file, name := name_of(source.file, key)) as paths:
        return are_polygons(source, paths, name)


def read_polygons(source: MapFile) -> tuple[Shapes, pd.DataFrame, np.ndarray]:
    """The chosen polygons with their rows as values, the columns of those rows, and each row's unit by name.

    Rows count from 1. Each is a unit, unless an `attribute` joins those with one value.
    """
    with local_files(source.file, name := name_of(source.file, "units")) as paths:
        shapes = features.read(source, paths, name, as_labels=True, by_row=True)
        tables = read_tables(source, paths, name)
    rows = np.unique(shapes.values)
    columns = [pd.DataFrame(table.columns, index=range(len(table.geometries))) for table in tables]
    table = pd.concat(columns, ignore_index=True).iloc[rows - 1].set_index(rows)
    if not source.attribute:
        return shapes, table, rows
    labels = column_of(table, source.attribute).fillna("").map(features.text_of)
    return shapes, table, np.array([label or f"unnamed {row}" for row, label in labels.items()], object)


def column_of(table: pd.DataFrame, wanted: str) -> pd.Series:
    """In any letter case."""
    for name in [wanted, *(name for name in table if name.casefold() == wanted.casefold())]:
        if name in table:
            return table[name]
    raise InputError(
        f"the `units` have no column `{wanted}`; their columns are: {', '.join(table) or 'none'}"
    )


def parcels_of(land: Land, source: Squares | MapFile | NoiseMap | None, wanted: np.ndarray) -> Parcels:
    """Of squares and cells, only those that have one of the `wanted` places are units."""
    if source is None or isinstance(source, Squares):
        labels = _squares(land, source.size if source else None)
        return _numbered(labels, np.unique(labels.ravel()[wanted]))
    if isinstance(source, MapFile) and holds_polygons(source, "units"):
        return _of_polygons(land, source)
    labels = read_labels(source, land.followed)
    return _numbered(labels, pd.unique(labels.ravel()))


def _numbered(labels: np.ndarray, kept: np.ndarray) -> Parcels:
    names = np.sort(kept[kept != 0])
    return Parcels(pd.Index(names).get_indexer(labels.ravel()).astype(np.int32).reshape(labels.shape), names)


def _squares(land: Land, size: float | None) -> np.ndarray:
    """The number of each fine cell's square, from 1. They line up with the scenario's cells."""
    grid = land.grid
    across, down = np.round(size / np.median(spacing(grid), axis=1), 9) if size else (1, 1)
    if size and size < (1 - AS_STATED) * (cell := np.median(spacing(land.fine), axis=1).max()):
        unit = "cells" if grid.known_areas is None else "m"
        raise InputError(
            f"`units.size` is {size:g} {unit}, and the habitat map's cells are {cell:.4g} {unit} wide; "
            "give a square's side, of at least that"
        )
    shape = int(np.ceil(grid.shape[0] / down)), int(np.ceil(grid.shape[1] / across))
    numbers = np.arange(1, 1 + shape[0] * shape[1]).reshape(shape)
    if not grid.chosen:
        rows, columns = (
            (np.arange(count) + 0.5) // side for count, side in zip(grid.shape, (down, across), strict=True)
        )
        return numbers[np.ix_(rows.astype(int), columns.astype(int))]
    transform = (grid.affine[:2] * [across, down, 1]).ravel().tolist()
    return at_centres(numbers, replace(grid, shape=shape, transform=tuple(transform)), land.fine)


def at_centres(labels: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """The label under the centre of each of the target's cells, or 0."""
    if source == target:
        return labels
    raster = Raster(source, labels.dtype, lambda *window: labels[window])
    return regrid(raster, target, "centre", "the units")


def _of_polygons(land: Land, source: MapFile) -> Parcels:
    import shapely

    shapes, table, labels = read_polygons(source)
    rows = Outlines(shapes, land.fine).labels(land.fine)
    if source.within:
        rows *= land.read(source.within, "within") >= 0.5
    if source.without:
        rows *= land.read(source.without, "without") < 0.5
    # A polygon that is smaller than a cell may hold no centre. If it is on the map, it still has its cost.
    near = shapes.near(land.fine).projected(land.fine.crs)
    x, y = land.fine.to_cells(*shapely.get_coordinates(shapely.point_on_surface(near.geometries)).T)
    on_map = (x >= 0) & (x < land.fine.shape[1]) & (y >= 0) & (y < land.fine.shape[0])
    held = np.isin(table.index, pd.unique(rows.ravel()))
    kept = held | (np.isin(table.index, near.values[on_map]) & (not (source.within or source.without)))
    if not held.any():
        raise InputError(
            f"{shapes.name} holds the centre of no cell of the habitat map. It has {shapes}, and the map has "
            f"{land.fine}. Check the georeferencing"
        )
    small, outside = int((kept & ~held).sum()), int((~kept).sum())
    notes = [shapes.contents, f"{outside:,} lie off the map, and are left out" if outside else ""]
    say_read(
        shapes.name, "; ".join(filter(None, [*notes, f"{small:,} hold no cell's centre" if small else ""]))
    )
    if small > MOST_WITHOUT_CELLS * kept.sum():
        log.warning(
            "%s: %s are too small for the habitat map's cells, or lie beneath others, so they save nothing; "
            "use larger units, or a finer map", shapes.name, counted(small, "polygon"),
        )  # fmt: skip
    names, unit = np.unique(labels[kept], return_inverse=True)
    unit_of_row = np.full(table.index.max() + 1, -1, np.int32)
    unit_of_row[table.index[kept]] = unit
    areas = np.bincount(shapes.values, shapely.area(shapes.geometries))[table.index[kept]]
    return Parcels(unit_of_row[rows], names, Polygons(table[kept], unit, areas))
