"""A case, and its runs through the same interface that users call."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from driftkernels.backend import Backend
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.landscape import (
    Infinite,
    Kernel,
    KernelMap,
    Landscape,
    MatrixMap,
    Noise,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftlab.plan import in_memory
from driftlab.simulation.community import Community
from driftlab.validation.comparisons import Comparison

Check = Callable[["Trial"], list[Comparison]]


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    landscape: Landscape
    speciation: float
    checks: Sequence[Check]
    area: tuple[int, int] = (1, 1)  # the rows and columns sampled, where the landscape has no edge
    mask: np.ndarray | None = None
    fraction: Any = 1.0  # a number, or a map
    cost: int = 1  # a large case has this many times fewer replicates
    engine: str = "independent"
    by_rejection: bool = False  # draw parents as on a map too large to tabulate
    keys: dict[str, Any] = field(default_factory=dict)  # further keys of the experiment
    reseeded: bool = False  # a fault: each time of its forecast comes from a run of its own

    def sample(self) -> np.ndarray:
        """The sample that theory assumes, worked out apart from the engine's."""
        match self.landscape:
            case NonSpatial(individuals):
                return np.array([[round(individuals * self.fraction)]])
            case SpatiallyImplicit(local):
                return np.array([[round(local * self.fraction), 0]])
            case Infinite(_, deme) if self.fraction == 1:
                return np.full(self.area, deme)
            case KernelMap(demes) if np.ndim(self.fraction):
                return np.round(demes * self.fraction).astype(int)
            case KernelMap(demes) | MatrixMap(demes) if self.fraction == 1:
                return demes if self.mask is None else demes * self.mask
        raise ValueError(f"the engine chooses the sample of {self.name}, so theory does not know it")

    def experiment(self) -> dict[str, Any]:
        sample = {"fraction": self.fraction, "mask": None if self.mask is None else self.mask.astype(int)}
        return {"scenario": self._scenario(), "speciation": self.speciation, "sample": sample, **self.keys}

    def _scenario(self) -> dict[str, Any]:
        area = {"kind": "rectangle", "height": self.area[0], "width": self.area[1]}
        match self.landscape:
            case NonSpatial():
                return {"kind": "non_spatial", **asdict(self.landscape)}
            case SpatiallyImplicit():
                return {"kind": "spatially_implicit", **asdict(self.landscape)}
            case Infinite(kernel, deme):
                return {"kind": "infinite", "area": area, "dispersal": _dispersal(kernel), "deme": deme}
            case Noise(kernel, noise):
                return {"kind": "noise", "area": area, "dispersal": _dispersal(kernel), **asdict(noise)}
            case MatrixMap(demes, turnover, matrix):
                rest: dict[str, Any] = {"dispersal": {"kind": "matrix", "file": matrix}}
            case KernelMap(demes, turnover, kernel, edges):
                rest = {"dispersal": _dispersal(kernel), "edges": edges, "outside": self.landscape.outside}
                rest["reproduction"] = self.landscape.reproduction
                if around := self.landscape.surroundings:
                    rest |= {"outside": _placed(**vars(around)), "beyond": self.landscape.outside}
                    rest["habitat"] = _placed(demes)
        return {"kind": "map", "habitat": demes, "turnover": turnover, "smallest_patch": 0, **rest}


def _placed(coarse: np.ndarray, left: int = 0, top: int = 0, scale: int = 1) -> xr.DataArray:
    rows, columns = (scale * (np.arange(size) + 0.5) for size in coarse.shape)
    return xr.DataArray(coarse, {"y": 1000 - top - rows, "x": 1000 + left + columns})


def _dispersal(kernel: Kernel) -> dict[str, Any]:
    if isinstance(kernel, Normal):
        return {"kind": "normal", "sigma": kernel.sigma, "rounding": "nearest"}
    return {"kind": "clark2dt", "shape": kernel.shape, "tail": kernel.tail, "rounding": "nearest"}


class Trial:
    """The runs of a case. A planted fault makes what is `simulated` differ from the case."""

    def __init__(
        self, case: Case, replicates: int, seed: int, backend: Backend, simulated: Case | None = None
    ) -> None:
        self.case, self.simulated, self.backend = case, simulated or case, backend
        self.replicates = replicates // case.cost
        self.seed = seed ^ zlib.crc32(self.simulated.name.encode()) << 31  # a stream for each case

    @functools.cached_property
    def summary(self) -> xr.Dataset:
        return self.simulate()

    def simulate(self, **changes: Any) -> xr.Dataset:
        with self.engine_path():
            return in_memory.simulate(**self._keys() | changes).isel(speciation=0)

    def result(self, stem: str, **changes: Any) -> xr.Dataset:
        with self.engine_path():
            return in_memory.result(stem, **self._keys() | changes).isel(speciation=0)

    @functools.cached_property
    def forecast(self) -> xr.Dataset:
        found = self.result("forecast")
        for at in range(1, found.sizes["after"]) if self.simulated.reseeded else ():
            other = self.result("forecast", seed=self.seed ^ at)
            found["original_species"][..., at] = other["original_species"][..., at]
        return found

    def communities(self) -> list[Community]:
        with self.engine_path():
            return [community for _, _, community in in_memory.simulate_communities(**self._keys())]

    def engine_path(self) -> contextlib.AbstractContextManager[None]:
        return scenarios.by_rejection() if self.case.by_rejection else contextlib.nullcontext()

    def _keys(self) -> dict[str, Any]:
        runs = {"replicates": self.replicates, "seed": self.seed, "backend": self.backend}
        return self.simulated.experiment() | runs | {"engine": self.simulated.engine}
