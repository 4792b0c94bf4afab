"""The exact areas that polygons share with the cells of a grid, whose corners are at whole coordinates.

Each edge adds its rise to the cells on its right. Summed along a row, the rises of a closed ring leave the
share of each cell that the ring encloses, with a sign for its direction.
"""

import math

import numpy as np

from driftkernels.compiled import cpu_kernel, inlined

NOISE = 1e-12  # of a cell; what rounding leaves where rises cancel


@inlined
def _add_edge(rises: np.ndarray, height: int, width: int, edge: tuple[float, ...], weight: float) -> None:
    """`rises` holds `height` rows of `width + 1` values."""
    x0, y0, x1, y1 = edge
    if y0 > y1:
        x0, y0, x1, y1, weight = x1, y1, x0, y0, -weight
    top, bottom = max(y0, 0.0), min(y1, float(height))
    if not top < bottom:
        return
    slope = (x1 - x0) / (y1 - y0)
    for row in range(int(top), math.ceil(bottom)):
        upper, lower = max(top, float(row)), min(bottom, row + 1.0)
        a, b = x0 + (upper - y0) * slope, x0 + (lower - y0) * slope
        left, right, rise, start = min(a, b), max(a, b), (lower - upper) * weight, row * (width + 1)
        if right <= 0:
            rises[start] += rise
        elif left < width and right <= math.floor(left) + 1:
            _add_piece(rises, start, int(left), (left + right) / 2, rise)
        elif left < width:
            steepness = rise / (right - left)
            rises[start] += steepness * max(-left, 0.0)
            for column in range(int(max(left, 0.0)), math.ceil(min(right, float(width)))):
                a, b = max(left, float(column)), min(right, column + 1.0)
                _add_piece(rises, start, column, (a + b) / 2, steepness * (b - a))


@inlined
def _add_piece(rises: np.ndarray, start: int, column: int, middle: float, rise: float) -> None:
    beyond = rise * (middle - column)
    rises[np.uint64(start + column)] += rise - beyond
    rises[np.uint64(start + column + 1)] += beyond


@cpu_kernel
def covered(edges: np.ndarray, weights: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each cell's share within rings, times their weights. `edges` has rows of x0, y0, x1 and y1.

    All outer rings must run one way, and all holes the other.
    """
    rises = np.zeros(height * (width + 1))
    for at in range(len(edges)):
        _add_edge(rises, height, width, (edges[at, 0], edges[at, 1], edges[at, 2], edges[at, 3]), weights[at])
    shares = np.empty((height, width))
    for row in range(height):
        share = 0.0
        for column in range(width):
            share += rises[row * (width + 1) + column]
            shares[row, column] = np.rint(abs(share) * 2.0**30) * 2.0**-30  # whole cells come out whole
    return shares


@cpu_kernel
def add_overlaps(values: np.ndarray, x: np.ndarray, y: np.ndarray, mean: bool, totals: np.ndarray) -> None:
    """Add to each cell of `totals` the values under it, each times the share of its own cell that is.

    `x` and `y` place the corners of those cells among the values. With `mean`, divide by the cell's area.
    """
    rises = np.zeros(values.shape[0] * (values.shape[1] + 1))
    for i in range(totals.shape[0]):
        for j in range(totals.shape[1]):
            xs = x[i, j], x[i, j + 1], x[i + 1, j + 1], x[i + 1, j]
            ys = y[i, j], y[i, j + 1], y[i + 1, j + 1], y[i + 1, j]
            area = abs((xs[2] - xs[0]) * (ys[3] - ys[1]) - (xs[3] - xs[1]) * (ys[2] - ys[0])) / 2
            if 0 < area < np.inf:
                total = _under(values, xs, ys, area, rises)
                totals[i, j] += total / area if mean else total


@inlined
def _under(
    values: np.ndarray, xs: tuple[float, ...], ys: tuple[float, ...], area: float, rises: np.ndarray
) -> float:
    rows, columns = values.shape
    left, top = math.floor(max(min(xs), 0.0)), math.floor(max(min(ys), 0.0))
    width = math.ceil(min(max(xs), float(columns))) - left
    height = math.ceil(min(max(ys), float(rows))) - top
    if width <= 0 or height <= 0:
        return 0.0
    whole = min(xs) >= 0 and min(ys) >= 0 and max(xs) <= columns and max(ys) <= rows
    if (whole or not values[top, left]) and _uniform(values, top, left, height, width):
        return values[top, left] * area
    for at in range(4):
        to = (at + 1) & 3
        _add_edge(rises, height, width, (xs[at] - left, ys[at] - top, xs[to] - left, ys[to] - top), 1.0)
    total = 0.0
    for row in range(height):
        share = along = 0.0
        for column in range(width):
            place = np.uint64(row * (width + 1) + column)
            share += rises[place]
            rises[place] = 0.0
            weight = abs(share) if abs(share) > NOISE else 0.0
            along += weight * values[np.uint64(top + row), np.uint64(left + column)]
        rises[row * (width + 1) + width] = 0.0
        total += along
    return total


@inlined
def _uniform(values: np.ndarray, top: int, left: int, height: int, width: int) -> bool:
    first = values[top, left]
    for row in range(top, top + height):
        for column in range(left, left + width):
            if values[np.uint64(row), np.uint64(column)] != first:
                return False
    return True
