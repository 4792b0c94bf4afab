"""Plain ways to spend a plan's budget, with which the plan is compared. All of them keep its locks."""

import numpy as np
import xarray as xr

from driftlab.planning.units import ROUNDING, Units, read
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

MIDDLES = 64  # places that are tried as the middle of one block


def choose_reference(units: PathLike, reference: str, seed: int, path: PathLike) -> None:
    """Write the units that one of `study.plans.REFERENCES` takes."""
    chosen = reference_of(read(units), reference, seed).astype(np.int8)
    dataset = xr.Dataset({"chosen": ("unit", chosen, {"long_name": "1 for the chosen units"})})
    artefacts.write(dataset, path, artefacts.derived("chosen", [units]))


def reference_of(units: Units, reference: str, seed: int) -> np.ndarray:
    """Whether it takes each unit."""
    money = units.budget * (1 + ROUNDING / 2) - units.cost[units.locked_in].sum()
    affordable = np.flatnonzero(units.available & (units.cost <= money))
    order = np.random.default_rng(seed).permutation(affordable)
    if reference == "cheapest":
        # The lowest price buys the most land. Among equals the least cost decides, and then chance.
        prices = (units.cost[order] / units.hectares[order]).astype(np.float32)
        order = order[np.lexsort((units.cost[order].astype(np.float32), prices))]
    chosen = units.locked_in.copy()
    if reference == "one block" and len(order):
        chosen[_block(units, order, money)] = True
    else:
        chosen[_in_turn(order, units.cost, money)] = True
    return chosen


def _in_turn(order: np.ndarray, cost: np.ndarray, money: float) -> list[int]:
    """Each unit that the money left still buys."""
    taken = []
    for unit, price in zip(order.tolist(), cost[order].tolist(), strict=True):
        if price <= money:
            taken.append(unit)
            money -= price
    return taken


def _block(units: Units, candidates: np.ndarray, money: float) -> np.ndarray:
    """The units nearest to a middle. Of several middles, the one whose circle they fill best is taken."""
    column, row = units.column[candidates], units.row[candidates]
    best, block, others = -1.0, candidates, candidates
    for middle in range(min(MIDDLES, len(candidates))):
        squares = (column - column[middle]) ** 2 + (row - row[middle]) ** 2
        nearest = np.argsort(squares, kind="stable")
        order = candidates[nearest]
        count = int(np.searchsorted(np.cumsum(units.cost[order]), money, side="right"))
        # A unit's own size counts, or a block of one would have no radius.
        radius = np.sqrt(squares[nearest[count - 1]]) + units.perimeter[order[count - 1]] / 8
        if (filled := units.hectares[order[:count]].sum() / radius**2) > best:
            best, block, others = filled, order[:count], order[count:]
    touching = units.pairs[np.isin(units.pairs, block).any(axis=1)]
    beside = _in_turn(others[np.isin(others, touching)], units.cost, money - units.cost[block].sum())
    return np.append(block, np.array(beside, block.dtype))
