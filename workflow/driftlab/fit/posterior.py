"""The steps of a fit, and fit.nc."""

import hashlib
import json

import numpy as np
import xarray as xr

from driftkernels.backend import resolve
from driftkernels.threads import cores
from driftlab.fit import checks, simulations
from driftlab.fit.likelihood import Likelihood
from driftlab.fit.model import INFERENCE, PREDICTION, Model
from driftlab.runtime import artefacts
from driftlab.runtime.errors import about, log
from driftlab.runtime.files import PathLike
from driftlab.runtime.terminal import duration
from driftlab.simulation.ladders import APPROXIMATION
from driftlab.study.draws import facts_of
from driftlab.study.experiment import Experiment
from driftlab.study.fit import DRAWS, units_of

MOVES = 60
FEWEST_PREDICTIONS, MOST_PREDICTIONS = 20, 100
LONG_WAIT = 3600  # seconds


def _model(experiment: Experiment, name: str) -> Model:
    with about(f"experiment {name}"):
        return Model(experiment)


def check(experiment: Experiment, name: str) -> str:
    """Read the census and try the priors' ends, before any simulation. Says what the fit would take."""
    model = _model(experiment, name)
    assert experiment.fit
    seconds = model.seconds() * experiment.fit.simulations / cores()
    cost = f"{experiment.fit.simulations:,} simulations, roughly {duration(seconds)}"
    if seconds > LONG_WAIT:
        quicker = "" if experiment.engine == "multiscale" else "use `engine: multiscale`, or "
        log.warning("experiment %s: the fit takes %s here; %snarrow its priors", name, cost, quicker)
    species = np.count_nonzero(model.census.any(axis=0))
    return f"a fit to {model.census.sum():,} individuals of {species:,} species; {cost}"


