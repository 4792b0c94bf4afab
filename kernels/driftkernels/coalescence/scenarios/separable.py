"""Normal dispersal over tiles, surroundings or uneven reproduction, with no rejection.

The kernel is a product of its two axes. So a parent's row can be drawn first, by the weight that each row has
within reach, and then its column in that row. Each cell needs two tables as long as the kernel is wide.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from driftkernels.coalescence.alias import alias_table, pick
from driftkernels.coalescence.cells import position, shifted
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.scenarios.interface import Rates, Scenario, chained_move
from driftkernels.coalescence.scenarios.plane import deme_in, landing, on_map, plane_of, rates_in, scenario_on
from driftkernels.compiled import cpu_kernel
from driftkernels.random import below, chain, high


class Window(NamedTuple):
    """The cells that have tables. Along its border, and so beyond it, all within reach is uniform."""

    left: int
    top: int
    width: int
    height: int


class Separable(NamedTuple):
    plane: Any
    down: np.ndarray  # by the window's row and column, an alias table of the steps to other rows
    across: np.ndarray  # likewise within a row, with the rows in reach above and below the window
    demes: np.ndarray  # of the window and all within reach of it
    left: np.int64
    top: np.int64

    def deme(self, cell: int) -> int:
        return deme_in(self.plane, cell)

    def rates(self, cell: int) -> Rates:
        return rates_in(self.plane, cell)

    def has_lookdown(self) -> bool:
        return False

    def is_uniform(self) -> bool:
        return len(self.plane.turnover) == 0

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        return chained_move(self, cell, fresh, chain(draw, fresh)[0])

    def chained_move(self, cell: int, fresh: int, more: int) -> tuple[int, int]:
        height, width, steps = self.down.shape
        x, y = position(cell)
        x, y = on_map(self.plane, x, y)
        row, column = (
            uint64(min(max(y - self.top, 0), height - 1)),
            uint64(min(max(x - self.left, 0), width - 1)),
        )
        down = uint64(pick(self.down[row, column], high(fresh)))
        across = uint64(pick(self.across[row + down, column], uint32(fresh)))
        dx, dy = int64(across) - (steps >> 1), int64(down) - (steps >> 1)
        parent = landing(self.plane, cell, dx, dy) if self.plane.wraps else shifted(cell, dx, dy)
        return parent, below(more, self.demes[row + down, column + across])


def window_of(landscape: KernelMap, reach: int) -> Window:
    (bottom, right), left, top = landscape.demes.shape, 0, 0
    if around := landscape.surroundings:
        rows, columns = (size * around.scale for size in around.coarse.shape)
        left, right = min(left, around.left), max(right, around.left + columns)
        top, bottom = min(top, around.top), max(bottom, around.top + rows)
    margin = reach + 1 if landscape.outside_deme else 0
    return Window(left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin)


def entries(landscape: KernelMap, steps: int) -> int:
    """In the larger of the two tables."""
    window = window_of(landscape, steps // 2)
    return (window.height + steps) * (window.width + 1) * steps


def tabulate(landscape: KernelMap, across: np.ndarray, down: np.ndarray | None) -> Scenario:
    plane, turnover = plane_of(landscape)
    reach = len(across) // 2
    window = window_of(landscape, reach)
    factors = 1.0 if landscape.reproduction is None else landscape.reproduction
    offspring = _written_out(landscape, window, reach, factors, landscape.outside_reproduction)
    demes = _written_out(landscape, window, reach, 1.0, 1.0).astype(np.uint32, order="C")
    columns = np.zeros((len(offspring), window.width, len(across)), np.uint64)
    in_reach = np.zeros((len(offspring), window.width))
    _along_rows(np.ascontiguousarray(offspring), across, columns, in_reach)
    by_column = np.zeros((window.width, window.height, len(across)), np.uint64)
    _along_rows(in_reach.T.copy(), across if down is None else down, by_column, np.zeros(by_column.shape[:2]))
    rows = np.ascontiguousarray(by_column.swapaxes(0, 1))
    tables = Separable(plane, rows, columns, demes, np.int64(window.left), np.int64(window.top))
    return scenario_on(plane, tables, turnover)


def _written_out(
    landscape: KernelMap, window: Window, reach: int, factors: Any, outside: float
) -> np.ndarray:
    """The demes in the window and within reach of it, times a factor on the map and one `outside` it."""
    inside = landscape.demes * factors
    if landscape.edges in ("tile", "wrap"):
        return np.pad(inside, reach, "wrap")
    left, top = reach - window.left, reach - window.top
    found = np.full((window.height + 2 * reach, window.width + 2 * reach), landscape.outside_deme * outside)
    if around := landscape.surroundings:
        fine = (around.coarse * outside).repeat(around.scale, 0).repeat(around.scale, 1)
        found[top + around.top :, left + around.left :][: fine.shape[0], : fine.shape[1]] = fine
    found[top:, left:][: inside.shape[0], : inside.shape[1]] = inside
    return found


@cpu_kernel
def _along_rows(values: np.ndarray, kernel: np.ndarray, tables: np.ndarray, totals: np.ndarray) -> None:
    """For each stretch of a row, the alias table of its values times the kernel, and their sum."""
    weights = np.empty(len(kernel))
    for row in range(tables.shape[0]):
        for column in range(tables.shape[1]):
            for step in range(len(kernel)):
                weights[step] = kernel[step] * values[row, column + step]
                totals[row, column] += weights[step]
            if totals[row, column] > 0:
                for step, entry in enumerate(alias_table(weights)):
                    tables[row, column, step] = entry
