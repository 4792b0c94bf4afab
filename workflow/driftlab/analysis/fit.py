"""How far each simulated setting is from a census."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from driftlab.analysis.statistic import described
from driftlab.runtime.errors import log

# The curves that count, each on a scale where replicates vary about as much in one setting as in another.
CURVES: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "octaves": ("species", "octave", np.sqrt),
    "species_area": ("richness", "side", np.log),
    "similarity": ("similarity", "distance", np.sqrt),
    "nearest_conspecific": ("share", "within", lambda share: np.arcsin(np.sqrt(share))),
}


def with_fit(census: xr.Dataset) -> xr.Dataset:
    """The dataset with the misfit of each curve, their root mean square, and the ranking by that."""
    parts = {}
    for name, (variable, along, scale) in CURVES.items():
        simulated, observed = scale(census[variable]), scale(census[f"observed_{variable}"])
        if along == "within":
            # Who shares a cell shows mostly how evenly cells are filled, which the model takes as given.
            simulated = simulated.where(census.within > 0)
        settings = [dim for dim in simulated.dims if dim not in ("replicate", along)]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # classes with no pairs
            # One yardstick for all settings, or the noisiest would seem to fit best.
            variance = simulated.var("replicate", ddof=1).mean(settings)
        # Where replicates hardly ever differ, as in a class that nearly all leave empty, their variance
        # says little, and one stray value must not decide the ranking.
        variance = variance.clip(min=variance.where(variance > 1e-20).median().fillna(1) / 4)
        squares = ((observed - simulated.mean("replicate")) ** 2 / variance).mean(along)
        meaning = f"root mean square of the standardised differences in {name}"
        parts[f"misfit_{name}"] = np.sqrt(squares).drop_attrs().assign_attrs(described(meaning))
    misfit = np.sqrt((xr.concat(parts.values(), "curve") ** 2).mean("curve"))
    ranks = misfit.values.argsort(axis=None, kind="stable").argsort().reshape(misfit.shape) + 1
    _warn_of_edges(misfit)
    return census.assign(
        fit_rank=(misfit.dims, ranks, described("1 for the setting that fits best")),
        misfit=misfit.assign_attrs(described("root mean square of the curves' misfits")),
        **parts,
    )


def _warn_of_edges(misfit: xr.DataArray) -> None:
    places = np.unravel_index(misfit.values.argsort(axis=None, kind="stable")[0], misfit.shape)
    for key, at in zip(misfit.dims, places, strict=True):
        values = misfit[key].values
        if len(values) > 1 and values.dtype.kind in "if" and values[at] in (values.min(), values.max()):
            log.warning(
                "the setting nearest to the census has `%s` = %g, at the edge of the values tried, so a "
                "better one may lie beyond; widen them, or use `fit`",
                key, values[at],
            )  # fmt: skip
