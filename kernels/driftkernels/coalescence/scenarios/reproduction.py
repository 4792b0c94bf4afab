"""A map whose individuals differ in how many offspring they send out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.scenarios.interface import Rates, Scenario, move
from driftkernels.coalescence.scenarios.plane import Mosaic, Plane, deme_in, plane_of, rates_in, scenario_on
from driftkernels.random import below, hashed

HEAVIEST = 2**32 - 1


class Weighted(NamedTuple):
    parents: Any  # the tables of a map that has each cell's offspring for its deme
    plane: Plane | Mosaic

    def deme(self, cell: int) -> int:
        return deme_in(self.plane, cell)

    def rates(self, cell: int) -> Rates:
        return rates_in(self.plane, cell)

    def has_lookdown(self) -> bool:
        return False

    def is_uniform(self) -> bool:
        return len(self.plane.turnover) == 0

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        parent = move(self.parents, cell, draw, fresh)[0]
        return parent, below(hashed(draw, fresh, uint64(0))[0], deme_in(self.plane, parent))


def tabulate(landscape: KernelMap, tabulate_plain: Callable[[KernelMap], Scenario]) -> Scenario:
    plane, turnover = plane_of(landscape)
    parents = tabulate_plain(_with_offspring_for_demes(landscape)).tables
    return scenario_on(plane, Weighted(parents, plane), turnover)


def _with_offspring_for_demes(landscape: KernelMap) -> KernelMap:
    """In whole numbers, out of 2**32 for the most."""
    inside, each = landscape.demes * landscape.reproduction, landscape.outside_reproduction
    unit = max(inside.max(), landscape.largest_outside * each) / HEAVIEST

    def whole(offspring: Any) -> Any:
        return np.minimum(np.ceil(offspring / unit), HEAVIEST).astype(np.int64)

    around = landscape.surroundings
    return replace(
        landscape,
        demes=whole(inside),
        turnover=1.0,
        outside=int(whole(landscape.outside_deme * each)),
        surroundings=around and replace(around, coarse=whole(around.coarse * each)),
        reproduction=None,
    )
