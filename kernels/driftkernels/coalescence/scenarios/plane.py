"""A habitat map and what lies beyond its edges, for the scenarios that draw parents from a kernel."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numba import int64, uint32, uint64

from driftkernels.coalescence.cells import cell_at, position, shifted
from driftkernels.coalescence.dispatch import method
from driftkernels.coalescence.landscape import KernelMap, Surroundings
from driftkernels.coalescence.scenarios.interface import Rates, Scenario, pace
from driftkernels.compiled import inlined
from driftkernels.portable import high_product, long_product

MOST_TILES = 1 << 20


class Plane(NamedTuple):
    demes: np.ndarray
    turnover: np.ndarray  # relative to the highest; empty where it is the same everywhere
    wraps: bool
    outside_deme: np.uint64
    outside_turnover: float
    tile_bits: np.int64  # bounds on the demes nearby are kept for square tiles of this many bits a side

    def on_map(self, x: int, y: int) -> tuple[int, int]:
        return x, y

    def off_map(self, x: int, y: int) -> np.uint64:
        return self.outside_deme


class Divisor(NamedTuple):
    """For dividing by multiplication, which halves the time of a step. The default leaves a number whole."""

    value: np.int64 = np.int64(0)
    multiple: np.int64 = np.int64(0)  # of the value; it makes any coordinate positive
    reciprocal: np.uint64 = np.uint64(0)
    is_one: np.uint64 = np.uint64(0)  # then the reciprocal would need 65 bits


def _divisor(value: int) -> Divisor:
    multiple, reciprocal = -(-(2**31) // value) * value, -(-(2**64) // value) % 2**64
    return Divisor(np.int64(value), np.int64(multiple), np.uint64(reciprocal), np.uint64(value == 1))


class Mosaic(NamedTuple):
    """A plane that is not uniform beyond its map. There its `outside_deme` is only a bound on the demes."""

    demes: np.ndarray
    turnover: np.ndarray
    wraps: bool
    outside_deme: np.uint64
    outside_turnover: float
    tile_bits: np.int64
    across: Divisor  # the map's width, if it repeats
    down: Divisor
    coarse: np.ndarray  # this and the next three are the `Surroundings`
    left: np.int64
    top: np.int64
    scale: Divisor
    furthest_deme: np.uint64

    def on_map(self, x: int, y: int) -> tuple[int, int]:
        return _remainder(x, self.across), _remainder(y, self.down)

    def off_map(self, x: int, y: int) -> np.uint64:
        # Left of the surroundings and above them, these are huge.
        column, row = _quotient(x - self.left, self.scale), _quotient(y - self.top, self.scale)
        if column < uint64(self.coarse.shape[1]) and row < uint64(self.coarse.shape[0]):
            return uint64(self.coarse[row, column])
        return self.furthest_deme


on_map = method("on_map")  # the cell of the map that a cell is a copy of, or else itself
off_map = method("off_map")  # the deme of a cell beyond the map


@inlined
def _quotient(number: int, by: Divisor) -> int:
    """Exact from 0 to 2**33, for a divisor of up to 2**31."""
    return high_product(uint64(number), by.reciprocal) + uint64(number) * by.is_one


@inlined
def _remainder(coordinate: int, by: Divisor) -> int:
    positive = coordinate + by.multiple
    return positive - int64(_quotient(positive, by)) * by.value


@inlined
def _inside(plane: Plane, x: int, y: int) -> bool:
    return uint64(x) < uint64(plane.demes.shape[1]) and uint64(y) < uint64(plane.demes.shape[0])


@inlined
def _entry(table: np.ndarray, x: int, y: int) -> Any:
    """With one 32-bit product, where a GPU would take three for an index."""
    return table.flat[long_product(uint32(y), uint32(table.shape[1])) + uint64(uint32(x))]


@inlined
def _place(plane: Plane, cell: int) -> tuple[int, int]:
    x, y = position(cell)
    return on_map(plane, x, y)


@inlined
def deme_in(plane: Plane, cell: int) -> int:
    x, y = _place(plane, cell)
    return uint64(_entry(plane.demes, x, y)) if _inside(plane, x, y) else uint64(off_map(plane, x, y))


@inlined
def rates_in(plane: Plane, cell: int) -> Rates:
    """Every ring is an ordinary jump, as in the model: with no table of who stays, none can be skipped."""
    x, y = _place(plane, cell)
    mapped = len(plane.turnover) > 0 and _inside(plane, x, y)
    rate, halvings = pace(plane.turnover[uint64(y), uint64(x)] if mapped else plane.outside_turnover)
    return rate, rate, uint64(0), halvings, uint64(1)


@inlined
def landing(plane: Plane, cell: int, dx: int, dy: int) -> int:
    x, y = position(cell)
    if _inside(plane, x + dx, y + dy):
        return cell_at(x + dx, y + dy)
    if plane.wraps:
        return cell_at((x + dx) % plane.demes.shape[1], (y + dy) % plane.demes.shape[0])
    # A jump off a closed map must not come back around the torus.
    return shifted(cell, dx, dy) if plane.outside_deme else cell_at(-1, -1)


@inlined
def arrival(plane: Plane, cell: int, dx: int, dy: int) -> tuple[int, int]:
    """The `landing` of a jump, and its deme."""
    x, y = position(cell)
    if _inside(plane, x + dx, y + dy):
        return cell_at(x + dx, y + dy), uint64(_entry(plane.demes, x + dx, y + dy))
    parent = landing(plane, cell, dx, dy)
    return parent, deme_in(plane, parent)


@inlined
def bound_within(plane: Plane, largest: np.ndarray, cell: int, reach: int) -> int:
    """On the demes in reach of a cell, from the table of `largest_within`."""
    x, y = position(cell)
    if _inside(plane, x, y):
        return uint64(
            _entry(largest, uint32(x) >> uint32(plane.tile_bits), uint32(y) >> uint32(plane.tile_bits))
        )
    row, column, distance = nearest_tile(plane, cell)
    return uint64(largest[row, column]) if distance <= reach else uint64(plane.outside_deme)


@inlined
def nearest_tile(plane: Plane, cell: int) -> tuple[int, int, int]:
    """The row and column of the tile nearest to a cell, and its distance from the map along an axis."""
    x, y = _place(plane, cell)
    column, row = min(max(x, 0), plane.demes.shape[1] - 1), min(max(y, 0), plane.demes.shape[0] - 1)
    return (
        uint64(row >> plane.tile_bits),
        uint64(column >> plane.tile_bits),
        int64(max(abs(x - column), abs(y - row))),
    )


def plane_of(landscape: KernelMap) -> tuple[Any, float]:
    """The plane, and the highest turnover."""
    demes = landscape.demes.astype(np.uint32, order="C")
    cells, outside = int(np.count_nonzero(demes)), landscape.largest_outside
    if isinstance(landscape.turnover, np.ndarray):
        in_habitat = landscape.turnover[demes > 0].astype(np.float64, copy=False)
        highest = float(in_habitat.max())
        turnover = np.divide(landscape.turnover, highest, dtype=np.float64, order="C")
        mean = min(math.fsum(in_habitat) / cells / highest, 1.0) if outside else 1.0
    else:
        highest, turnover, mean = float(landscape.turnover), np.empty((0, 0)), 1.0
    tile_bits = next(bits for bits in range(32) if demes.size >> 2 * bits <= MOST_TILES)
    plane = Plane(demes, turnover, landscape.edges == "wrap", np.uint64(outside), mean, np.int64(tile_bits))
    if landscape.edges != "tile" and not landscape.surroundings:
        return plane, highest
    around = landscape.surroundings or Surroundings(np.empty((0, 0)), 0, 0, 1)
    down, across = (_divisor(size) if landscape.edges == "tile" else Divisor() for size in demes.shape)
    coarse, corner = around.coarse.astype(np.uint32, order="C"), np.array([around.left, around.top], np.int64)
    furthest = np.uint64(landscape.outside_deme)
    return Mosaic._make([*plane, across, down, coarse, *corner, _divisor(around.scale), furthest]), highest


def tile_maxima(plane: Plane) -> np.ndarray:
    maxima = plane.demes
    for axis in (1, 0):
        maxima = np.maximum.reduceat(maxima, np.arange(0, maxima.shape[axis], 1 << plane.tile_bits), axis)
    return maxima


def largest_within(plane: Plane, maxima: np.ndarray, reach: int) -> np.ndarray:
    """For each tile, a bound on the demes within `reach` of its cells along both axes."""
    side = 1 << int(plane.tile_bits)
    tiles = -(-reach // side) + (side > 1)  # the last tile of a row may be narrow
    size = [2 * min(tiles, length) + 1 for length in maxima.shape]
    repeats = isinstance(plane, Mosaic) and plane.across.value
    mode = "wrap" if plane.wraps or repeats else "constant"
    return scipy.ndimage.maximum_filter(maxima, size, mode=mode, cval=int(plane.outside_deme))


def scenario_on(plane: Plane, tables: tuple, turnover: float) -> Scenario:
    extent = None if plane.outside_deme else (plane.demes.shape[1], plane.demes.shape[0])
    return Scenario(
        tables,
        turnover,
        large_demes=bool(plane.demes.max() > 4),
        costly_moves=not hasattr(tables, "attempt"),
        extent=extent,
        wraps=plane.wraps,
        mosaic=isinstance(plane, Mosaic),
        individuals=float(plane.demes.sum(dtype=np.uint64)) if extent else 0,
    )
