"""Forecasts against an exact chain, and against a plain simulation that runs forward in time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from driftkernels.coalescence.landscape import Clark2Dt, KernelMap, NonSpatial, Normal
from driftlab.validation import multiscale, theory
from driftlab.validation.comparisons import Comparison, of_mean, of_means, within
from driftlab.validation.extensions import chance_in_sample
from driftlab.validation.trial import Case, Check, Trial

FUTURE = "changed"
BURN_IN = 12  # over the speciation probability; a line then has 6e-6 of a chance to have had no speciation


def chain(trial: Trial) -> list[Comparison]:
    """The individuals of a well-mixed future have a falling number of ancestors, back to the start.

    Those that are left there are a random sample of the starting community. It shrinks on through `min_age`,
    and Ewens gives the richness of the rest.
    """
    case, found = trial.case, []
    (stage,), before, ages = _stages(case), int(case.sample().item()), case.keys.get("protracted")
    species = np.array(
        [theory.ewens_richness(before, count, case.speciation)[0] for count in range(before + 1)]
    )
    if ages:
        species = ancestors(before, 0, ages["min_age"]) @ species
    for future, size in ("unchanged", before), (FUTURE, int(_demes_after(stage).item())):
        for time in trial.forecast["after"].values:
            observed = trial.forecast["original_species"].sel(future=future, after=time).values
            expected = ancestors(size, 0 if ages else case.speciation, time)[size] @ species[: size + 1]
            compared = of_mean("forecast's chain", f"original species, {future}", expected, observed)
            found.append(_allowing_for_the_engine(case, compared)._replace(at=time))
    return found


def ancestors(size: int, speciation: float, time: float) -> np.ndarray:
    """For each number of lineages among so many individuals, the chance of each number some time before."""
    lineages = np.arange(size + 1)
    ending = lineages * (speciation + (1 - speciation) * (lineages - 1) / size)
    return linalg.expm((np.diag(ending[1:], -1) - np.diag(ending)) * time)


def _allowing_for_the_engine(case: Case, comparison: Comparison) -> Comparison:
    return within(comparison, multiscale.TOLERANCE) if case.engine == "multiscale" else comparison


def returns(trial: Trial) -> list[Comparison]:
    """An unchanged, well-mixed community that draws on a pool keeps its richness. In the end it has forgotten
    its start, so a species is in both with the square of its chance to be in one."""
    case, pool, forecast = trial.case, trial.case.keys["pool"], trial.forecast.sel(future="unchanged")
    spectrum = theory.ewens_spectrum(pool["individuals"], pool["individuals"], pool["speciation"])
    shares = np.arange(1, len(spectrum) + 1) / len(spectrum)
    chances = chance_in_sample(shares, case.sample().item(), case.speciation)
    times = forecast["after"].values
    wanted = [*(("richness", time, chances) for time in times), ("original_species", times[-1], chances**2)]
    return [
        _allowing_for_the_engine(
            case, of_mean("pool", name, float(spectrum @ each), forecast[name].sel(after=time).values)
        )._replace(at=time)
        for name, time, each in wanted
    ]


def forward(trial: Trial) -> list[Comparison]:
    """The squared drop from one time to the next shows whether the times lie on one history."""
    forecast = trial.forecast.sel(future=FUTURE)
    reference = _forward(trial.case, trial.replicates, np.random.default_rng(trial.seed))
    observed = [forecast[name].values for name in ("starting_richness", "original_species", "richness")]

    def curves(starting: np.ndarray, original: np.ndarray, richness: np.ndarray) -> dict[str, np.ndarray]:
        drops = np.diff(original, prepend=starting[:, None]) ** 2
        return {"original species": original, "richness": richness, "squared drop": drops}

    expected, found = curves(*reference), curves(*observed)
    return [
        of_means("forward simulation", name, expected[name][:, at], found[name][:, at])._replace(at=time)
        for name in expected
        for at, time in enumerate(forecast["after"].values)
    ]


def _stages(case: Case) -> list[dict[str, Any]]:
    return case.keys["forecast"]["futures"][FUTURE]


def _demes_after(stage: dict[str, Any]) -> np.ndarray:
    return np.ravel(stage["habitat"] if "habitat" in stage else stage["individuals"])


def _pools(individuals: int, speciation: float, replicates: int, rng: np.random.Generator) -> np.ndarray:
    """The species of each individual of each replicate's pool, by Hoppe's urn."""
    pools, theta = np.zeros((replicates, individuals), np.int64), theory.ewens_theta(individuals, speciation)
    for number in range(1, individuals):
        copied = pools[np.arange(replicates), rng.integers(number, size=replicates)]
        pools[:, number] = np.where(rng.random(replicates) < theta / (theta + number), number, copied)
    return pools


class _Population:
    """A species for each replicate and individual. Every replicate has the same individuals in each cell."""

    def __init__(self, case: Case, replicates: int, rng: np.random.Generator) -> None:
        self.landscape: Any = case.landscape
        self.rng, pool = rng, case.keys.get("pool")
        self.pools = _pools(pool["individuals"], pool["speciation"], replicates, rng) if pool else None
        self.cell = np.repeat(np.arange(self.demes.size), self.demes)
        self.species, self.newest = np.zeros((replicates, len(self.cell)), np.int64), 0

    @property
    def demes(self) -> np.ndarray:
        return np.ravel(
            self.landscape.individuals if isinstance(self.landscape, NonSpatial) else self.landscape.demes
        )

    def parents(self) -> np.ndarray:
        """For each individual, the cumulative chance of each as the parent of its successor."""
        cells = theory.cells(self.landscape)
        place = np.searchsorted(np.flatnonzero(cells.habitat), self.cell)
        return np.cumsum(cells.parents[place][:, place] / cells.demes[place], axis=1)

    def _drawn(self, cumulative: np.ndarray) -> np.ndarray:
        return (cumulative[..., :-1] < self.rng.random((len(self.species), 1))).sum(axis=1)

    def _newcomers(self) -> np.ndarray:
        """The species of one for each replicate."""
        if self.pools is not None:
            count, individuals = self.pools.shape
            return self.pools[np.arange(count), self.rng.integers(individuals, size=count)]
        self.newest += 1
        return np.full(len(self.species), self.newest)

    def live(self, generations: float, speciation: float) -> None:
        runs, parents = np.arange(len(self.species)), self.parents()
        births = self.rng.poisson(generations * len(self.cell), len(runs))
        for birth in range(births.max()):
            dying = self.rng.integers(len(self.cell), size=len(runs))
            born = self.species[runs, self._drawn(parents[dying])]
            born = np.where(self.rng.random(len(runs)) < speciation, self._newcomers(), born)
            self.species[runs, dying] = np.where(birth < births, born, self.species[runs, dying])

    def change(self, stage: dict[str, Any]) -> None:
        """Cells lose individuals at random. Then others gain some, whose parents come by dispersal."""
        wanted = _demes_after(stage)
        shuffled = np.argsort(self.cell + self.rng.random(self.species.shape), axis=1)
        kept = np.arange(len(self.cell)) - np.searchsorted(self.cell, self.cell) < wanted[self.cell]
        self.species, self.cell = np.take_along_axis(self.species, shuffled, 1)[:, kept], self.cell[kept]
        self._resize(np.minimum(self.demes, wanted))
        parents, added = self.parents(), np.repeat(np.arange(wanted.size), wanted - self.demes)
        runs = np.arange(len(self.species))
        born = [self.species[runs, self._drawn(parents[np.searchsorted(self.cell, cell)])] for cell in added]
        cells = np.concatenate([self.cell, added])
        order = np.argsort(cells, kind="stable")
        self.species, self.cell = np.column_stack([self.species, *born])[:, order], cells[order]
        self._resize(wanted)

    def _resize(self, demes: np.ndarray) -> None:
        if isinstance(self.landscape, NonSpatial):
            self.landscape = NonSpatial(int(demes[0]))
        else:
            self.landscape = replace(self.landscape, demes=demes.reshape(self.landscape.demes.shape))

    def within(self, mask: np.ndarray | None) -> list[set[int]]:
        return list(
            map(set, (self.species if mask is None else self.species[:, mask.ravel()[self.cell]]).tolist())
        )


def _forward(
    case: Case, replicates: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starting richness by replicate, and original species and richness by replicate and time."""
    population, ages = _Population(case, replicates, rng), case.keys.get("protracted")
    population.live(BURN_IN / case.speciation, case.speciation)
    if ages:
        population.live(ages["min_age"], 0)
    speciation = 0 if ages and "pool" not in case.keys else case.speciation
    starting, after, now, counts = population.within(case.mask), case.keys["forecast"]["after"], 0.0, []
    stages = {stage["at"]: stage for stage in _stages(case)}
    for time in sorted({*after, *stages}):
        population.live(time - now, speciation)
        now = time
        if time in stages:
            population.change(stages[time])
        if time in after:
            present = zip(population.within(case.mask), starting, strict=True)
            counts.append([(len(species & first), len(species)) for species, first in present])
    original, richness = np.transpose(counts)
    return np.array(list(map(len, starting))), original, richness


