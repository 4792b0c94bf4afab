"""Fitting lineages into an older epoch's landscape. Like every event, it is a pure function of the slot."""

import math
from typing import Any

import numpy as np
from numba import int64, uint64
from numba.extending import register_jitable

from driftkernels.coalescence.cells import cell_at, position, positions, shifted
from driftkernels.coalescence.lineages import KEY
from driftkernels.coalescence.scenarios.interface import Scenario, deme, move, rates
from driftkernels.coalescence.timeline import Timeline
from driftkernels.compiled import cpu_kernel
from driftkernels.portable import high_product, leading_zeros
from driftkernels.random import below, chain, hashed

SHUFFLE, SWAP, FORCED = (np.uint64(purpose << 56) for purpose in (1, 2, 3))


class DoesNotFit(ValueError):
    """Lineages are where an epoch has no room for them, and its fix-up is `abort`."""


def demes_at(scenario: Scenario, cells: np.ndarray) -> np.ndarray:
    return _demes_at(scenario.tables, np.ascontiguousarray(cells))


def fix_up(timeline: Timeline, number: int, live: np.ndarray, old_demes: np.ndarray | None) -> np.ndarray:
    """The lineages after the forced moves at the start of an epoch.

    Without `old_demes`, their levels are taken as the slots that they are in.
    """
    epoch, live = timeline.epochs[number], live.copy()
    scenario, cells, levels = epoch.scenario, live["cell"].copy(), live["level"].copy()
    keys = timeline.run_table(number, -1)[live["run"], KEY]
    demes = demes_at(scenario, cells)
    if old_demes is not None:
        _shuffle(cells, levels, keys, old_demes.astype(np.uint64), demes)
    homeless, crowded = np.flatnonzero(demes == 0), np.flatnonzero((demes > 0) & (levels >= demes))
    when = f"at {epoch.start:g} generations,"
    if len(homeless) and epoch.out_of_habitat == "abort":
        problem = f"{when} lineages are in cells that are not habitat: {_listed(cells[homeless])}"
        raise DoesNotFit(f"{problem}. Set `out_of_habitat` to `nearest` or `uniform`.")
    if len(homeless) and epoch.out_of_habitat == "uniform" and scenario.mosaic:
        raise DoesNotFit("no place is uniform over tiles or an `outside` map. Set `out_of_habitat: nearest`.")
    if len(crowded) and epoch.out_of_deme == "abort":
        problem = f"{when} lineages are in slots beyond the size of their cells: {_listed(cells[crowded])}"
        raise DoesNotFit(f"{problem}. Set `out_of_deme: disperse`.")
    if len(crowded):
        _disperse(scenario.tables, cells, levels, keys, crowded)
    if len(homeless) and epoch.out_of_habitat == "nearest":
        period = scenario.extent if scenario.wraps and scenario.extent else (0, 0)
        _nearest(scenario.tables, period, cells, levels, keys, homeless[np.argsort(cells[homeless])])
    elif len(homeless):
        _anywhere(scenario.tables, scenario.extent or (0, 0), cells, levels, keys, homeless)
    live["cell"], live["level"] = cells, levels
    return live


def _listed(cells: np.ndarray, most: int = 5) -> str:
    x, y = positions(np.unique(cells))
    more = f" and {len(x) - most:,} more" if len(x) > most else ""
    return ", ".join(f"(x {x[at]}, y {y[at]})" for at in range(min(most, len(x)))) + more


@cpu_kernel
def _demes_at(tables: Any, cells: np.ndarray) -> np.ndarray:
    demes = np.empty(len(cells), np.uint64)
    for at, cell in enumerate(cells):
        demes[at] = deme(tables, cell)
    return demes


