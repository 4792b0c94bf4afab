"""A noise landscape on a torus."""

from typing import NamedTuple

from numba import uint64

from driftkernels.coalescence import jumps, noise
from driftkernels.coalescence.cells import position, shifted
from driftkernels.coalescence.jumps import Jumps, jump, jump_away
from driftkernels.coalescence.landscape import Noise
from driftkernels.coalescence.noise import NoiseTables, is_habitat
from driftkernels.coalescence.scenarios.infinite import uniform_rates
from driftkernels.coalescence.scenarios.interface import Attempt, Rates, Scenario, deme, until_accepted
from driftkernels.random import chain


class Patches(NamedTuple):
    kernel: Jumps
    field: NoiseTables
    everywhere: Rates

    def deme(self, cell: int) -> int:
        x, y = position(cell)
        return uint64(is_habitat(self.field, x, y))

    def rates(self, cell: int) -> Rates:
        return self.everywhere

    def has_lookdown(self) -> bool:
        return False

    def is_uniform(self) -> bool:
        return True

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        return until_accepted(self, cell, draw, fresh)

    def attempt(self, cell: int, draw: int, fresh: int, failed: int) -> Attempt:
        # Only a first try that stays is skipped. Later ones may stay, so even a lone cell ends the search.
        draw, fresh = chain(draw, fresh)
        dx, dy = jump(self.kernel, draw, fresh) if failed else jump_away(self.kernel, draw, fresh)
        parent = shifted(cell, dx, dy)
        return Attempt(deme(self, parent) > 0, parent, uint64(0), draw, fresh)


def tabulate(landscape: Noise) -> Scenario:
    kernel = jumps.tabulate(landscape.kernel)
    tables = Patches(kernel, noise.tabulate(landscape.field), uniform_rates(kernel.leaving, 1))
    return Scenario(tables, mobility=kernel.leaving)