def _forecast(*stages: dict[str, Any], after: tuple[float, ...] = (0, 0.5, 2, 3, 6)) -> dict[str, Any]:
    return {"forecast": {"after": after, "futures": {FUTURE: list(stages)}}}


UNEVEN = np.array([[6, 1, 0], [2, 0, 4], [1, 3, 2]])
CLEARED = np.array([[3, 1, 0], [0, 0, 4], [1, 1, 2]])
SHIFTED = np.array([[6, 0, 0], [0, 0, 2], [3, 1, 5]])  # some cells regain habitat, as others lose more

POND = Case(
    "forecast, 12 to 7", NonSpatial(12), 0.15, [chain, forward], keys=_forecast({"at": 0, "individuals": 7})
)
LAKE = Case(
    "forecast, 300 to 100",
    NonSpatial(300),
    0.02,
    [chain],
    keys=_forecast({"at": 0, "individuals": 100}, after=(0, 1, 10, 50)),
)
STAGED = Case(
    "forecast, staged",
    KernelMap(UNEVEN, 1.0, Normal(0.5)),
    0.15,
    [forward],
    keys=_forecast({"at": 0, "habitat": CLEARED}, {"at": 2, "habitat": SHIFTED}),
)
ON_MAPS = [
    STAGED,
    replace(STAGED, name="forecast, staged, no lookdown", by_rejection=True),
    replace(STAGED, name="forecast, staged, masked", mask=np.tri(3, dtype=bool)),
]


