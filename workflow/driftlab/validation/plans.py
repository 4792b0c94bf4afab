"""Chosen land against other choices, all of them simulated on replicates that none has seen."""

import functools
import itertools
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from driftkernels.coalescence.landscape import KernelMap, Normal
from driftlab.plan import in_memory
from driftlab.runtime import locations
from driftlab.runtime.errors import unsaid
from driftlab.scenario.preparation import prepare
from driftlab.study.experiment import Experiment
from driftlab.study.plans import reference_names
from driftlab.study.sweep import points
from driftlab.validation.comparisons import Comparison, of_mean, within
from driftlab.validation.trial import Case, Trial

PLAN, BASELINE, HORIZON = "plan", "cleared", 40
SIDE, TREES_A_HECTARE, HECTARES = 4, 200, 160  # a square of 4 cells of 60 m has 5.76 ha
MOST_REPLICATES, RANDOM_PLANS, COMMUNITIES = 200, 4, 12
ABOVE_RANDOM, OF_GREEDY, OF_THE_BEST, AS_EXPECTED = 1.06, 0.98, 0.99, 0.05


@functools.cache
def island() -> tuple[np.ndarray, np.ndarray]:
    """The trees in each 60 m cell of the default study's island, and those on its mountain."""
    found = []
    for classes in [1, 2, 3], [3]:
        habitat = {
            "file": str(locations.ISLAND / "cover.tif"),
            "classes": classes,
            "per_hectare": TREES_A_HECTARE,
        }
        scenario = {"kind": "map", "grid": {"cell_size": 60}, "habitat": habitat, "smallest_patch": 500}
        keys: dict[str, Any] = {"scenario": scenario | {"dispersal": {"kind": "normal", "sigma": 0.5}}}
        with unsaid():
            found.append(prepare(Experiment(**keys, speciation=[1e-4])).landscape.demes)  # type: ignore[union-attr]
    return found[0], np.minimum(*found)


def squares(shape: tuple[int, ...], side: int = SIDE) -> np.ndarray:
    """Each cell's square, numbered from 0."""
    rows, columns = np.indices(shape) // side
    return rows * (columns.max() + 1) + columns


def _start(demes: np.ndarray, **scenario: Any) -> dict[str, Any]:
    dispersal = {"kind": "normal", "sigma": 0.5, "rounding": "matched"}
    keys = {"kind": "map", "habitat": demes, "dispersal": dispersal, "smallest_patch": 500} | scenario
    return {"scenario": keys, "speciation": 1e-4, "protracted": {"min_age": 100}}


def simulated(
    trial: Trial,
    start: dict[str, Any],
    left: np.ndarray,
    plan: dict[str, Any],
    rivals: dict[str, np.ndarray],
    most: int,
) -> tuple[xr.DataArray, float]:
    """The species saved by replicate and future, and those that the plan was expected to save.

    The baseline has the individuals that are `left`, and each of the `rivals` has its own. A `forecast`
    in the `start` overrules that.
    """
    futures = {name: {"habitat": demes} for name, demes in {BASELINE: left, **rivals}.items()}
    forecast = {"after": [HORIZON], "baseline": BASELINE, "futures": futures, "plans": {PLAN: plan}}
    forecast |= start.get("forecast", {})
    keys = start | {"forecast": forecast, "replicates": min(trial.replicates, most), "seed": trial.seed}
    counts, chosen = in_memory.results(
        points(keys), ["forecast", f"futures/{PLAN}/chosen"], trial.backend
    ).values()
    species = counts["original_species"].isel(speciation=0, after=0).astype(float)
    return species - species.sel(future=BASELINE), chosen["expected"].item()


def at_least(quantity: str, saved: Any, rival: Any, factor: float) -> Comparison:
    """The plan saves so many times a rival's species, or more."""
    found = of_mean("plan", quantity, 0.0, np.asarray(saved) - factor * np.asarray(rival))
    return found._replace(
        expected=factor * float(rival.mean()), observed=float(saved.mean()), z=min(found.z, 0)
    )


