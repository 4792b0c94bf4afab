"""Bringing a map onto another grid by exact areas, one window of it at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import sparse

from driftlab.maps import projections
from driftlab.maps.grid import Grid, between
from driftlab.maps.raster import BLOCK_CELLS, Raster, Window
from driftlab.runtime.errors import InputError

Method = Literal["mean", "sum", "centre"]

# Corners are projected this far apart at most, and those between are interpolated, to about 10 cm.
STRAIGHT_METRES, STRAIGHT_CELLS = 2000, 32
EXACT = 1e-6  # of a cell; edges that are this close coincide, and leave no slivers
TORN = 50  # times the usual size; a block that large has been cut by the edge of a projection


def regrid(raster: Raster, target: Grid, method: Method, name: str, endless: bool = False) -> np.ndarray:
    """The raster's values on the target, with 0 where it does not reach.

    An `endless` raster can be read beyond its shape, in any direction.
    """
    knots, totals = _knots(target), None
    for x, y in _placements(raster.grid, target, knots, endless):
        corner = _shift(x, y, knots)
        for there, here in _windows(raster, x, y, knots, corner, name, endless):
            values = raster.read(*there)
            if corner and values.shape == target.shape:
                return values
            if totals is None:
                totals = np.zeros(target.shape, values.dtype if corner or method == "centre" else np.float64)
            if corner:
                totals[here] = values
            elif values.any():
                rows, columns = (
                    _corners(z, knots, here) - at.start for z, at in zip((y, x), there, strict=True)
                )
                _add(values, columns, rows, method, totals[here])
    return np.zeros(target.shape, bool) if totals is None else totals


def overlaps(source: Grid, places: np.ndarray, target: Grid, mean: bool) -> sparse.csc_array:
    """`regrid` as a matrix, by the target's cells and these of the source's, both numbered row by row."""
    shape = target.cells, len(places)
    if source == target or not len(places):
        return sparse.csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)), shape)
    from driftkernels.overlap_table import list_overlaps

    wanted = np.zeros(source.shape, bool)
    wanted.flat[places] = True
    raster, knots = Raster(source, wanted.dtype, lambda *window: wanted[window]), _knots(target)
    found = []
    for x, y in _placements(source, target, knots, endless=False):
        for there, here in _windows(raster, x, y, knots, None, "the habitat map", endless=False):
            rows, columns = (
                np.ascontiguousarray(_corners(z, knots, here) - at.start)
                for z, at in zip((y, x), there, strict=True)
            )
            above, below, shares = list_overlaps(wanted[there].copy(), columns, rows, mean)
            found.append((shares, _numbers(above, here, target), _numbers(below, there, source)))
    shares, above, below = map(np.concatenate, zip(*found, strict=True))
    return sparse.csc_array((shares, (above, np.searchsorted(places, below))), shape)


def _numbers(cells: np.ndarray, window: Window, grid: Grid) -> np.ndarray:
    """The grid's numbers for cells of a window."""
    rows, columns = np.divmod(cells, window[1].stop - window[1].start)
    return (rows + window[0].start) * grid.shape[1] + columns + window[1].start


def _knots(target: Grid) -> list[np.ndarray]:
    """The rows and columns at which corners are projected."""
    side = np.abs(target.affine[:2, :2]).max() * projections.rough_metres(target.crs)
    step = int(np.clip(STRAIGHT_METRES / side, 1, STRAIGHT_CELLS))
    return [np.append(np.arange(0, size, step), size) for size in target.shape]