def _with(case: Case, name: str, checks: Sequence[Check], **keys: Any) -> Case:
    return replace(case, name=f"{case.name}, {name}", checks=checks, keys=case.keys | keys)


YOUNG, POOL = {"min_age": 2}, {"individuals": 40, "speciation": 0.1}
WITH_ORIGINS = [
    _with(POND, "protracted", [chain, forward], protracted=YOUNG),
    _with(LAKE, "protracted", [chain], protracted={"min_age": 10}),
    _with(STAGED, "protracted", [forward], protracted=YOUNG),
    _with(POND, "pool", [returns], pool=POOL, **_forecast({"at": 0, "individuals": 7}, after=(0, 3, 80))),
    _with(STAGED, "pool", [forward], pool=POOL),
    _with(ON_MAPS[-1], "protracted, pool", [forward], pool=POOL, protracted=YOUNG),
]

# Its steps before the start last 150 generations, and its drawn start the 37 before those.
LARGE_CELL = Case(
    "multiscale forecast, one large cell",
    KernelMap(np.array([[600]]), 1.0, Normal(0.2)),
    0.02,
    [],
    cost=4,
    engine="multiscale",
    keys=_forecast({"at": 0, "habitat": np.array([[520]])}, after=(0, 3, 40, 500)),
)
COAST = KernelMap(np.random.default_rng(0).integers(0, 1500, (5, 9)), 1.0, Normal(0.25))
ISLES = KernelMap(COAST.demes * (np.arange(9) % 4 < 3) * 3 // 2, 1.0, Clark2Dt(0.02))
WOOD = KernelMap(8 * np.random.default_rng(1).integers(0, 2, (40, 48)), 1.0, Normal(1.5))
BESIDE_EXACT = [multiscale.extinctions]
STEPPED, APART, TRACED = (
    replace(multiscale.cleared(name, landscape, 60, 50), speciation=1e-3)
    for name, landscape in (("coast", COAST), ("isles", ISLES), ("wood", WOOD))
)
ON_THE_LADDER = [
    *(_with(LARGE_CELL, f"min_age {age}", [chain], protracted={"min_age": age}) for age in (20, 165)),
    _with(LARGE_CELL, "pool", [returns], pool={"individuals": 200, "speciation": 0.1}),
    _with(STEPPED, "min_age 30", BESIDE_EXACT, protracted={"min_age": 30}),
    _with(STEPPED, "ages 600 to 3,000", BESIDE_EXACT, protracted={"min_age": 600, "max_age": 3000}),
    _with(APART, "min_age 100", BESIDE_EXACT, protracted={"min_age": 100}),
    _with(STEPPED, "pool", BESIDE_EXACT, pool={"individuals": 10**6, "speciation": 5e-5}),
    _with(TRACED, "ages 400 to 2,000", BESIDE_EXACT, protracted={"min_age": 400, "max_age": 2000}),
    Case(
        "multiscale, coast, drawn, min_age 20",
        COAST,
        1e-3,
        [multiscale.exact_engine],
        cost=50,
        engine="multiscale",
        keys={"protracted": {"min_age": 20}},
    ),
]
