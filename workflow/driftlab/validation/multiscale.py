"""The multiscale engine against the exact one, and against theory where that one would take days."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage, sparse

from driftkernels.coalescence.landscape import Clark2Dt, Infinite, KernelMap, Landscape, MatrixMap, Normal
from driftlab.validation import checks
from driftlab.validation.comparisons import Comparison, of_means, within
from driftlab.validation.trial import Case, Check, Trial

TOLERANCE, SMALL_TOLERANCE = 0.02, 0.04  # where 4πσ²K is 100 or more, and where it is less
SPECIATION = 5e-5  # the lineages that live longest climb five rungs
SAMPLE = 500


def exact_engine(trial: Trial, tolerance: float = TOLERANCE) -> list[Comparison]:
    exact = trial.simulate(engine="independent")
    return [
        within(of_means("exact engine", name, exact[name].values, trial.summary[name].values), tolerance)
        for name in ("richness", "shannon")
    ]


def _exact(trial: Trial) -> Trial:
    case = replace(trial.case, engine="independent")
    return Trial(case, trial.replicates * case.cost, trial.seed, trial.backend)


def _compared(both: list[xr.Dataset], tolerance: float, name: str, words: str = "", **at: Any) -> Comparison:
    """A variable of the exact engine's forecast and of the multiscale engine's, `at` one place."""
    means = of_means("exact engine", name + words, *(each[name].sel(at).values for each in both))
    return within(means, tolerance)._replace(at=at.get("after", math.nan))


def extinctions(trial: Trial, tolerance: float = TOLERANCE) -> list[Comparison]:
    both = [each.forecast.sel(future="cleared") for each in (_exact(trial), trial)]
    compared, times = partial(_compared, both, tolerance), both[0]["after"].values
    return [
        compared("starting_richness"),
        *(compared("extinctions", after=time) for time in times),
        compared("richness", after=times[-1]),
    ]


def sparse_zone(trial: Trial) -> list[Comparison]:
    """The species of the sparse cells, and those that they lose, with the dense ones and without."""
    both = [each.result("forecast_zones").sel(zone=1) for each in (_exact(trial), trial)]
    compared = partial(_compared, both, SMALL_TOLERANCE)
    return [compared("starting_richness", ", sparse cells")] + [
        compared("extinctions", f", sparse cells, {future}", future=future, after=time)
        for future in both[0]["future"].values
        for time in both[0]["after"].values
    ]


def simpson(trial: Trial) -> list[Comparison]:
    return [within(comparison, TOLERANCE) for comparison in checks.simpson(trial)]


def _field(height: int, width: int, grain: float, seed: int) -> np.ndarray:
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(height, width)), grain, mode="wrap"
    )
    return field / field.std()


def _patches(deme: int, side: int, grain: float, level: float, seed: int) -> np.ndarray:
    return deme * (_field(side, side + 14, grain, seed) > level).astype(np.int64)


def _ragged(deme: int, seed: int) -> np.ndarray:
    """Full cells inland, and ever emptier ones towards the coast."""
    return (deme * np.clip(1.5 * _field(8, 14, 1.2, seed) + 1, 0, 1)).astype(np.int64)


def _case(name: str, landscape: Landscape, speciation: float, checks: list[Check], **options: Any) -> Case:
    return Case(f"multiscale, {name}", landscape, speciation, checks, engine="multiscale", **options)


def _beside_exact(name: str, landscape: Landscape, tolerance: float = TOLERANCE, **options: Any) -> Case:
    if isinstance(landscape, KernelMap | MatrixMap) and "mask" not in options:
        options.setdefault("fraction", SAMPLE / int(landscape.demes.sum()))
    compared: list[Check] = [partial(exact_engine, tolerance=tolerance), checks.back_ends]
    return _case(name, landscape, SPECIATION, compared, **{"cost": 10} | options)


def cleared(name: str, landscape: KernelMap, later: float = 20, cost: int = 20) -> Case:
    """A forecast in which only the first third of the columns is left."""
    left = landscape.demes * (3 * np.arange(landscape.demes.shape[1]) < landscape.demes.shape[1])
    keys = {"forecast": {"after": [0, later], "futures": {"cleared": {"habitat": left}}}}
    return _case(f"{name}, cleared", landscape, 4 * SPECIATION, [extinctions], cost=cost, keys=keys)


def _uneven(name: str, demes: np.ndarray, sigma: float) -> Case:
    """Large cells and sparse ones, which are a zone. The future keeps only those."""
    sparse_cells = (demes < 400).astype(int)
    futures = {"cleared": {"habitat": demes * sparse_cells}}
    keys = {"forecast": {"after": [2, 20], "futures": futures, "zones": sparse_cells}}
    name, landscape = f"sparse beside dense, {name}", KernelMap(demes, 1.0, Normal(sigma))
    return _case(name, landscape, 1e-3, [sparse_zone, extinctions], cost=100, keys=keys)


def _beside_theory(name: str, landscape: Landscape, **options: Any) -> Case:
    return _case(f"{name}, ν 1e-12", landscape, 1e-12, [simpson], **options)


COMB = 8 * ((np.arange(150)[:, None] % 20 < 3) | (np.arange(170) < 3)).astype(np.int64)
PLOT = np.pad(np.ones((14, 14), bool), [(83, 83), (90, 90)])
RIVER = sparse.csr_array(sparse.diags_array([1.0, 5.0, 1.02], offsets=[-1, 0, 1], shape=(300, 300)))
ISLANDS = 30 * np.array([[1, 2, 1, 0, 1, 1, 0, 0, 2, 0, 0, 0, 1]] * 2)
ROWS, COLUMNS = np.indices((6, 12))
STRIPS = _uneven("strips", np.where(COLUMNS % 2, 30, 3000)[:3, :6], 0.21)

CASES = {
    "multiscale_maps": [
        _beside_exact("patches", KernelMap(_patches(8, 120, 3, 0, 1), 1.0, Normal(1.0))),
        _beside_exact("specks", KernelMap(_patches(8, 70, 1.5, 1.2, 2), 1.0, Normal(1.0))),
        _beside_exact("corridors", KernelMap(COMB, 1.0, Normal(1.0))),
        _beside_exact(
            "uneven demes", KernelMap(np.exp(2 + _field(90, 100, 3, 3)).astype(np.int64), 1.0, Normal(1.0))
        ),
        _beside_exact(
            "turnover",
            KernelMap(_patches(8, 100, 3, -0.5, 4), np.exp(0.8 * _field(100, 114, 8, 5)), Normal(1.0)),
        ),
        _beside_exact(
            "a plot among patches", KernelMap(_patches(8, 180, 4, -0.6, 6), 1.0, Normal(1.0)), mask=PLOT
        ),
        _beside_exact(
            "one to a cell",
            KernelMap(_patches(1, 200, 4, -0.3, 7), 1.0, Normal(1.5), "wrap"),
            SMALL_TOLERANCE,
        ),
        _beside_exact("infinite edges", KernelMap(_patches(8, 30, 3, 0, 8), 1.0, Normal(1.0), "infinite")),
        _beside_exact("a river", MatrixMap(np.full((1, 300), 200), 1.0, RIVER)),
        _beside_exact(
            "large cells", KernelMap(_patches(3000, 6, 1, -0.6, 9), 1.0, Normal(0.3)), fraction=1.0, cost=100
        ),
        _beside_theory("islands", KernelMap(ISLANDS, 1.0, Normal(0.5)), mask=np.tile([[True], [False]], 13)),
        cleared("specks", KernelMap(_patches(8, 36, 1.5, 0.8, 13), 1.0, Normal(1.0))),
        cleared("infinite edges", KernelMap(_patches(8, 8, 2, -0.5, 14), 1.0, Normal(1.0), "infinite")),
        cleared("large cells", KernelMap(_ragged(1500, 15), 1.0, Normal(0.27)), 100, 200),
        cleared(
            "large cells with turnover",
            KernelMap(_ragged(1500, 16), np.exp(0.3 * _field(8, 14, 2, 17)), Normal(0.18)),
            100,
            200,
        ),
        STRIPS,
        _uneven("chequered", np.where((ROWS + COLUMNS) % 2, 300, 3000)[:4, :6], 0.24),
        _uneven("a savanna", np.where(COLUMNS < 2, 4500, 8), 0.24),
        _uneven("all sizes", np.exp(5.3 + 2 * _field(6, 12, 0.3, 18)).clip(1, 4500).astype(np.int64), 0.24),
    ],
    "multiscale_tails": [
        _beside_exact("Clark, patches", KernelMap(_patches(8, 120, 3, 0.5, 10), 1.0, Clark2Dt(2.0))),
        _beside_exact(
            "Clark, specks", KernelMap(_patches(8, 100, 1.5, 1.2, 11), 1.0, Clark2Dt(3.0, 2.0), "wrap")
        ),
        _beside_exact(
            "Clark, infinite edges",
            KernelMap(_patches(4, 20, 3, 0, 12), 1.0, Clark2Dt(2.0, 1.2), "infinite"),
            cost=20,
        ),
    ],
    "multiscale_plane": [
        _beside_exact("plane", Infinite(Normal(1.0), 8), area=(8, 10)),
        _beside_exact("plane, one to a cell", Infinite(Normal(1.0)), SMALL_TOLERANCE, area=(20, 25)),
        _beside_exact("plane, Clark", Infinite(Clark2Dt(2.0), 2), area=(10, 12)),
        _beside_theory("plane", Infinite(Normal(1.0), 8), area=(2, 3)),
        _beside_theory("plane, one to a cell", Infinite(Normal(0.8)), area=(5, 6)),
        _beside_theory("plane, Clark", Infinite(Clark2Dt(2.0), 2), area=(4, 5)),
    ],
}
