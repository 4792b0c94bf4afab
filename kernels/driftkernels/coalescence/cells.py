"""A cell's coordinates in one word: y above x, each a signed 32-bit integer that wraps around."""

import numpy as np
from numba import int32, int64, uint32

from driftkernels.compiled import inlined
from driftkernels.random import high, joined


@inlined
def cell_at(x: int, y: int) -> int:
    return joined(uint32(y), uint32(x))


@inlined
def position(cell: int) -> tuple[int, int]:
    return int64(int32(cell)), int64(int32(high(cell)))


@inlined
def shifted(cell: int, dx: int, dy: int) -> int:
    x, y = position(cell)
    return cell_at(x + dx, y + dy)


def cells_at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    cells = np.empty((len(x), 2), np.int32)
    cells[:, 0], cells[:, 1] = x, y
    return cells.view(np.uint64).ravel()


def positions(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    halves = np.ascontiguousarray(cells).view(np.int32)
    return halves[0::2], halves[1::2]