@cpu_kernel
def _shuffle(
    cells: np.ndarray, levels: np.ndarray, keys: np.ndarray, old: np.ndarray, new: np.ndarray
) -> None:
    """Lookdown piles lineages on low levels, so put those of a shrinking cell in uniformly random slots.

    This is the swap-or-not permutation of Hoang, Morris and Rogaway, which suits any size, however small.
    """
    for at in range(len(cells)):
        if not 0 < new[at] < old[at]:
            continue
        cell, level, key, size = cells[at], levels[at], keys[at], old[at]
        for turn in range(32 + 4 * (64 - int64(leading_zeros(size)))):
            tag = uint64(turn) << uint64(48)
            partner = (below(hashed(cell, SHUFFLE | tag, key)[0], size) + size - level) % size
            if hashed(cell, SWAP | tag | max(level, partner), key)[0] & uint64(1):
                level = partner
        levels[at] = level


@register_jitable
def _forced(cells: np.ndarray, levels: np.ndarray, keys: np.ndarray, at: int) -> tuple[int, int]:
    return hashed(cells[at], FORCED | levels[at], keys[at])


@cpu_kernel
def _disperse(tables: Any, cells: np.ndarray, levels: np.ndarray, keys: np.ndarray, who: np.ndarray) -> None:
    for at in who:
        choice, bits = _forced(cells, levels, keys, at)
        rate, leaving = rates(tables, cells[at])[:2]
        if high_product(choice, rate) < leaving:
            draw, fresh = chain(choice, bits)
            cells[at], levels[at] = move(tables, cells[at], draw, fresh)
        else:
            levels[at] = below(bits, deme(tables, cells[at]))


@cpu_kernel
def _anywhere(
    tables: Any,
    extent: tuple[int, int],
    cells: np.ndarray,
    levels: np.ndarray,
    keys: np.ndarray,
    who: np.ndarray,
) -> None:
    width, height = extent
    before = np.zeros(width * height + 1, np.uint64)
    for number in range(width * height):
        before[number + 1] = before[number] + deme(tables, cell_at(number % width, number // width))
    for at in who:
        cell, bits = _forced(cells, levels, keys, at)
        if width:
            number = np.searchsorted(before, high_product(cell, before[-1]), side="right") - 1
            cell = cell_at(number % width, number // width)
        while not deme(tables, cell):  # on a torus, all but a vanishing share of demes are of one size
            cell, bits = chain(cell, bits)
        cells[at], levels[at] = cell, below(bits, deme(tables, cell))


@register_jitable
def _root(square: int) -> int:
    """The least integer whose square is at least this."""
    return int64(math.ceil(math.sqrt(max(square, 0))))


@register_jitable
def _search_ring(tables: Any, period: tuple[int, int], home: int, radius: int, bits: int) -> tuple[int, int]:
    """A cell chosen by size among the nearest habitat `radius` to under radius + 1 away, and its deme."""
    nearest, slots, chosen, size = (radius + 1) ** 2, uint64(0), uint64(home), uint64(0)
    for dy in range(-radius, radius + 1):
        for distance in range(_root(radius**2 - dy**2), _root((radius + 1) ** 2 - dy**2)):
            for dx in range(-distance, distance + 1, max(1, 2 * distance)):
                x, y = position(shifted(home, dx, dy))
                cell = cell_at(x % period[0], y % period[1]) if period[0] else cell_at(x, y)
                square, here = dx**2 + dy**2, deme(tables, cell)
                if here and square <= nearest:
                    nearest, slots = square, here + (slots if square == nearest else uint64(0))
                    if high_product(hashed(bits, cell, uint64(0))[0], slots) < here:
                        chosen, size = cell, here
    return chosen, size


@cpu_kernel
def _nearest(
    tables: Any,
    period: tuple[int, int],
    cells: np.ndarray,
    levels: np.ndarray,
    keys: np.ndarray,
    who: np.ndarray,
) -> None:
    """`who` is in the order of their cells: habitat is hardly nearer to one than it was to the one before."""
    radius, (last_x, last_y) = 0, position(cells[who[0]])
    for at in who:
        choice, bits = _forced(cells, levels, keys, at)
        x, y = position(cells[at])
        radius, last_x, last_y = max(1, radius - abs(x - last_x) - abs(y - last_y)), x, y
        cell, size = _search_ring(tables, period, cells[at], radius, choice)
        while not size:
            radius += 1
            cell, size = _search_ring(tables, period, cells[at], radius, choice)
        cells[at], levels[at] = cell, below(bits, size)