def _placements(
    source: Grid, target: Grid, knots: list[np.ndarray], endless: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The source's columns and rows at the knots, for each turn of the Earth in which they may meet it."""
    x, y = projections.project(*target.to_map(*np.meshgrid(knots[1], knots[0])), target.crs, source.crs)
    if not source.in_degrees:
        yield source.to_cells(x, y)
        return
    if source.crs != target.crs:
        x = projections.near_longitude(x, x[len(x) // 2, x.shape[1] // 2])
    middle, _ = source.to_map(source.shape[1] / 2, source.shape[0] / 2)
    here = x[len(x) // 2, x.shape[1] // 2]
    x = x + projections.near_longitude(here, middle) - here
    for turn in (0,) if endless else (0, -360, 360):
        yield source.to_cells(x + turn, y)


def _shift(x: np.ndarray, y: np.ndarray, knots: list[np.ndarray]) -> tuple[int, int] | None:
    """The source's row and column of the target's first cell, if their cells coincide."""
    offsets = y - knots[0][:, None], x - knots[1]
    if all(np.abs(each - np.round(each[0, 0])).max() < EXACT for each in offsets):
        return round(offsets[0][0, 0]), round(offsets[1][0, 0])
    return None


def _windows(
    raster: Raster,
    x: np.ndarray,
    y: np.ndarray,
    knots: list[np.ndarray],
    corner: tuple[int, int] | None,
    name: str,
    endless: bool,
) -> Iterator[tuple[Window, Window]]:
    """Each window of the raster that the target touches, and the part of the target that does."""
    lows, highs = zip(*(_extents(np.round(each, 0 if corner else 6)) for each in (y, x)), strict=True)
    sizes = np.maximum(highs[0] - lows[0], highs[1] - lows[1])
    if np.isnan(sizes).all():
        return
    if np.nanmax(sizes) > TORN * np.nanmedian(sizes):
        raise InputError(
            f"{name} has the edge of its projection, or a pole, within the grid; keep `grid.region` to one "
            f"side of it, or project the map first"
        )
    spans = []
    for low, high, size in zip(lows, highs, raster.grid.shape, strict=True):
        first, last = math.floor(np.nanmin(low)), math.ceil(np.nanmax(high))
        spans.append(range(first, last) if endless else range(max(first, 0), min(last, size)))
    if not all(spans):
        return
    for there in _blocks(raster, *spans):
        if corner:
            down, across = (
                slice(at.start - first, at.stop - first) for at, first in zip(there, corner, strict=True)
            )
            yield there, (down, across)
            continue
        near = (lows[0] < there[0].stop) & (highs[0] > there[0].start)
        near &= (lows[1] < there[1].stop) & (highs[1] > there[1].start)
        if near.any():
            rows, columns = np.flatnonzero(near.any(axis=1)), np.flatnonzero(near.any(axis=0))
            down, across = (
                slice(k[at[0]], k[at[-1] + 1]) for k, at in zip(knots, (rows, columns), strict=True)
            )
            yield there, (down, across)


def _extents(at_knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most in each block between four knots."""
    corners = at_knots[:-1, :-1], at_knots[:-1, 1:], at_knots[1:, :-1], at_knots[1:, 1:]
    return np.minimum.reduce(corners), np.maximum.reduce(corners)


def _blocks(raster: Raster, rows: range, columns: range) -> Iterator[Window]:
    """Windows of about BLOCK_CELLS that follow the file's own tiles, so that each is unpacked once."""
    if len(rows) * len(columns) <= BLOCK_CELLS:
        return iter([(slice(rows.start, rows.stop), slice(columns.start, columns.stop))])
    width = math.ceil(math.isqrt(BLOCK_CELLS) / raster.tile_columns) * raster.tile_columns
    height = max(BLOCK_CELLS // min(width, len(columns)), 1)
    if height >= raster.tile_rows:
        height -= height % raster.tile_rows

    def cut(span: range, step: int) -> list[slice]:
        firsts = range(span.start // step * step, span.stop, step)
        return [slice(max(first, span.start), min(first + step, span.stop)) for first in firsts]

    return itertools.product(cut(rows, height), cut(columns, width))


def _corners(at_knots: np.ndarray, knots: list[np.ndarray], window: Window) -> np.ndarray:
    for axis, span in enumerate(window):
        at_knots = between(at_knots, knots[axis], np.arange(span.start, span.stop + 1), axis)
    whole = np.round(at_knots)
    return np.where(np.abs(at_knots - whole) < EXACT, whole, at_knots)


def _add(values: np.ndarray, x: np.ndarray, y: np.ndarray, method: Method, totals: np.ndarray) -> None:
    if method == "centre":
        columns, rows = (np.floor((each[:-1, :-1] + each[1:, 1:]) / 2) for each in (x, y))
        inside = (rows >= 0) & (rows < values.shape[0]) & (columns >= 0) & (columns < values.shape[1])
        totals[inside] = values[rows[inside].astype(int), columns[inside].astype(int)]
        return
    from driftkernels.overlap import add_overlaps

    # Two types of values and one layout, so that little is compiled.
    values = values.view(np.uint8) if values.dtype == bool else values
    values = np.require(values, np.uint8 if values.dtype == np.uint8 else np.float64, ["C", "W", "E"])
    part = np.zeros(totals.shape)
    add_overlaps(values, np.ascontiguousarray(x), np.ascontiguousarray(y), method == "mean", part)
    totals += part
