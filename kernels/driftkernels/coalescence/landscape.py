"""Landscapes as the model states them, before any engine has made tables of them.

A cell is at (x, y), its column and row as stored. Distances are in cells and times in generations.
"""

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
class KernelMap:
    demes: np.ndarray  # int64, by row and column
    turnover: float | np.ndarray  # positive wherever there is habitat
    kernel: Kernel
    edges: Literal["closed", "wrap", "infinite"] = "closed"


@dataclass(frozen=True, eq=False)
class MatrixMap:
    demes: np.ndarray
    turnover: float | np.ndarray
    # D(cell, parent) in float64, not yet weighted by the parent's deme. It has been repaired: only
    # positive weights between habitat cells are stored, and every habitat row has one.
    matrix: sparse.csr_array


Landscape = NonSpatial | SpatiallyImplicit | Infinite | Noise | KernelMap | MatrixMap