def above_references(saved: xr.DataArray) -> list[Comparison]:
    own, names = saved.sel(future=PLAN), reference_names(PLAN)
    return [at_least(f"species saved, against {name}", own, saved.sel(future=name), 1) for name in names]


def as_expected(saved: xr.DataArray, expected: float, tolerance: float = AS_EXPECTED) -> Comparison:
    return within(
        of_mean("plan", "species saved, as expected", expected, saved.sel(future=PLAN).values), tolerance
    )


def _buying_trees(prices: np.ndarray | float) -> dict[str, Any]:
    """A plan for the island that pays these prices for a hectare of forest."""
    demes, mountain = island()
    return {
        "action": "protect",
        "units": {"size": SIDE},
        "cost": prices * (demes - mountain) / TREES_A_HECTARE,
    }


def on_even_ground(trial: Trial) -> list[Comparison]:
    (demes, mountain), rng = island(), np.random.default_rng(trial.seed)
    square, rivals = squares(demes.shape), {}
    hectares = np.bincount(square.ravel(), (demes - mountain).ravel()) / TREES_A_HECTARE
    for draw in range(RANDOM_PLANS):
        whole = rng.permutation(np.flatnonzero(hectares > 0.95 * hectares.max()))
        kept = whole[: round(HECTARES / hectares[whole].mean())]
        rivals[f"random {draw}"] = np.where(np.isin(square, kept), demes, mountain)
    plan = _buying_trees(1.0) | {"budget": HECTARES}
    saved, expected = simulated(trial, _start(demes), mountain, plan, rivals, MOST_REPLICATES)
    random = saved.sel(future=list(rivals)).mean("future")
    return [
        at_least(
            "species saved, against 1.06 x random whole squares", saved.sel(future=PLAN), random, ABOVE_RANDOM
        ),
        as_expected(saved, expected),
    ]


def with_uneven_costs(trial: Trial) -> list[Comparison]:
    """Prices vary smoothly, over about twentyfold. The budget buys 160 ha at the median price."""
    demes, mountain = island()
    field = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=demes.shape), 5)
    plan = _buying_trees(np.exp(0.75 * (field - np.median(field)) / field.std())) | {"budget": HECTARES}
    square = squares(demes.shape)
    kept = greedy_on_communities(trial, square, np.bincount(square.ravel(), np.ravel(plan["cost"])))
    rivals = {"greedy": np.where(kept[square], demes, mountain)}
    saved, expected = simulated(trial, _start(demes), mountain, plan, rivals, MOST_REPLICATES)
    own = saved.sel(future=PLAN)
    return [
        *above_references(saved),
        at_least(
            "species saved, against 0.98 x greedy on 12 communities",
            own,
            saved.sel(future="greedy"),
            OF_GREEDY,
        ),
        as_expected(saved, expected),
    ]


