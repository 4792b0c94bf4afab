"""The shape that all statistics share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr

from driftlab.analysis.site import Site, Tally
from driftlab.runtime.errors import InputError

MOST_CELLS = 2**27
LADDER = np.array([0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128, 181, 256], float)


class Curve(NamedTuple):
    """How a statistic is drawn."""

    x: str
    y: str
    xlabel: str
    ylabel: str
    xscale: str = "linear"
    yscale: str = "linear"


class Variable(NamedTuple):
    dims: tuple[str, ...]
    meaning: str
    units: str = "1"


class Statistic:
    """Made once for a site, with its settings; then it takes one run after another."""

    VARIABLES: ClassVar[dict[str, Variable]]  # the first is the main one
    CURVE: ClassVar[Curve]  # unless `driftlab.figures.analyses` has a figure of its own for it
    PADDING: ClassVar[float] = np.nan  # where a run or a sweep's point has fewer values than another

    def __init__(self, site: Site, settings: Any) -> None:
        self.runs: list[Any] = []

    def measure(self, tally: Tally) -> dict[str, Any]:
        """A value of each variable."""
        raise NotImplementedError

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        """The coordinates, and the variables that are the same in every run."""
        raise NotImplementedError

    def add(self, tally: Tally, speciation: float) -> None:
        self.runs.append(self.measure(tally))

    def dataset(self, speciation: Sequence[float]) -> xr.Dataset:
        """All runs, which came by replicate and then speciation."""
        dataset = xr.Dataset(coords={"speciation": list(speciation)})
        for name, (dims, meaning, units) in self.VARIABLES.items():
            values = _stacked([np.asarray(run[name]) for run in self.runs])
            values = values.reshape(-1, len(speciation), *values.shape[1:])
            dataset[name] = ("replicate", "speciation", *dims), values, described(meaning, units)
        dataset = dataset.assign_coords(replicate=np.arange(dataset.sizes["replicate"]))
        return dataset.merge(self.fixed(dict(dataset.sizes)))


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    longest = max(array.size for array in arrays)
    return np.stack(
        [each if each.size == longest else np.pad(each, (0, longest - each.size)) for each in arrays]
    )


def described(meaning: str, units: str = "1") -> dict[str, str]:
    return {"long_name": meaning, "units": units}


def axis(name: str, values: Iterable[Any], meaning: str, units: str = "1") -> xr.Dataset:
    return xr.Dataset(coords={name: (name, np.asarray(values), described(meaning, units))})


def in_metres(dataset: xr.Dataset, site: Site) -> xr.Dataset:
    """With each length in cells also in metres, as NAME_m."""
    lengths = {
        name: each
        for name, each in dataset.variables.items()
        if each.attrs.get("units") == "cells" and name != "area"
    }
    for name, each in lengths.items() if site.cell_size else ():
        dataset[f"{name}_m"] = each.dims, each.values * site.cell_size, each.attrs | {"units": "m"}
    return dataset


def in_hectares(site: Site, dimension: str, of: Callable[[np.ndarray], Any], meaning: str) -> dict[str, Any]:
    """The variable `area_ha`, as a function of the cells' hectares, if those are known."""
    return (
        {} if site.hectares is None else {"area_ha": (dimension, of(site.hectares), described(meaning, "ha"))}
    )


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return numerator / np.where(denominator, denominator, np.nan)


def numbered(labels: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels of the counted cells, and each cell's place among them or -1."""
    places = np.full(len(labels), -1, np.int32)
    distinct, places[counted] = np.unique(labels[counted], return_inverse=True)
    return distinct, places


def distance_classes(site: Site, given: list[float] | None) -> np.ndarray:
    return (
        np.array(given)
        if given
        else LADDER[: np.searchsorted(LADDER, max(site.width, site.height, 2) / 2, "right")]
    )


def check_size(analysis: str, shape: tuple[int, int]) -> None:
    if shape[0] * shape[1] > MOST_CELLS:
        raise InputError(
            f"analyses.{analysis}: {shape[0]:,} x {shape[1]:,} cells are more than the limit of "
            f"{MOST_CELLS:,}; write `{analysis}: false` under `analyses`"
        )