def write(experiment: Experiment, name: str, store: PathLike | None, path: PathLike, backend: str) -> str:
    """Returns a digest of the draws, so that replicates follow them even if the settings are the same."""
    assert experiment.fit and experiment.observed
    resolve(backend)  # `cuda` with no GPU is an error, wherever the simulations then run
    model, count = _model(experiment, name), experiment.fit.simulations
    shares, statistics = simulations.across_the_prior(model, count, store, backend)
    rng, used = model.generator(INFERENCE), model.informative
    statistics, observed = statistics[:, used], model.statistics.of(model.census)[None, used]
    (draws,) = Likelihood(shares, statistics, model.statistics.blocks[used]).draws(
        observed, DRAWS, MOVES, rng
    )
    some = int(np.clip(count // 20, FEWEST_PREDICTIONS, MOST_PREDICTIONS))
    predicted = np.array(list(simulations.measured(model, draws[:some], PREDICTION, 0, backend)))
    parts = [
        _estimates(model, draws),
        _held_out(model, shares, statistics, rng),
        _predictions(model, predicted),
    ]
    fit = xr.merge(parts, join="exact", compat="equals")
    for warning in (said := list(checks.warnings(fit, draws))):
        log.warning("experiment %s: %s", name, warning)
    fit.attrs = {
        "warnings": json.dumps(said),
        "cell_size": model.cell_size or np.nan,
        "spanned": model.spanned,
    }
    posterior = xr.Dataset(
        {
            key: (("chain", "draw"), values[None], {"units": units} if units else {})
            for key, values, units in zip(model.keys, fit["draws"].values.T, fit["units"].values, strict=True)
        },
        {"chain": [0], "draw": np.arange(DRAWS)},
        facts_of(fit),  # so that they go wherever the draws go
    )
    attributes = artefacts.provenance(
        "fit",
        experiment.fitted(),
        inputs=[*experiment.simulated_files(), *experiment.observed.files()],
        seed=experiment.seed,
    )
    attributes |= fit.attrs | posterior.attrs | {"simulations": count, "level": checks.LEVEL}
    attributes |= {"approximation": APPROXIMATION} if experiment.has_ladder() else {}
    artefacts.write(fit, path, attributes, groups={"posterior": posterior})
    return hashlib.sha256(draws.tobytes()).hexdigest()[:32]


def _described(meanings: dict[str, tuple], **coordinates: object) -> xr.Dataset:
    variables = {
        name: (dims.split(), values, {"long_name": words}) for name, (dims, values, words) in meanings.items()
    }
    return xr.Dataset(variables, coordinates)


def _estimates(model: Model, draws: np.ndarray) -> xr.Dataset:
    low, median, high = model.values(checks.interval(draws))
    units = [units_of(model.experiment, key) for key in model.keys]
    size = model.cell_size or np.nan
    metres = [{"m": 1, "m2": 1, "cells": size, "cells2": size**2}.get(each, np.nan) for each in units]
    return _described(
        {
            "draws": ("draw key", model.values(draws), "from the posterior, as in the group `posterior`"),
            "median": ("key", median, "of the posterior"),
            "low": ("key", low, f"lower end of the posterior's central {checks.LEVEL:.0%}"),
            "high": ("key", high, f"upper end of the posterior's central {checks.LEVEL:.0%}"),
            "prior_low": ("key", model.low, "lower end of the log-uniform prior"),
            "prior_high": ("key", model.high, "upper end of the log-uniform prior"),
            "units": ("key", np.array(units, object), "of a distance or its square"),
            "metres": ("key", np.array(metres, float), "metres, or square metres, in such a unit"),
        },
        key=np.array(model.keys, object),
    )


def _held_out(
    model: Model, shares: np.ndarray, statistics: np.ndarray, rng: np.random.Generator
) -> xr.Dataset:
    count = min(checks.MOST_HELD_OUT, len(shares) // 5)
    ranks, ends = checks.held_out(shares, statistics, model.statistics.blocks[model.informative], count, rng)
    low, median, high = model.values(ends)
    each = "held_out key"
    return _described(
        {
            "held_out_truth": (each, model.values(shares[-count:]), "value in a held-out simulation"),
            "held_out_median": (each, median, "its estimate from the other simulations"),
            "held_out_low": (each, low, "lower end of that estimate's interval"),
            "held_out_high": (each, high, "upper end of that estimate's interval"),
            "held_out_rank": (each, ranks, "share of that posterior below the truth"),
            "coverage": ("key", checks.coverage(ranks), "share of those intervals that hold the truth"),
        }
    )


def _predictions(model: Model, rows: np.ndarray) -> xr.Dataset:
    statistics = model.statistics
    observed, (octaves, similarity) = statistics.of(model.census), statistics.curves(model.census)
    predicted, by_octave, by_distance = np.split(rows, np.cumsum([len(observed), len(octaves)]), axis=1)
    z = (observed - predicted.mean(axis=0)) / np.maximum(predicted.std(axis=0, ddof=1), 1e-6)
    alike = "chance that two individuals are one species"
    return _described(
        {
            "individuals": ("", model.census.sum(), "of the census that are compared"),
            "observed": (
                "statistic",
                observed,
                "in the census; richness as its square root, evenness as its logarithm",
            ),
            "predicted": ("prediction statistic", predicted, "in a simulation at a draw of the posterior"),
            "z": ("statistic", z, "standard deviations by which the census lies above those simulations"),
            "observed_species": ("octave", octaves, "species in the census"),
            "predicted_species": ("prediction octave", by_octave.astype(int), "species in a simulation"),
            "observed_similarity": ("distance", similarity, f"{alike}, in the census"),
            "predicted_similarity": ("prediction distance", by_distance, f"{alike}, in a simulation"),
        },
        statistic=np.array(statistics.names, object),
        octave=("octave", np.arange(len(octaves)), {"long_name": "log2 of the least abundance"}),
        distance=("distance", statistics.distances, {"long_name": "between sites", "units": model.units}),
    )