def greedy_on_communities(trial: Trial, square: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Whether each square is taken by one who knew some communities. Each tree's line dies out on its own."""
    (demes, mountain), tables = island(), []
    runs: dict[str, Any] = {"replicates": COMMUNITIES, "seed": trial.seed ^ 1, "backend": trial.backend}
    for _, _, (x, y, labels, individuals) in in_memory.simulate_communities(**_start(demes), **runs):
        species = np.unique(labels, return_inverse=True)[1]
        safe, table = individuals * mountain[y, x] / demes[y, x], np.zeros((species.max() + 1, len(cost) + 1))
        np.add.at(table, (species, square[y, x]), individuals - safe)
        table[:, -1] = np.bincount(species, safe)
        tables.append(table)
    dying = (HORIZON / (1 + HORIZON)) ** np.vstack(tables)
    lost, taken = dying[:, -1], np.zeros(len(cost), bool)
    while len(open_ := np.flatnonzero(~taken & (cost > 0) & (cost <= HECTARES - cost[taken].sum()))):
        best = open_[np.argmax(lost @ (1 - dying[:, open_]) / cost[open_])]
        taken[best], lost = True, lost * dying[:, best]
    return taken


def against_all_plans(trial: Trial) -> list[Comparison]:
    """Half of the replicates find the best of the plans that leave no money for another unit. The other half
    compare it with the chosen one."""
    demes, square = np.where(np.indices((12, 12)).sum(axis=0) < 19, 40, 15), squares((12, 12))
    demes[:8, 7], safe = 0, square == 0
    cost, budget = np.array([0, 1.0, 2.2, 1.3, 1.6, 2.0, 1.9, 1.1, 0.9]), 4.0
    sets = [list(each) for count in range(1, 9) for each in itertools.combinations(range(1, 9), count)]
    full = [
        each for each in sets if 0 <= budget - cost[each].sum() < np.delete(cost, [0, *each]).min(initial=9)
    ]
    rivals = {f"units {each}": demes * (safe | np.isin(square, each)) for each in full}
    prices = (cost / np.bincount(square.ravel(), demes.ravel() > 0))[square]
    plan = {"action": "protect", "units": {"size": SIDE}, "cost": prices, "budget": budget}
    start = _start(demes, smallest_patch=0) | {"speciation": 3e-3, "protracted": {"min_age": 10}}
    saved, expected = simulated(trial, start, demes * safe, plan, rivals, 4000)
    finding, scoring = (saved.isel(replicate=slice(first, None, 2)) for first in (0, 1))
    best = scoring.sel(future=finding.sel(future=list(rivals)).mean("replicate").idxmax())
    return [
        at_least(
            "species saved, against 0.99 x the best of all", scoring.sel(future=PLAN), best, OF_THE_BEST
        ),
        as_expected(saved, expected),
    ]


def with_edges_and_types(trial: Trial) -> list[Comparison]:
    demes, mountain = island()
    types = {"map": 1 + np.indices(demes.shape)[1] * 3 // demes.shape[1], "generalists": 0.4}
    start = _start(demes, edge_effect={"depth": 1, "density": 0.6, "turnover": 2}, types=types)
    return _beats_references(trial, start, mountain, _buying_trees(1.0) | {"budget": HECTARES, "units": None})


def under_clearing(trial: Trial) -> list[Comparison]:
    """Three fifths of the island go in four generations, in other places in each replicate."""
    demes, mountain = island()
    risk = np.exp(4 * np.indices(demes.shape)[0] / len(demes)) * (demes > mountain)
    clearing = {"hectares_a_year": 0.006 * np.count_nonzero(demes), "until": 2100, "risk": risk}
    start = _start(demes, edge_effect={"depth": 1, "density": 0.6, "turnover": 2})
    start["forecast"] = {
        "start_year": 2000,
        "generation_years": 25,
        "futures": {BASELINE: {"clearing": clearing}},
    }
    return _beats_references(trial, start, demes, _buying_trees(1.0) | {"budget": HECTARES})


def of_restoration(trial: Trial) -> list[Comparison]:
    """The forest is the island's mountain and a scatter of squares, and the rest could be planted."""
    demes, mountain = island()
    left = np.where(squares(demes.shape) % 11 == 0, demes, mountain)
    start = _start(left, edge_effect={"depth": 1, "density": 0.6, "turnover": 2}) | {"speciation": 1e-3}
    plan = {"action": "restore", "habitat": demes, "units": {"size": 2}, "share": 0.15}
    return _beats_references(trial, start, left, plan)


def _beats_references(
    trial: Trial, start: dict[str, Any], left: np.ndarray, plan: dict[str, Any]
) -> list[Comparison]:
    saved, expected = simulated(trial, start, left, plan, {}, MOST_REPLICATES)
    return [*above_references(saved), as_expected(saved, expected, 2 * AS_EXPECTED)]


# Each check has a landscape of its own.
CASES = [
    Case(f"plans, {name}", KernelMap(np.ones((1, 1), np.int64), 1.0, Normal(0.5)), 1e-4, [check])
    for name, check in {
        "even ground": on_even_ground,
        "uneven costs": with_uneven_costs,
        "all plans of eight units": against_all_plans,
        "edges and types": with_edges_and_types,
        "clearing": under_clearing,
        "restoration": of_restoration,
    }.items()
]
