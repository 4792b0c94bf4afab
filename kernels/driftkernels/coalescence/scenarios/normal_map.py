"""A habitat map with normal dispersal."""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64
from numba.extending import register_jitable
from scipy import sparse

from driftkernels.coalescence.jumps import (
    NormalJumps,
    OblongJumps,
    jump,
    normal_jumps,
    normal_weights,
    oblong_jumps,
    weight_down,
)
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.scenarios.interface import Attempt, Rates, Scenario, until_accepted
from driftkernels.coalescence.scenarios.plane import (
    Plane,
    arrival,
    bound_within,
    deme_in,
    landing,
    largest_within,
    plane_of,
    rates_in,
    scenario_on,
    tile_maxima,
)
from driftkernels.compiled import cpu_kernel
from driftkernels.portable import fma, product
from driftkernels.random import below, chain, unit

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # a CSR matrix: values, their columns, and each row's start


class NormalMap(NamedTuple):
    plane: Plane
    kernel: NormalJumps | OblongJumps
    weights: np.ndarray  # along x
    largest: np.ndarray  # by tile, the largest deme in reach

    def deme(self, cell: int) -> int:
        return deme_in(self.plane, cell)

    def rates(self, cell: int) -> Rates:
        return rates_in(self.plane, cell)

    def has_lookdown(self) -> bool:
        return False

    def is_uniform(self) -> bool:
        return len(self.plane.turnover) == 0

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        return until_accepted(self, cell, draw, fresh)

    def attempt(self, cell: int, draw: int, fresh: int, failed: int) -> Attempt:
        draw, fresh = chain(draw, fresh)
        support = len(self.weights)
        # Give up on rejection once it has cost about as much as weighing every cell in reach.
        if failed == uint32(16 + support * support // 8):
            total = _weigh(self, cell, np.inf)[1]
            parent = _weigh(self, cell, product(total, unit(draw)))[0]
            return Attempt(True, parent, below(fresh, deme_in(self.plane, parent)), draw, fresh)
        bound = bound_within(self.plane, self.largest, cell, support // 2)
        dx, dy = jump(self.kernel, draw, uint64(0))
        (parent, slots), level = arrival(self.plane, cell, dx, dy), below(fresh, bound)
        return Attempt(level < slots, parent, level, draw, fresh)


@register_jitable
def _weigh(tables: NormalMap, cell: int, enough: float) -> tuple[int, float]:
    """Add up the weights of a cell's parents until they reach `enough`: the last parent, and the sum."""
    reach, total = len(tables.weights) // 2, 0.0
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            parent = landing(tables.plane, cell, dx, dy)
            weight = product(
                weight_down(tables.kernel, tables.weights, dy + reach), tables.weights[dx + reach]
            )
            total = fma(weight, float(deme_in(tables.plane, parent)), total)
            if total >= enough:
                return parent, total
    return cell, total


def weights_on(landscape: KernelMap, sigma: float) -> np.ndarray:
    """The kernel along one axis, without the steps that would leave a closed map from anywhere."""
    return normal_weights(sigma, max(landscape.demes.shape) - 1 if landscape.edges == "closed" else 2**31)


def tabulate(landscape: KernelMap, weights: np.ndarray, down: np.ndarray | None = None) -> Scenario:
    """`down` has the weights along y, where they differ from those along x."""
    kernel = normal_jumps(weights) if down is None else oblong_jumps(weights, down)
    plane, turnover = plane_of(landscape)
    largest = largest_within(plane, tile_maxima(plane), len(weights) // 2)
    return scenario_on(plane, NormalMap(plane, kernel, weights, largest), turnover)


def _along(length: int, wraps: bool, weights: np.ndarray) -> sparse.csr_array:
    """The weight from each position on an axis to each other."""
    steps = np.arange(len(weights)) - len(weights) // 2
    if wraps:  # add up the steps that land together here, in a fixed order
        folded = np.bincount(steps % length, weights)
        steps, weights = np.flatnonzero(folded), folded[folded > 0]
    origins = np.repeat(np.arange(length), len(steps))
    ends = (origins + np.tile(steps, length)) % (length if wraps else 2**62)
    shares = np.tile(weights, length)
    kept = (ends < length) & (shares > 0)
    return sparse.csr_array((shares[kept], (origins[kept], ends[kept])), shape=(length, length))


@cpu_kernel
def _pairs(demes: np.ndarray, down: Rows, across: Rows, room: int) -> Rows:
    width, used = demes.shape[1], 0
    shares, parents, starts = np.empty(room), np.empty(room, np.int32), np.zeros(demes.size + 1, np.int32)
    for cell in range(demes.size):
        y, x = divmod(cell, width)
        for i in range(down[2][y], down[2][y + 1] if demes[y, x] else 0):
            for j in range(across[2][x], across[2][x + 1]):
                if demes[down[1][i], across[1][j]]:
                    shares[used], parents[used] = down[0][i] * across[0][j], down[1][i] * width + across[1][j]
                    used += 1
        starts[cell + 1] = used
    return shares[:used], parents[:used], starts


def as_matrix(landscape: KernelMap, weights: np.ndarray, along_y: np.ndarray | None = None) -> MatrixMap:
    """The same landscape, closed or wrapped, with every pair of habitat cells in reach listed."""
    demes = np.ascontiguousarray(landscape.demes, np.int64)
    axes = [
        _along(length, landscape.edges == "wrap", each)
        for length, each in zip(demes.shape, (weights if along_y is None else along_y, weights), strict=True)
    ]
    down, across = [(axis.data, axis.indices.astype(np.int32), axis.indptr.astype(np.int32)) for axis in axes]
    pairs = _pairs(demes, down, across, int(np.count_nonzero(demes)) * len(weights) ** 2)
    return MatrixMap(demes, landscape.turnover, sparse.csr_array(pairs, shape=(demes.size, demes.size)))
