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


class Mosaic(NamedTuple):
    """A plane that is not uniform beyond its map. There its `outside_deme` is only a bound on the demes."""

    demes: np.ndarray
    turnover: np.ndarray
    wraps: bool
    outside_deme: np.uint64
    outside_turnover: float
    tile_bits: np.int64
    repeats: bool
    coarse: np.ndarray  # this and the next three are the `Surroundings`
    left: np.int64
    top: np.int64
    scale: np.int64
    furthest_deme: np.uint64

    def on_map(self, x: int, y: int) -> tuple[int, int]:
        if self.repeats:
            return _remainder(x, self.demes.shape[1]), _remainder(y, self.demes.shape[0])
        return x, y

    def off_map(self, x: int, y: int) -> np.uint64:
        across, down, scale = uint64(x - self.left), uint64(y - self.top), uint64(self.scale)
        if across < scale * uint64(self.coarse.shape[1]) and down < scale * uint64(self.coarse.shape[0]):
            return uint64(self.coarse[_quotient(down, scale), _quotient(across, scale)])
        return self.furthest_deme


on_map = method("on_map")  # the cell of the map that a cell is a copy of, or else itself
off_map = method("off_map")  # the deme of a cell beyond the map


@inlined
def _quotient(number: int, divisor: int) -> int:
    return uint32(uint32(number) // uint32(divisor))  # 64-bit division is several times slower


@inlined
def _remainder(coordinate: int, length: int) -> int:
    distance = uint32(coordinate if coordinate >= 0 else -1 - coordinate)
    rest = int64(distance) - int64(_quotient(distance, length)) * length
    return rest if coordinate >= 0 else length - 1 - rest


@inlined
def _inside(plane: Plane, x: int, y: int) -> bool:
    return uint64(x) < uint64(plane.demes.shape[1]) and uint64(y) < uint64(plane.demes.shape[0])


@inlined
def _place(plane: Plane, cell: int) -> tuple[int, int]:
    x, y = position(cell)
    return on_map(plane, x, y)


@inlined
def deme_in(plane: Plane, cell: int) -> int:
    x, y = _place(plane, cell)
    return uint64(plane.demes[uint64(y), uint64(x)]) if _inside(plane, x, y) else uint64(off_map(plane, x, y))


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
    coarse, place = around.coarse.astype(np.uint32, order="C"), (around.left, around.top, around.scale)
    furthest = np.uint64(landscape.outside_deme)
    return Mosaic._make([*plane, landscape.edges == "tile", coarse, *map(np.int64, place), furthest]), highest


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
    mode = "wrap" if plane.wraps or getattr(plane, "repeats", False) else "constant"
    return scipy.ndimage.maximum_filter(maxima, size, mode=mode, cval=int(plane.outside_deme))


def scenario_on(plane: Plane, tables: tuple, turnover: float) -> Scenario:
    extent = None if plane.outside_deme else (plane.demes.shape[1], plane.demes.shape[0])
    return Scenario(
        tables,
        turnover,
        large_demes=bool(plane.demes.max() > 4),
        costly_moves=True,
        extent=extent,
        wraps=plane.wraps,
        mosaic=isinstance(plane, Mosaic),
        individuals=float(plane.demes.sum(dtype=np.uint64)) if extent else 0,
    )
