"""A river along row 0, one individual a cell, down which the current carries most seeds."""

from typing import NamedTuple

from numba import uint64

from driftkernels.coalescence.cells import position, shifted
from driftkernels.coalescence.scenarios.interface import Scenario, rates_of
from driftkernels.random import unit


class River(NamedTuple):
    from_upstream: float

    def deme(self, cell):
        x, y = position(cell)
        return uint64(y == 0)

    def rates(self, cell):
        # The turnover, the share of parents that may be in another cell, the deme, and whether it speciates.
        return rates_of(1.0, 1.0, 1, True)

    def move(self, cell, draw, fresh):
        step = -1 if unit(fresh) <= self.from_upstream else 1
        return shifted(cell, step, 0), uint64(0)


def scenario(from_upstream):
    return Scenario(River(float(from_upstream)))
