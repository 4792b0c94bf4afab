"""The areas of `overlap.add_overlaps` as a table, for a map that is coarsened again and again."""

import math

import numpy as np

from driftkernels.compiled import cpu_kernel
from driftkernels.overlap import NOISE, _add_edge


@cpu_kernel
def list_overlaps(
    wanted: np.ndarray, x: np.ndarray, y: np.ndarray, mean: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell with corners at `x` and `y`, each `wanted` cell under it, and how much of the latter is.

    Cells are numbered row by row. With `mean`, the share is that of the former.
    """
    rows, columns = wanted.shape
    rises = np.zeros(rows * (columns + 1))
    above, below, shares = [0][:0], [0][:0], [0.0][:0]
    for cell in range((x.shape[0] - 1) * (x.shape[1] - 1)):
        i, j = divmod(cell, x.shape[1] - 1)
        xs = x[i, j], x[i, j + 1], x[i + 1, j + 1], x[i + 1, j]
        ys = y[i, j], y[i, j + 1], y[i + 1, j + 1], y[i + 1, j]
        area = abs((xs[2] - xs[0]) * (ys[3] - ys[1]) - (xs[3] - xs[1]) * (ys[2] - ys[0])) / 2
        if not 0 < area < np.inf:
            continue
        left, top = math.floor(max(min(xs), 0.0)), math.floor(max(min(ys), 0.0))
        width = math.ceil(min(max(xs), float(columns))) - left
        height = math.ceil(min(max(ys), float(rows))) - top
        if width <= 0 or height <= 0 or not wanted[top : top + height, left : left + width].any():
            continue
        for at in range(4):
            to = (at + 1) & 3
            _add_edge(rises, height, width, (xs[at] - left, ys[at] - top, xs[to] - left, ys[to] - top), 1.0)
        for row in range(height):
            share = 0.0
            for column in range(width + 1):
                share += rises[row * (width + 1) + column]
                rises[row * (width + 1) + column] = 0.0
                if column < width and abs(share) > NOISE and wanted[top + row, left + column]:
                    above.append(cell)
                    below.append((top + row) * columns + left + column)
                    shares.append(abs(share) / area if mean else abs(share))
    return np.array(above), np.array(below), np.array(shares)
