"""Fits against exact likelihoods, and against the known keys of simulated plots."""

import functools
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaln, logsumexp

from driftkernels.coalescence.landscape import Infinite, NonSpatial, Normal, SpatiallyImplicit
from driftlab.fit.checks import LEVEL
from driftlab.plan import in_memory
from driftlab.validation.comparisons import Comparison, of_share
from driftlab.validation.theory import ewens_theta
from driftlab.validation.trial import Case, Trial

POINTS = (0.05, 0.5, 0.95)
SIGMA = "scenario.dispersal.sigma"
WITHIN_A_FACTOR = 1.5
USUAL_SIMULATIONS = 2000  # more would only flatter the fit, and take longer than all other groups
HECTARE = 5  # cells along its side

Priors = Mapping[str, Sequence[float]]
LogLikelihood = Callable[..., np.ndarray]


def ewens(abundances: np.ndarray, individuals: int) -> LogLikelihood:
    """Of the speciation probability."""

    def likelihood(speciation: np.ndarray) -> np.ndarray:
        theta = np.vectorize(ewens_theta)(individuals, speciation)
        return len(abundances) * np.log(theta) + gammaln(theta) - gammaln(theta + abundances.sum())

    return likelihood


def etienne(abundances: np.ndarray, local: int, metacommunity: int) -> LogLikelihood:
    """Of the speciation probability and migration. It sums over the number of the sample's immigrant
    ancestors: Ewens's formula deals the individuals to those, and again those to the species."""
    stirling, terms = np.zeros(1), np.zeros(1)  # as logarithms
    for size in range(1, abundances.max() + 1):
        own = stirling + gammaln(np.arange(1, size + 1)) - gammaln(size)
        for _ in range(np.count_nonzero(abundances == size)):
            product = np.full(len(terms) + size - 1, -np.inf)
            for at, term in enumerate(own):
                product[at : at + len(terms)] = np.logaddexp(product[at : at + len(terms)], terms + term)
            terms = product
        stirling = np.logaddexp(np.r_[stirling + math.log(size), -np.inf], np.r_[-np.inf, stirling])
    ancestors = len(abundances) + np.arange(len(terms))

    def likelihood(speciation: np.ndarray, migration: np.ndarray) -> np.ndarray:
        immigrants = (local * migration / (1 - migration))[:, None]
        dealt = terms + ancestors * np.log(immigrants)
        dealt += gammaln(immigrants) - gammaln(immigrants + abundances.sum())
        return np.array(
            [
                len(abundances) * math.log(theta)
                + gammaln(theta)
                + logsumexp(dealt - gammaln(theta + ancestors), 1)
                for theta in (ewens_theta(metacommunity, each) for each in speciation)
            ]
        )

    return likelihood


def exact_points(likelihood: LogLikelihood, priors: Priors) -> np.ndarray:
    """The 5%, 50% and 95% points of each key's posterior, from a grid."""
    steps = 4000 if len(priors) == 1 else 120
    edges = [np.log(np.geomspace(low, high, steps + 1)) for low, high in priors.values()]
    logs = likelihood(*(np.exp((each[1:] + each[:-1]) / 2) for each in edges))
    weights = np.exp(logs - logsumexp(logs))
    margins = (np.moveaxis(weights, at, 0).reshape(steps, -1).sum(axis=1) for at in range(len(edges)))
    return np.exp([np.interp(POINTS, np.r_[0, m.cumsum()], e) for m, e in zip(margins, edges, strict=True)])


def fitted(tables: Mapping[str, pd.DataFrame], layout: str, **experiment: Any) -> xr.Dataset:
    """`tables` has the census, by the keys of `observed` that name files."""
    with tempfile.TemporaryDirectory() as folder:
        files = {key: Path(folder, f"{key}.csv") for key in tables}
        for key, table in tables.items():
            table.to_csv(files[key], index=False)
        return in_memory.result("fit", **experiment, observed={"layout": layout, **files})


