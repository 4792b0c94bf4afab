"""The step that chooses a plan's land, by the species that are expected to be left. It simulates nothing."""

import math

import numpy as np
import xarray as xr
from scipy import sparse

from driftkernels.backend import Backend, resolve
from driftkernels.planning.gains import Gains
from driftkernels.planning.greedy import Market
from driftkernels.planning.rounds import SLACK, Problem
from driftkernels.planning.search import Choice, choose
from driftlab.maps.own_cells import spacing
from driftlab.planning import units as units_file
from driftlab.planning.gains import gains_for
from driftlab.planning.units import Units
from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike
from driftlab.scenario import scenario_file
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import ladders
from driftlab.simulation.progress import steady_bar
from driftlab.study.experiment import Experiment

SPENT = np.linspace(0, 1, 1001)
WORTH_A_GPU = 30_000  # cells of habitat; with fewer, starting its kernels takes longer than the CPU's work
PATCHES, DEPTHS = (
    4,
    16,
)  # the widest clump that is tried holds so many smallest patches, or spans so many edges
MEANINGS = {
    "chosen": "1 for a unit that the plan takes",
    "rank": "share of the cost of all units that is spent before the unit is taken",
    "gain": "expected species that the unit adds to the plan, or would add",
    "curve": "species that are expected to be saved by taking units in the order of their rank",
    "expected": "species that the plan is expected to save",
    "spent": "share of the cost of all units",
    "speciation": "speciation probability",
}


def choose_land(
    start: PathLike,
    units: PathLike,
    experiment: Experiment,
    plan: str,
    path: PathLike,
    backend: str = "auto",
    clearing: PathLike | None = None,
    ladder: PathLike | None = None,
    draw: Draw | None = None,
) -> None:
    """Write chosen.nc. `clearing` is the baseline's, and `ladder` the scenario's if it has one."""
    experiment, setup, land = at_draw(experiment, draw), scenario_file.read(start), units_file.read(units)
    assert experiment.forecast
    where = _backend(backend, setup)
    gains = gains_for(setup, land, experiment, plan, clearing, ladders.read(ladder) if ladder else (), where)
    problem = problem_of(land, gains, experiment)
    with steady_bar("choosing") as show:
        choice = choose(gains, problem, experiment.forecast.plans[plan].compactness, show)
    if not choice.curve[-1].any():
        log.warning(
            "No land that the plan %r may take saves any species by its `horizon`, %g generations; check "
            "that against the baseline's times, and check its locks",
            plan,
            experiment.forecast.horizon_of(plan),
        )
    dataset = _to_dataset(choice, problem, land).assign_coords(speciation=setup.speciation)
    for name, meaning in MEANINGS.items():
        dataset[name].attrs["long_name"] = meaning
    artefacts.write(dataset, path, artefacts.derived("chosen", [units, start], backend=where))


def _backend(asked: str, setup: Setup) -> Backend:
    small = int(setup.sample.lengths.sum()) < WORTH_A_GPU
    return resolve("cpu" if asked == "auto" and small else asked)


def problem_of(units: Units, gains: Gains, experiment: Experiment) -> Problem:
    """Every plan has the units that are locked in, and those that are free."""
    count, free = len(units.cost), units.available & (units.cost == 0)
    borders = sparse.csr_array((units.shared.astype(float), tuple(units.pairs.T)), (count, count))
    borders = borders + borders.T
    market = Market(
        units.cost.astype(float),
        units.perimeter.astype(float),
        borders.indptr.astype(np.int64),
        borders.indices.astype(np.int32),
        borders.data,
    )
    # The side of a typical unit, in the habitat map's cells.
    side = max(1.0, math.sqrt(np.median(np.bincount(units.place[units.place >= 0], minlength=count))))
    x, y = ((centres / side).astype(np.int64) for centres in (units.column, units.row))
    clump = _largest_clump(units, gains, experiment, side)
    return Problem(market, x, y, units.locked_in | free, units.available & ~free, units.budget, clump)


def _largest_clump(units: Units, gains: Gains, experiment: Experiment, side: float) -> float:
    """The most units that may be worth more together than apart."""
    pieces, sites, largest = gains.model.pieces, gains.model.sites, 1.0
    if effect := getattr(experiment.scenario, "edge_effect", None):
        largest = max(2.0, (DEPTHS * effect.depth / np.median(spacing(units.grid)) / side) ** 2)
    if sites.smallest_patch and len(owned := np.flatnonzero(pieces.unit >= 0)):
        guilds = len(gains.communities) / gains.values
        held = np.bincount(pieces.unit[owned], pieces.individuals[owned, 1]) * min(1, pieces.edge_density)
        largest = max(largest, PATCHES * min(guilds, 2) * sites.smallest_patch / np.median(held[held > 0]))
    return min(largest, 4.0 * len(units.cost))


def _to_dataset(choice: Choice, problem: Problem, units: Units) -> xr.Dataset:
    whole, given = units.cost.sum() or 1.0, units.cost[problem.given].sum()
    spent = (given + np.concatenate([[0], np.cumsum(units.cost[choice.order])])) / whole
    rank = np.where(problem.given, 0, np.nan)
    rank[choice.order] = spent[:-1]
    taken = np.searchsorted(spent, SPENT + SLACK, "right") - 1
    curve = np.where(taken >= 0, np.maximum.accumulate(choice.curve).T[:, taken], np.nan)
    variables = {
        "chosen": ("unit", choice.plan.chosen.astype(np.int8)),
        "rank": ("unit", rank),
        "gain": (("speciation", "unit"), choice.worth),
        "curve": (("speciation", "spent"), curve),
        "expected": ("speciation", choice.plan.species),
    }
    return xr.Dataset(variables, {"spent": SPENT})
