"""Which part of a map lies on another grid, and how its cells get there."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftlab.maps import gdal, projections
from driftlab.maps.grid import SAME_PLACE, Grid
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory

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
    source = dataclasses.replace(source, source_crs=None)
    source.check_position(name)
    target.check_position("the scenario's habitat map")
    if same_crs(source, target):
        shared = next(
            (grid.crs for grid in (target, source) if projections.on_earth(grid.crs)), projections.PLANE
        )
        source, target = (dataclasses.replace(grid, crs=shared) for grid in (source, target))
    rows, columns = _footprint(source, target)
    if rows.start >= rows.stop or columns.start >= columns.stop:
        raise InputError(
            f"{name} does not overlap the habitat map. {grids}. Check both files' georeferencing"
        )
    if source.crs == target.crs and (shifted := _coinciding(source, target)):
        return shifted
    if resample is None:
        raise InputError(
            f"{name} is on another grid. {grids}. Write `{{file: ..., resample: METHOD}}` with `average` for "
            "cover and rates, `sum` for counts, or `nearest` for masks and labels; or add `grid: {}` to the "
            "scenario, which all maps follow"
        )
    part = source.window(columns.start, rows.start, (rows.stop - rows.start, columns.stop - columns.start))
    return Alignment(
        rows,
        columns,
        lambda values: _warped(values, part, target, resample, skip_zeros, name),
        f"resampled by {resample}",
    )


def _warped(
    values: np.ndarray, part: Grid, target: Grid, method: str, skip_zeros: bool, name: str
) -> np.ndarray:
    """GDAL averages only over what a map has of a cell, so the map is first continued on every side."""
    if part.in_degrees and abs(abs(part.affine[0, 0]) * part.shape[1] - 360) < 1e-3:  # around the Earth
        middle = target.lattice(3, part.crs)[:, 1, 1]
        turn = np.nan_to_num(np.round(part.to_cells(*middle)[0] - part.shape[1] / 2)).astype(int)
        values, part = np.roll(values, -turn, axis=1), part.window(turn, 0, part.shape)
    if method == "average":
        columns, rows = part.place(*target.lattice(PROBES, part.crs))
        steps = [
            np.abs(np.diff(z, axis=axis)) / target.shape[axis] for z in (columns, rows) for axis in (0, 1)
        ]
        pad = 1 + int(2 * (PROBES - 1) * max(np.nanmedian(step) for step in steps))
        shape = (part.shape[0] + 2 * pad, part.shape[1] + 2 * pad)
        require_memory(
            16 * shape[0] * shape[1], name, "add `grid: {}` to the scenario in place of `resample`"
        )
        values, part = np.pad(values, pad), part.window(-pad, -pad, shape)
    return gdal.warp(values, part, target, method, skip_zeros, name)


def same_crs(source: Grid, target: Grid) -> bool:
    """One CRS has many spellings, so what counts is whether points move."""
    here, there = (target.to_cells(*target.lattice(3, grid.crs)) for grid in (target, source))
    return bool(np.abs(np.subtract(here, there)).max() < SAME_PLACE)


def _footprint(source: Grid, target: Grid) -> tuple[slice, slice]:
    """The rows and columns of the source that the target covers, with a margin for resampling."""
    points = target.lattice(PROBES, source.crs)
    if not np.isfinite(points).all():
        return slice(0, source.shape[0]), slice(0, source.shape[1])

    def span(positions: np.ndarray, size: int) -> slice:
        if positions.max() <= 0 or positions.min() >= size:
            return slice(0, 0)
        margin = 2 + np.ptp(positions) / min(PROBES - 1, *target.shape)
        return slice(int(max(positions.min() - margin, 0)), int(min(positions.max() + margin + 1, size)))

    columns, rows = source.place(*points)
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
    columns, _ = source.place(*target.to_map(np.arange(width) + 0.5, 0.5))
    _, rows = source.place(*target.to_map(0.5, np.arange(height) + 0.5))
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
