"""A habitat map with Clark's kernel.

No jump is out of reach, so one bound on the demes would make a distant city slow down every lone cell.
Each tile has a radius instead: jumps within it are tried against the demes nearby, the rest against all.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from driftkernels.coalescence import jumps
from driftkernels.coalescence.jumps import (
    FAR,
    Clark,
    MatchedClarkJumps,
    clark_beyond,
    offset_beyond,
)
from driftkernels.coalescence.landscape import Clark2Dt, KernelMap
from driftkernels.coalescence.scenarios.interface import Attempt, Rates, Scenario, until_accepted
from driftkernels.coalescence.scenarios.plane import (
    Plane,
    arrival,
    deme_in,
    largest_within,
    nearest_tile,
    plane_of,
    rates_in,
    scenario_on,
    tile_maxima,
)
from driftkernels.portable import fma, leading_zeros, product
from driftkernels.random import below, chain, unit

RADII = 33  # the jumps within radius number r go at most 2**r - 1 cells along an axis


class ClarkMap(NamedTuple):
    plane: Plane
    kernel: Clark | MatchedClarkJumps
    beyond: np.ndarray  # the share of jumps beyond each radius
    hopeless: float  # the share of jumps too long to end on a closed map
    radius: np.ndarray  # by tile
    nearby: np.ndarray  # by tile, the largest deme within its radius
    largest: np.uint64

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
        row, column, distance = nearest_tile(self.plane, cell)
        radius, nearby = uint64(self.radius[row, column]), uint64(self.nearby[row, column])
        if uint64(distance) >> radius:  # the map is out of this radius, and of some larger one
            radius, nearby = uint64(63) - leading_zeros(distance), self.plane.outside_deme
        split = self.beyond[radius]
        near = product(1.0 - split, float(nearby))
        both = fma(split - self.hopeless, float(self.largest), near)
        side, length = chain(draw, fresh)
        draw, fresh = chain(side, length)
        is_near = product(unit(side), both) <= near
        least, most = (split, 1.0) if is_near else (self.hopeless, split)
        dx, dy = offset_beyond(self.kernel, fma(unit(length), most - least, least), draw)
        (parent, slots), level = (
            arrival(self.plane, cell, dx, dy),
            below(fresh, nearby if is_near else self.largest),
        )
        return Attempt(level < slots, parent, level, draw, fresh)


def tabulate(landscape: KernelMap, kernel: Clark2Dt) -> Scenario:
    plane, turnover = plane_of(landscape)
    maxima = tile_maxima(plane)
    height, width = plane.demes.shape
    drawn = jumps.tabulate(kernel)
    tabled = drawn if isinstance(drawn, MatchedClarkJumps) else Clark(float(kernel.shape), float(kernel.tail))
    diagonal = math.isqrt(height**2 + width**2) + 1 + (max(kernel.stay_x, kernel.stay_y) > 1)
    longest = diagonal / min(kernel.aspect, 1) if landscape.edges == "closed" else FAR
    hopeless = clark_beyond(kernel, longest) if landscape.edges == "closed" else 0.0
    radii = [
        kernel.staying_radius,
        *((2**radius - 0.5) / max(kernel.aspect, 1) for radius in range(1, RADII)),
    ]
    beyond = np.array([clark_beyond(kernel, min(radius, longest)) for radius in radii])
    largest = max(np.uint64(maxima.max()), plane.outside_deme)
    radius, nearby = np.zeros(maxima.shape, np.uint8), np.zeros_like(maxima)
    fewest_tries = np.full(maxima.shape, np.inf)
    for candidate in range(max(height, width).bit_length() + 1):
        bound = largest_within(plane, maxima, 2**candidate - 1)
        tries = (1 - beyond[candidate]) * bound + (beyond[candidate] - hopeless) * float(largest)
        better = tries < fewest_tries
        radius[better], nearby[better], fewest_tries[better] = candidate, bound[better], tries[better]
    tables = ClarkMap(plane, tabled, beyond, hopeless, radius, nearby, largest)
    return scenario_on(plane, tables, turnover)
