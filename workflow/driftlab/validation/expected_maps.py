"""A forecast's maps against the mean of many replicates' own, and against those of another seed."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.forecast.descent import STARTING
from driftlab.plan import in_memory
from driftlab.runtime import locations
from driftlab.simulation.community import communities
from driftlab.study.load import load
from driftlab.study.sweep import points
from driftlab.validation.comparisons import Comparison, of_equals, of_mean, within
from driftlab.validation.trial import Case, Trial

BLOCKS = 4  # along each side
IN_BLOCKS, BETWEEN_SEEDS = 0.1, 0.03
MOST_REPLICATES, ISLAND_REPLICATES = 4000, 5
FUTURE, TALLY = "cleared", "futures/cleared/tally"


def against_replicates(trial: Trial) -> list[Comparison]:
    """Each replicate's species are spread over the blocks here, from its community and its survivors."""
    replicates = min(trial.replicates, MOST_REPLICATES)
    keys = trial.case.experiment() | {"replicates": replicates, "seed": trial.seed}
    stems = "forecast_map", "community", TALLY
    maps, community, tally = in_memory.results(points(keys), stems, trial.backend).values()
    times, (height, width) = maps["after"].values, maps["endemism"].shape[1:]
    left = (
        tally.to_dataframe()
        .query(f"tally_origin == {STARTING}")
        .groupby(["tally_run", "tally_time"])["tally_low"]
    )
    survivors = {key: each.to_numpy(np.int64) for key, each in left}
    runs = np.zeros((replicates, 1 + len(times), BLOCKS**2))
    for run, _, (x, y, labels, individuals) in communities(community):
        names, species = np.unique(labels, return_inverse=True)
        shares, block = individuals / np.bincount(species, individuals)[species], _block(x, y, width, height)
        gone = [~np.isin(names, survivors.get((run, time), [])) for time in range(len(times))]
        for layer, counted in enumerate([np.ones(len(names), bool), *gone]):
            runs[run, layer] = np.bincount(block, shares * counted[species], BLOCKS**2)
    y, x = np.indices((height, width)).reshape(2, -1)
    layers = [maps["endemism"].values[0], *maps["extinctions"].sel(future=FUTURE).values[0]]
    quantities = ["endemism", *(f"extinctions after {time:g}" for time in times)]
    return [
        within(of_mean("expected map", quantity, expected, runs[:, layer, block]), IN_BLOCKS)._replace(
            at=block
        )
        for layer, quantity in enumerate(quantities)
        for block, expected in enumerate(np.bincount(_block(x, y, width, height), layers[layer].ravel()))
        if expected * replicates > 20  # fewer species have no standard error to speak of
    ]


def _block(x: np.ndarray, y: np.ndarray, width: int, height: int) -> np.ndarray:
    return y * BLOCKS // height * BLOCKS + x * BLOCKS // width


def between_seeds(trial: Trial) -> list[Comparison]:
    """On the default study's island. A map's total is its seed's mean, so each is taken as shares of that."""
    [island] = next(iter(load(locations.DEFAULT_STUDY).points.values()))
    forecast = island.experiment.forecast
    assert forecast
    baseline = {"futures": {forecast.baseline: forecast.futures[forecast.baseline]}, "plans": {}}
    keys = {"forecast": forecast.model_copy(update=baseline), "replicates": ISLAND_REPLICATES}
    maps = []
    for seed in trial.seed, trial.seed + 1:
        point = replace(island, experiment=island.experiment.model_copy(update=keys | {"seed": seed}))
        maps.append(in_memory.results([point], ["forecast_map"], trial.backend)["forecast_map"])
    found = []
    for name in "endemism", "extinctions", "excess_extinctions":
        one, other = (each[name].isel(future=1, after=-1, missing_dims="ignore").values for each in maps)
        shown = np.abs(one) > 0.01 * np.abs(one).max()
        gap = float(np.abs(other[shown] / other.sum() / (one[shown] / one.sum()) - 1).max())
        quantity = f"largest difference in a cell's share of {name}"
        comparison = of_equals("another seed", quantity, 0, gap, ISLAND_REPLICATES)
        found.append(comparison._replace(z=0.0 if gap < BETWEEN_SEEDS else np.inf))
    return found


def _case(name: str, demes: np.ndarray, sigma: float, speciation: float, kept: np.ndarray) -> Case:
    keys = {"forecast": {"after": [0, 20], "futures": {FUTURE: {"habitat": demes * kept}}}}
    return Case(
        f"maps, {name}",
        KernelMap(demes, 1.0, Normal(sigma)),
        speciation,
        [against_replicates],
        cost=4,
        keys=keys,
    )


ROWS, COLUMNS = np.indices((36, 36))
NOISE = ndimage.gaussian_filter(np.random.default_rng(21).normal(size=(36, 36)), 1.0, mode="wrap")
TEETH = (ROWS % 9 // 2 == 2) | ((COLUMNS > 29) & (ROWS % 9 > 0) & (ROWS % 9 < 8))

SPECKS = _case("specks", 6 * ((COLUMNS < 18) | (NOISE / NOISE.std() > 1.2)), 0.6, 1e-3, ROWS < 20)
CASES = [
    SPECKS,
    _case("corridors", 6 * ((COLUMNS < 14) | TEETH), 0.8, 5e-4, (COLUMNS < 21) | (ROWS < 9)),
    _case("a clearing", np.full((36, 36), 5), 1.2, 5e-4, np.hypot(ROWS - 13, COLUMNS - 15) > 11),
    replace(SPECKS, name="maps, the default island", checks=[between_seeds]),
]
