"""Landscapes as the model states them, before any engine has made tables of them.

A cell is at (x, y), its column and row as stored. Distances are in cells and times in generations.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Normal:
    sigma: float
    aspect: float = 1.0  # multiplies the y of every jump, where cells are not square


@dataclass(frozen=True)
class Clark2Dt:
    shape: float  # in cells squared
    tail: float = 1.0
    aspect: float = 1.0
    # Along each axis, a step that is shorter than this is 0, and any other at least 1. At most 1.5.
    stay_x: float = 0.5
    stay_y: float = 0.5

    @property
    def staying_radius(self) -> float:
        """No shorter jump leaves its cell. Like every radius, it is measured before `aspect` applies."""
        return min(self.stay_x, self.stay_y / self.aspect)


Kernel = Normal | Clark2Dt


@dataclass(frozen=True)
class NonSpatial:
    """One cell, at (0, 0)."""

    individuals: int


@dataclass(frozen=True)
class SpatiallyImplicit:
    """The local community at (0, 0) and the metacommunity at (1, 0)."""

    local: int
    metacommunity: int
    migration: float


@dataclass(frozen=True)
class Infinite:
    """A torus of 2**32 x 2**32 cells, whose coordinates are signed 32-bit integers."""

    kernel: Kernel
    deme: int = 1


@dataclass(frozen=True)
class NoiseField:
    coverage: float
    scale: float  # waves per cell, in the first octave
    persistence: float = 0.5
    octaves: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Noise:
    """The same torus, with one slot in each cell where the field is habitat."""

    kernel: Kernel
    field: NoiseField


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A coarser map around a map. Each of its cells stands for `scale` x `scale` cells with that deme."""

    coarse: np.ndarray
    left: int  # the map's column and row at which its first cell starts
    top: int
    scale: int


@dataclass(frozen=True, eq=False)
class KernelMap:
    demes: np.ndarray  # int64, by row and column
    turnover: float | np.ndarray  # positive wherever there is habitat
    kernel: Kernel
    edges: Literal["closed", "wrap", "infinite", "tile"] = "closed"
    # With infinite edges: the deme beyond the map and its surroundings, if not the mean of its habitat.
    outside: int | None = None
    surroundings: Surroundings | None = None
    reproduction: np.ndarray | None = None  # by cell, a factor in a parent's weight

    @property
    def is_plain(self) -> bool:
        """Whether parents weigh as their demes do, and all that may lie around the map is uniform."""
        return self.edges != "tile" and self.surroundings is None and self.reproduction is None

    @property
    def outside_deme(self) -> int:
        if self.edges != "infinite":
            return 0
        return mean_deme(self.demes) if self.outside is None else self.outside

    @property
    def largest_outside(self) -> int:
        if self.edges == "tile":
            return int(self.demes.max())
        return max(self.outside_deme, int(self.surroundings.coarse.max()) if self.surroundings else 0)

    @property
    def outside_reproduction(self) -> float:
        """The mean over the habitat cells; with tiles there is no outside."""
        if self.reproduction is None or self.edges != "infinite":
            return float(self.reproduction is None)
        factors = self.reproduction[self.demes > 0]
        return math.fsum(factors) / len(factors)


def mean_deme(demes: np.ndarray) -> int:
    """Of the habitat cells, rounded half up."""
    cells = int(np.count_nonzero(demes))
    return (2 * int(demes.sum(dtype=np.uint64)) + cells) // max(2 * cells, 1)


@dataclass(frozen=True, eq=False)
class MatrixMap:
    demes: np.ndarray
    turnover: float | np.ndarray
    # D(cell, parent) in float64, not yet weighted by the parent's deme. It has been repaired: only
    # positive weights between habitat cells are stored, and every habitat row has one.
    matrix: sparse.csr_array

    def with_reproduction(self, factors: np.ndarray | None) -> "MatrixMap":
        """With each cell's weight as a parent multiplied by its factor."""
        if factors is None:
            return self
        matrix = self.matrix.copy()
        matrix.data *= (factors / factors[self.demes > 0].max()).ravel()[matrix.indices]
        matrix.eliminate_zeros()
        return MatrixMap(self.demes, self.turnover, matrix)


Landscape = NonSpatial | SpatiallyImplicit | Infinite | Noise | KernelMap | MatrixMap