def _fit_of(
    trial: Trial, tables: Mapping[str, pd.DataFrame], layout: str, priors: Priors, **more: Any
) -> xr.Dataset:
    simulations = min(trial.replicates * trial.case.cost // 2, USUAL_SIMULATIONS)
    fit = {"parameters": priors, "simulations": simulations}
    keys = {"engine": trial.case.engine, "seed": trial.seed, "backend": trial.backend, "fit": fit}
    return fitted(tables, layout, **trial.case.experiment() | keys | more)


def _within(quantity: str, expected: float, observed: float, factor: float, runs: int) -> Comparison:
    z = 0.0 if 1 / factor <= observed / expected <= factor else math.copysign(math.inf, observed - expected)
    return Comparison("fit", quantity, expected, observed, 0.0, z, runs)


def against_likelihood(trial: Trial, priors: Priors, factors: Sequence[float]) -> list[Comparison]:
    """Each key's points should be within its factor of the exact ones."""
    abundances, landscape = trial.communities()[0].abundances(), trial.case.landscape
    census = pd.DataFrame({"species": np.arange(len(abundances)), "count": abundances})
    fit = _fit_of(trial, {"file": census}, "abundances", priors)
    if isinstance(landscape, SpatiallyImplicit):
        likelihood = etienne(abundances, landscape.local, landscape.metacommunity)
    else:
        likelihood = ewens(abundances, int(abundances.sum()))
    found = fit["draws"].quantile(POINTS, "draw").values.T
    return [
        _within(f"posterior of {key}", exact[at], ours[at], factor, fit.attrs["simulations"])._replace(
            at=point
        )
        for key, factor, exact, ours in zip(
            priors, factors, exact_points(likelihood, priors), found, strict=True
        )
        for at, point in enumerate(POINTS)
    ]


def hectares(
    x: np.ndarray, y: np.ndarray, species: np.ndarray, counts: np.ndarray, cell: float
) -> dict[str, pd.DataFrame]:
    """A community as a table of its hectares by species, and the table of those."""
    table = pd.crosstab([x // HECTARE, y // HECTARE], species, counts, aggfunc="sum").fillna(0).astype(int)
    sites = table.index.to_frame(name=["x", "y"]) * HECTARE * cell
    return {
        "file": table.add_prefix("species "),
        "sites": sites.assign(width=HECTARE * cell, height=HECTARE * cell),
    }


def on_simulated_plots(trial: Trial, priors: Priors) -> list[Comparison]:
    """The plots are the fit's 200 held-out simulations, at keys from all over the priors."""
    tables = hectares(*trial.communities()[0], cell=20)
    scenario = trial.case.experiment()["scenario"] | {"cell_size": 20}
    fit = _fit_of(trial, tables, "sites", priors, scenario=scenario)
    truth, low, high = (fit[f"held_out_{name}"] for name in ("truth", "low", "high"))
    covered, plots = (low <= truth) & (truth <= high), fit.sizes["held_out"]
    reach = float(np.median(np.maximum((high / truth).sel(key=SIGMA), (truth / low).sel(key=SIGMA))))
    return [
        *(of_share("fit", f"coverage of {key}", LEVEL, covered.sel(key=key).values) for key in priors),
        _within("further end of σ's interval, over the truth", 1, reach, WITHIN_A_FACTOR, plots),
    ]


def _case(name: str, landscape: Any, speciation: float, check: Any, **more: Any) -> Case:
    return Case(f"fit, {name}", landscape, speciation, [check], cost=4000, **more)


CASES = [
    _case(
        "Ewens's formula",
        NonSpatial(10_000),
        5e-3,
        functools.partial(against_likelihood, priors={"speciation": [1e-4, 0.1]}, factors=[1.05]),
    ),
    _case(
        "Etienne's formula",
        SpatiallyImplicit(5000, 10**7, 0.1),
        5e-6,
        functools.partial(
            against_likelihood,
            priors={"speciation": [1e-6, 1e-5], "scenario.migration": [0.01, 0.5]},
            factors=[1.15, 1.5],
        ),
    ),
    _case(
        "plots of 20 ha",
        Infinite(Normal(2.0), 17),
        1e-6,
        functools.partial(on_simulated_plots, priors={"speciation": [1e-11, 1e-3], SIGMA: [0.5, 5]}),
        area=(20, 25),
        engine="multiscale",
    ),
]
