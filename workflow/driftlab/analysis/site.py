"""The sampled cells, a community on them, and the shape that all statistics share."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr

from driftlab.maps.grid import Grid
from driftlab.scenario.own_scenario import Landscape
from driftlab.simulation.community import Community


class Site:
    """The cells that were sampled, ordered by y and x, and the box around them."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        individuals: np.ndarray,
        landscape: Landscape | None = None,
        grid: Grid | None = None,
    ) -> None:
        order = np.lexsort((x, y))
        self.x, self.y, self.individuals = (np.asarray(each, np.int64)[order] for each in (x, y, individuals))
        self.landscape, self.grid = landscape, grid
        self.left, self.top = int(self.x.min()), int(self.y.min())
        self.width, self.height = int(self.x.max()) - self.left + 1, int(self.y.max()) - self.top + 1
        self._numbers = self._number(self.x, self.y)

    def __len__(self) -> int:
        return len(self.x)

    def _number(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (y - self.top).astype(np.uint64) * np.uint64(self.width) + (x - self.left).astype(np.uint64)

    def tally(self, community: Community) -> "Tally":
        species = np.unique(community.species, return_inverse=True)[1]
        cell = np.searchsorted(self._numbers, self._number(community.x, community.y))
        order = np.lexsort((cell, species))
        x, y = community.x[order] - self.left, community.y[order] - self.top
        return Tally(x, y, cell[order], species[order], community.individuals[order])


@dataclass(frozen=True)
class Tally:
    """A record for each species in each cell, ordered by species and cell."""

    x: np.ndarray  # from the corner of the site's box
    y: np.ndarray
    cell: np.ndarray  # in the site's order
    species: np.ndarray  # 0, 1, 2...
    individuals: np.ndarray

    @property
    def richness(self) -> int:
        return int(self.species[-1]) + 1

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """The first record of each species."""
        return np.flatnonzero(np.diff(self.species, prepend=-1))

    @functools.cached_property
    def abundances(self) -> np.ndarray:
        return np.add.reduceat(self.individuals, self.starts)

    def presences(self, area_of_cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each species and area in which it occurs, once. Areas are numbered from 0, with -1 for none."""
        size = int(area_of_cell.max()) + 2
        keys = np.sort(self.species * size + area_of_cell[self.cell] + 1)
        species, area = np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)
        return species, area - 1


class Variable(NamedTuple):
    dims: tuple[str, ...]
    meaning: str
    units: str = "1"


class Statistic:
    """Made once for a site, with its settings; then it takes one run after another."""

    VARIABLES: ClassVar[dict[str, Variable]]  # the first is the main one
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


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return numerator / np.where(denominator, denominator, np.nan)
