"""The sampled cells, and a community on them."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftlab.maps.grid import Grid
from driftlab.simulation.community import Community


class Site:
    """The cells that were sampled, ordered by y and x, and the box around them."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        individuals: np.ndarray,
        landscape: Any = None,
        grid: Grid | None = None,
        cell_size: float | None = None,
    ) -> None:
        order = np.lexsort((x, y))
        self.x, self.y, self.individuals = (np.asarray(each, np.int64)[order] for each in (x, y, individuals))
        self.landscape, self.grid = landscape, grid
        self.cell_size = grid.square_size if grid else cell_size  # in metres, if they are known
        self.left, self.top = int(self.x.min()), int(self.y.min())
        self.width, self.height = int(self.x.max()) - self.left + 1, int(self.y.max()) - self.top + 1
        self._numbers = self._number(self.x, self.y)

    def __len__(self) -> int:
        return len(self.x)

    def __str__(self) -> str:
        return f"columns {self.left} to {self.x.max()} and rows {self.top} to {self.y.max()}"

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which of these cells lie in its box."""
        across, down = x.astype(np.int64) - self.left, y.astype(np.int64) - self.top
        return (across >= 0) & (across < self.width) & (down >= 0) & (down < self.height)

    @functools.cached_property
    def hectares(self) -> np.ndarray | None:
        """Of each cell, if they are known."""
        if self.grid and (areas := self.grid.known_areas) is not None:
            return areas[self.y.clip(0, len(areas) - 1), self.x.clip(0, areas.shape[1] - 1)] / 1e4
        return np.full(len(self), self.cell_size**2 / 1e4) if self.cell_size else None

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
