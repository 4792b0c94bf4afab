"""Fitting lineages into an older epoch's landscape. Like every event, it is a pure function of the slot."""

import math
from typing import Any

import numpy as np
from numba import int64, uint64
from numba.extending import register_jitable

from driftkernels import sums
from driftkernels.arrays import empty, on_backend, on_host, zeros
from driftkernels.backend import Backend
from driftkernels.coalescence.cells import cell_at, position, positions, shifted
from driftkernels.coalescence.lineages import KEY, LINEAGE
from driftkernels.coalescence.scenarios.interface import Scenario, deme, move, rates
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.loops import Loop, first_above
from driftkernels.portable import high_product, leading_zeros
from driftkernels.random import below, chain, hashed

SHUFFLE, SWAP, FORCED = (np.uint64(purpose << 56) for purpose in (1, 2, 3))
FITS, CROWDED, HOMELESS = range(3)  # a lineage's slot exists, is beyond its cell's size, or has no habitat


class DoesNotFit(ValueError):
    """Lineages are where an epoch has no room for them, and its fix-up is `abort`."""


def demes_at(scenario: Scenario, cells: np.ndarray) -> np.ndarray:
    lineages = np.zeros(len(cells), LINEAGE)
    lineages["cell"] = cells
    return demes_under("cpu", scenario.tables, lineages)


def demes_under(backend: Backend, tables: Any, lineages: Any) -> Any:
    """The size of each lineage's cell, in the back end's memory."""
    demes = empty(backend, len(lineages), np.uint64)
    _read_demes(backend, len(lineages), tables, lineages, demes)
    return demes


def fix_up(timeline: Timeline, number: int, live: np.ndarray, old_demes: np.ndarray | None) -> np.ndarray:
    """A copy of some lineages, after the forced moves at the start of a timeline's epoch."""
    epoch, live = timeline.epochs[number], live.copy()
    old_demes = None if old_demes is None else old_demes.astype(np.uint64)
    fit_in("cpu", epoch, epoch.scenario.tables, timeline.run_table(number, -1), live, old_demes)
    return live


def fit_in(backend: Backend, epoch: Epoch, tables: Any, runs: np.ndarray, live: Any, old_demes: Any) -> None:
    """Make the forced moves into an epoch, in place. `tables` are its scenario's, and `runs` has the keys.

    If `old_demes` is None, the lineages' levels are taken as the slots that they are in.
    """
    scenario, count = epoch.scenario, len(live)
    tables, runs = on_backend(backend, (tables, runs))
    demes = demes_under(backend, tables, live)
    if old_demes is not None:
        _shuffle(backend, count, live, runs, old_demes, demes)
    states, occurs = empty(backend, count, np.int8), zeros(backend, 3, np.int8)
    _classify(backend, count, live, demes, states, occurs)
    _, crowded, homeless = on_host(occurs)

    def cells_of(state: int) -> np.ndarray:
        return sums.sums_of(_note_cells, backend, count, live, states, state)[0][0]

    when = f"at {epoch.start:g} generations,"
    if homeless and epoch.out_of_habitat == "abort":
        problem = f"{when} lineages are in cells that are not habitat: {_listed(cells_of(HOMELESS))}"
        raise DoesNotFit(f"{problem}. Set `out_of_habitat` to `nearest` or `uniform`.")
    if homeless and epoch.out_of_habitat == "uniform" and scenario.mosaic:
        raise DoesNotFit("no place is uniform over tiles or an `outside` map. Set `out_of_habitat: nearest`.")
    if crowded and epoch.out_of_deme == "abort":
        problem = f"{when} lineages are in slots beyond the size of their cells: {_listed(cells_of(CROWDED))}"
        raise DoesNotFit(f"{problem}. Set `out_of_deme: disperse`.")
    if crowded:
        _disperse(backend, count, tables, live, runs, states)
    if homeless and epoch.out_of_habitat == "nearest":
        period, cells = scenario.extent if scenario.wraps and scenario.extent else (0, 0), cells_of(HOMELESS)
        radii = _radii(scenario.tables, period, cells)
        _nearest(backend, count, tables, live, runs, states, period, cells, radii)
    elif homeless:
        width, height = scenario.extent or (0, 0)
        _anywhere(backend, count, tables, live, runs, states, width, _before(scenario.tables, width, height))


def _listed(cells: np.ndarray, most: int = 5) -> str:
    x, y = positions(cells)
    more = f" and {len(x) - most:,} more" if len(x) > most else ""
    return ", ".join(f"(x {x[at]}, y {y[at]})" for at in range(min(most, len(x)))) + more


@Loop
def _read_demes(at: int, tables: Any, lineages: np.ndarray, demes: np.ndarray) -> None:
    demes[at] = deme(tables, lineages[at]["cell"])


