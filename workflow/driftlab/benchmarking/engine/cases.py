"""The engine suite's cases, and what is known of their results."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driftlab.runtime.errors import InputError
from driftlab.validation.theory import ewens_richness

SIGMAS = 6  # a sound result is outside this margin about once in 5e8 checks
NECSIM = "necsim-rust's job logs, github.com/juntyr/necsim-rust-analysis at commit d3b13f1"


class Richness(NamedTuple):
    mean: float
    sd: float  # of one run
    runs: float

    @classmethod
    def of(cls, runs: np.ndarray) -> "Richness":
        # Richness counts nearly independent founders, so its variance is at most about its mean.
        return cls(float(runs.mean()), math.sqrt(runs.mean()), runs.size)

    def agrees(self, runs: np.ndarray) -> bool:
        return abs(runs.mean() - self.mean) <= SIGMAS * self.sd * math.sqrt(1 / runs.size + 1 / self.runs)


@dataclass(frozen=True)
class Case:
    scenario: dict[str, Any]  # its files are tuples of paths within the folder of maps, the quickest first
    speciation: float
    fraction: float = 1.0
    replicates: int = 1
    individuals: int | None = None  # where the map decides it
    known: Richness | None = None
    published: dict[str, float] = field(default_factory=dict)  # seconds, by a key of PUBLISHED
    cores: tuple[int, ...] = (1,)
    one_seed: bool = False

    @property
    def skips_events(self) -> bool:
        """Whether its cells hold many individuals, so that most events are never drawn."""
        return self.individuals is not None

    def seeds(self, wanted: int) -> range:
        return range(wanted if self.speciation <= 1e-6 and self.replicates == 1 and not self.one_seed else 1)

    def experiment(self, seed: int = 0) -> dict[str, Any]:
        settings = {"speciation": self.speciation, "replicates": self.replicates, "seed": seed}
        return {"scenario": self.scenario, "sample": {"fraction": self.fraction}, **settings}

    def located(self, maps: str | None) -> "Case":
        return replace(self, scenario=_located(self.scenario, maps))

    def miniature(self) -> "Case":
        """A short run that needs the same kernels."""
        if "area" in self.scenario:
            return Case(self.scenario | {"area": _square(160)}, 0.02)
        # A map stays whole, since its size decides the form of its tables.
        return Case(
            self.scenario, 0.02, self.fraction * (25_000 / self.individuals if self.individuals else 1)
        )


def _located(value: Any, maps: str | None) -> Any:
    if isinstance(value, dict):
        return {key: _located(part, maps) for key, part in value.items()}
    if not isinstance(value, tuple):
        return value
    if maps is None:
        raise InputError(f"it needs {value[0]}; name its folder as `benchmarks.engine.maps`")
    paths = [Path(maps, name) for name in value]
    return str(next(filter(Path.exists, paths), paths[0]))


def _square(side: int) -> dict[str, Any]:
    return {"kind": "rectangle", "width": side, "height": side}


def infinite(side: int, speciation: float, replicates: int = 1) -> Case:
    scenario = {"kind": "infinite", "area": _square(side), "dispersal": NORMAL}
    return Case(scenario, speciation, replicates=replicates)


def _madingley(fraction: float, speciation: float, known: Richness, **more: Any) -> Case:
    scenario = {
        "kind": "map",
        "habitat": ("madingley/habitat.npy", "madingley/habitat.tif"),
        "dispersal": {"kind": "matrix", "file": ("madingley/dispersal.npz", "madingley/dispersal.tif")},
    }
    return Case(scenario, speciation, fraction, 1, round(fraction * 4_212_171_485), known, **more)


def _full(**scenario: Any) -> Case:
    # A thin sample in many replicates keeps the GPU full to the end, and merging out of the comparison.
    return Case({"dispersal": NORMAL, **scenario}, 1e-4, 0.01, 2048)


def _non_spatial(individuals: int, speciation: float) -> Case:
    mean, variance = ewens_richness(individuals, individuals, speciation)
    scenario = {"kind": "non_spatial", "individuals": individuals}
    return Case(scenario, speciation, individuals=individuals, known=Richness(mean, variance**0.5, math.inf))


# The implementation, back end and hardware of the published times. These and Madingley's richness: NECSIM.
PUBLISHED = {
    "cuda": ("necsim-rust", "cuda", "NVIDIA Quadro P1000"),
    "skipping": ("necsim-rust, event skipping", "cpu", "one CPU core"),
    "independent": ("necsim-rust, independent", "cpu", "one CPU core"),
}
NORMAL = {"kind": "normal", "sigma": 4}
CLARK = {"kind": "clark2dt", "shape": 22, "tail": 1}  # the same median jump
PATCHY = {"kind": "noise", "coverage": 0.5, "scale": 0.05}
ANDES = {
    "kind": "map",
    "habitat": ("pycoalescence/SA_sample_coarse.tif",),
    "dispersal": {"kind": "normal", "sigma": 2},
}
WINDOW = {
    "habitat": ("pycoalescence/SA_sample_fine.tif",),
    "edges": "infinite",
    "outside": ANDES["habitat"],
    "beyond": 0,
}
RARE = _madingley(2.5e-4, 1e-6, Richness(14_514.9, 100.5, 100), published={"cuda": 173.0, "skipping": 541.3})

CASES = {
    "infinite_small": infinite(200, 1e-3),
    "infinite": infinite(1000, 1e-3),
    "infinite_rare": infinite(1000, 1e-6),
    "infinite_replicates": infinite(1000, 1e-5, 256),
    "infinite_large": infinite(10_000, 1e-3),
    "madingley": _madingley(
        2.5e-4, 1e-3, Richness(915_525.0, 279.3, 50), published={"cuda": 7.4, "skipping": 39.2}, cores=(1, 2)
    ),
    "madingley_rare": RARE,
    "madingley_replicates": replace(RARE, replicates=32, published={}),
    "madingley_quarter": _madingley(
        0.25, 1e-6, Richness(40_725.0, 197.5, 30), published={"cuda": 1418.8, "skipping": 27_820.6}
    ),
    "madingley_all": _madingley(
        1.0,
        1e-6,
        Richness(46_504.2, 165.5, 21),
        published={"independent": 36_867.0, "skipping": 81_085.8},
        one_seed=True,
    ),
    "andes": Case(ANDES, 1e-4, individuals=287_933),
    "andes_tiled": Case(ANDES | {"edges": "tile"}, 1e-4, individuals=287_933),
    "andes_coarse": Case(ANDES | WINDOW, 1e-4),
    "andes_reproduction": Case(ANDES | {"reproduction": ANDES["habitat"]}, 1e-4, individuals=287_933),
    "non_spatial": _non_spatial(10**6, 1e-3),
    "full_normal": _full(kind="infinite", area=_square(1000)),
    "full_clark": _full(kind="infinite", area=_square(1000), dispersal=CLARK),
    "full_noise": _full(**PATCHY, area=_square(1000)),
    "full_map": _full(kind="map", habitat={**PATCHY, "width": 1000, "height": 1000}),
}
