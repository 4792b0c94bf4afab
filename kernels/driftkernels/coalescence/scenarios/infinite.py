"""Uniform habitat on a torus."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from driftkernels.coalescence import jumps
from driftkernels.coalescence.cells import shifted
from driftkernels.coalescence.jumps import Jumps, jump, jump_away
from driftkernels.coalescence.landscape import Infinite, Normal
from driftkernels.coalescence.scenarios.interface import Rates, Scenario, rates_of
from driftkernels.compiled import cpu_kernel
from driftkernels.random import below, chain


class Torus(NamedTuple):
    kernel: Jumps
    slots: np.uint64
    skips_stays: bool
    everywhere: Rates

    def deme(self, cell: int) -> np.uint64:
        return self.slots

    def rates(self, cell: int) -> Rates:
        return self.everywhere

    def has_lookdown(self) -> bool:
        return bool(self.slots > 1)

    def is_uniform(self) -> bool:
        return True

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        if not self.skips_stays:
            dx, dy = jump(self.kernel, fresh, uint64(0))
            return shifted(cell, dx, dy), uint64(0)
        more, level = chain(draw, fresh)
        dx, dy = jump_away(self.kernel, fresh, more)
        return shifted(cell, dx, dy), below(level, self.slots)


@cpu_kernel
def _rates(leaving: float, slots: int) -> Rates:
    return rates_of(1.0, leaving, slots, True)


def uniform_rates(leaving: float, slots: int) -> Rates:
    return tuple(map(np.uint64, _rates(leaving, slots)))  # type: ignore[return-value]


def tabulate(landscape: Infinite) -> Scenario:
    kernel = jumps.tabulate(landscape.kernel)
    # Where few jumps stay and there are no levels to choose, skipping costs more random bits than it saves.
    plain = landscape.deme == 1 and isinstance(landscape.kernel, Normal) and landscape.kernel.sigma >= 1
    leaving = 1.0 if plain else kernel.leaving
    tables = Torus(kernel, np.uint64(landscape.deme), not plain, uniform_rates(leaving, landscape.deme))
    return Scenario(tables, mobility=leaving, large_demes=landscape.deme > 4, costly_moves=not plain)