@Loop
def _shuffle(at: int, live: np.ndarray, runs: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Lookdown piles lineages on low levels, so put those of a shrinking cell in uniformly random slots.

    This is the swap-or-not permutation of Hoang, Morris and Rogaway, which suits any size, however small.
    """
    if not 0 < new[at] < old[at]:
        return
    lineage = live[at]
    cell, level, key, size = lineage["cell"], lineage["level"], runs[lineage["run"], KEY], old[at]
    for turn in range(32 + 4 * (64 - int64(leading_zeros(size)))):
        tag = uint64(turn) << uint64(48)
        drawn = below(hashed(cell, SHUFFLE | tag, key)[0], size)
        partner = drawn - level if drawn >= level else (drawn + size - level) % size
        if hashed(cell, SWAP | tag | max(level, partner), key)[0] & uint64(1):
            level = partner
    lineage["level"] = level


@Loop
def _classify(at: int, live: np.ndarray, demes: np.ndarray, states: np.ndarray, occurs: np.ndarray) -> None:
    state = FITS if live[at]["level"] < demes[at] else CROWDED if demes[at] else HOMELESS
    states[at] = state
    if not occurs[state]:
        occurs[state] = 1


@Loop
def _note_cells(at: int, table: sums.Table, live: np.ndarray, states: np.ndarray, state: int) -> None:
    if states[at] == state:
        sums.add(table, 1, live[at]["cell"], 0, 0, 0)


@inlined
def _forced(lineage: Any, runs: np.ndarray) -> tuple[int, int]:
    return hashed(lineage["cell"], FORCED | lineage["level"], runs[lineage["run"], KEY])


@Loop
def _disperse(at: int, tables: Any, live: np.ndarray, runs: np.ndarray, states: np.ndarray) -> None:
    if states[at] != CROWDED:
        return
    lineage = live[at]
    choice, bits = _forced(lineage, runs)
    rate, leaving = rates(tables, lineage["cell"])[:2]
    if high_product(choice, rate) < leaving:
        draw, fresh = chain(choice, bits)
        lineage["cell"], lineage["level"] = move(tables, lineage["cell"], draw, fresh)
    else:
        lineage["level"] = below(bits, deme(tables, lineage["cell"]))


@cpu_kernel
def _before(tables: Any, width: int, height: int) -> np.ndarray:
    """The slots before each cell of a map, row by row, and lastly all."""
    before = np.zeros(width * height + 1, np.uint64)
    for number in range(width * height):
        before[number + 1] = before[number] + deme(tables, cell_at(number % width, number // width))
    return before


@Loop
def _anywhere(
    at: int,
    tables: Any,
    live: np.ndarray,
    runs: np.ndarray,
    states: np.ndarray,
    width: int,
    before: np.ndarray,
) -> None:
    if states[at] != HOMELESS:
        return
    lineage = live[at]
    cell, bits = _forced(lineage, runs)
    if width:
        number = first_above(before, 0, len(before), high_product(cell, before[len(before) - 1])) - 1
        cell = cell_at(number % width, number // width)
    while not deme(tables, cell):  # on a torus, all but a vanishing share of demes are of one size
        cell, bits = chain(cell, bits)
    lineage["cell"], lineage["level"] = cell, below(bits, deme(tables, cell))


@register_jitable
def _root(square: int) -> int:
    """The least integer whose square is at least this."""
    return int64(math.ceil(math.sqrt(float(max(square, 0)))))


@register_jitable
def _search_ring(tables: Any, period: tuple[int, int], home: int, radius: int, bits: int) -> tuple[int, int]:
    """A cell chosen by size among the nearest habitat `radius` to under radius + 1 away, and its deme."""
    beyond = (radius + 1) * (radius + 1)
    nearest, slots, chosen, size = beyond, uint64(0), uint64(home), uint64(0)
    for dy in range(-radius, radius + 1):
        for distance in range(_root(radius * radius - dy * dy), _root(beyond - dy * dy)):
            for dx in range(-distance, distance + 1, max(1, 2 * distance)):
                x, y = position(shifted(home, dx, dy))
                cell = cell_at(x % period[0], y % period[1]) if period[0] else cell_at(x, y)
                square, here = dx * dx + dy * dy, deme(tables, cell)
                if here and square <= nearest:
                    nearest, slots = square, here + (slots if square == nearest else uint64(0))
                    if high_product(hashed(bits, cell, uint64(0))[0], slots) < here:
                        chosen, size = cell, here
    return chosen, size


@cpu_kernel
def _radii(tables: Any, period: tuple[int, int], cells: np.ndarray) -> np.ndarray:
    """Of each cell's nearest ring with habitat, which is hardly nearer than that of the cell before."""
    radii, radius, (last_x, last_y) = np.empty(len(cells), np.int64), 0, position(cells[0])
    for at in range(len(cells)):
        x, y = position(cells[at])
        radius, last_x, last_y = max(1, radius - abs(x - last_x) - abs(y - last_y)), x, y
        while not _search_ring(tables, period, cells[at], radius, uint64(0))[1]:
            radius += 1
        radii[at] = radius
    return radii


@Loop
def _nearest(
    at: int,
    tables: Any,
    live: np.ndarray,
    runs: np.ndarray,
    states: np.ndarray,
    period: tuple[int, int],
    cells: np.ndarray,
    radii: np.ndarray,
) -> None:
    if states[at] != HOMELESS:
        return
    lineage = live[at]
    (choice, bits), home = _forced(lineage, runs), lineage["cell"]
    cell, size = _search_ring(
        tables, period, home, radii[first_above(cells, 0, len(cells), home) - 1], choice
    )
    lineage["cell"], lineage["level"] = cell, below(bits, size)
