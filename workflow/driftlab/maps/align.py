"""Which part of a map lies on another grid, and how its cells get there."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftlab.maps import gdal
from driftlab.maps.grid import SAME_PLACE, Grid
from driftlab.runtime.errors import InputError

PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'
PROBES = 21  # points along each side of the lattice that finds a grid in another CRS


@dataclass(frozen=True)
class Alignment:
    rows: slice  # the part of the map to read
    columns: slice
    place: Callable[[np.ndarray], np.ndarray] = np.asarray  # from that part to the whole target grid
    how: str = ""  # for the log


def as_stored(grid: Grid) -> Alignment:
    return Alignment(slice(0, grid.shape[0]), slice(0, grid.shape[1]))


def align(source: Grid, target: Grid, resample: str | None, skip_zeros: bool, name: str) -> Alignment:
    """With `skip_zeros`, resampling takes 0 for a gap in the data rather than for a value."""
    grids = f"It has {source}, and the scenario's grid has {target}"
    if source == target or source.transform is None or target.transform is None:
        if source.shape != target.shape:
            raise InputError(
                f"{name} does not have the scenario's shape. {grids}. Give both the same shape, or "
                "georeference both so that they can be aligned"
            )
        return as_stored(source)
    source.check_position(name)
    target.check_position("the scenario's habitat map")
    if _same_crs(source, target, name):
        shared = next((grid.crs for grid in (target, source) if _named_crs(grid)), PLANE)
        source, target = (dataclasses.replace(grid, crs=shared) for grid in (source, target))
    rows, columns = _footprint(source, target, name)
    if rows.start >= rows.stop or columns.start >= columns.stop:
        raise InputError(
            f"{name} does not overlap the habitat map. {grids}. Check both files' georeferencing"
        )
    if source.crs == target.crs and (shifted := _coinciding(source, target)):
        return shifted
    if resample is None:
        raise InputError(
            f"{name} is on another grid. {grids}. Write `{{file: ..., resample: METHOD}}` with `average` for "
            "cover and rates, `sum` for counts, or `nearest` for masks and labels"
        )
    part = source.window(columns.start, rows.start, (rows.stop - rows.start, columns.stop - columns.start))
    return Alignment(
        rows,
        columns,
        lambda values: gdal.warp(values, part, target, resample, skip_zeros, name),
        f"resampled by {resample}",
    )


def _named_crs(grid: Grid) -> bool:
    return bool(grid.crs) and not str(grid.crs).startswith(("LOCAL_CS", "ENGCRS"))


def _lattice(grid: Grid, points: int) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = np.meshgrid(*(np.linspace(0, size, points) for size in grid.shape[::-1]))
    return columns.ravel(), rows.ravel()


def _same_crs(source: Grid, target: Grid, name: str) -> bool:
    """One CRS has many spellings, so what counts is whether points move."""
    if source.crs == target.crs or not (_named_crs(source) and _named_crs(target)):
        return True
    cells = _lattice(target, 3)
    moved = gdal.project(*target.to_map(*cells), str(target.crs), str(source.crs), name)
    return bool(
        np.isfinite(moved).all() and np.abs(np.subtract(target.to_cells(*moved), cells)).max() < SAME_PLACE
    )


def _source_cells(source: Grid, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if source.in_degrees:  # longitudes may run from -180 or from 0
        middle, _ = source.to_map(source.shape[1] / 2, source.shape[0] / 2)
        x = x - 360 * np.round((x - middle) / 360)
    return source.to_cells(x, y)


def _footprint(source: Grid, target: Grid, name: str) -> tuple[slice, slice]:
    """The rows and columns of the source that the target covers, with a margin for resampling."""
    points = np.array(target.to_map(*_lattice(target, PROBES)))
    if source.crs != target.crs:
        points = gdal.project(points[0], points[1], str(target.crs), str(source.crs), name)
    if not np.isfinite(points).all():
        return slice(0, source.shape[0]), slice(0, source.shape[1])

    def span(positions: np.ndarray, size: int) -> slice:
        if positions.max() <= 0 or positions.min() >= size:
            return slice(0, 0)
        margin = 2 + np.ptp(positions) / min(PROBES - 1, *target.shape)
        return slice(int(max(positions.min() - margin, 0)), int(min(positions.max() + margin + 1, size)))

    columns, rows = _source_cells(source, *points)
    return span(rows, source.shape[0]), span(columns, source.shape[1])


def _coinciding(source: Grid, target: Grid) -> Alignment | None:
    """A shift or flip, if each of the target's cells is one of the source's or lies outside it."""
    height, width = target.shape
    (across, shear_x, _), (shear_y, down, _), _ = np.linalg.inv(source.affine) @ target.affine
    if (
        max(abs(abs(across) - 1), abs(abs(down) - 1), abs(shear_x) * height, abs(shear_y) * width)
        > SAME_PLACE
    ):
        return None
    columns, _ = _source_cells(source, *target.to_map(np.arange(width) + 0.5, 0.5))
    _, rows = _source_cells(source, *target.to_map(0.5, np.arange(height) + 0.5))
    inside, taken = [], []
    for centres, size in zip((rows, columns), source.shape, strict=True):
        inside.append(np.flatnonzero((centres > 0) & (centres < size)))
        if not len(inside[-1]) or np.abs(centres[inside[-1]] % 1 - 0.5).max() > SAME_PLACE:
            return None
        taken.append(centres[inside[-1]].astype(np.int64))

    def place(values: np.ndarray) -> np.ndarray:
        placed = np.zeros(target.shape, values.dtype)
        placed[np.ix_(*inside)] = values[np.ix_(*(each - each.min() for each in taken))]
        return placed

    shared = len(taken[0]) * len(taken[1])
    how = f"aligned by its georeferencing, and covers {shared:,} of the grid's {target.cells:,} cells"
    row_span, column_span = (slice(int(each.min()), int(each.max()) + 1) for each in taken)
    return Alignment(row_span, column_span, place, how)
