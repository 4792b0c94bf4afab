"""Forecasts against an exact chain, and against a plain simulation that runs forward in time."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from driftkernels.coalescence.landscape import KernelMap, NonSpatial, Normal
from driftlab.validation import theory
from driftlab.validation.comparisons import Comparison, of_mean, of_means
from driftlab.validation.trial import Case, Trial

FUTURE = "changed"
BURN_IN = 12  # over the speciation probability; a line then has 6e-6 of a chance to have had no speciation


def chain(trial: Trial) -> list[Comparison]:
    """The individuals of a non-spatial future have a falling number of ancestors, back to the start.

    Those that are left there are a random sample of the starting community, whose richness Ewens gives.
    """
    case, found = trial.case, []
    assert isinstance(case.landscape, NonSpatial)
    (stage,), before = _stages(case), case.landscape.individuals
    for future, size in ("unchanged", before), (FUTURE, stage["individuals"]):
        lineages = np.arange(size + 1)
        ending = lineages * (case.speciation + (1 - case.speciation) * (lineages - 1) / size)
        rates = np.diag(ending[1:], -1) - np.diag(ending)
        species = [theory.ewens_richness(before, count, case.speciation)[0] for count in lineages]
        for time in trial.forecast["after"].values:
            observed = trial.forecast["original_species"].sel(future=future, after=time).values
            expected = linalg.expm(rates * time)[size] @ species
            found.append(
                of_mean("forecast's chain", f"original species, {future}", expected, observed)._replace(
                    at=time
                )
            )
    return found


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


class _Population:
    """A species for each replicate and individual. Every replicate has the same individuals in each cell."""

    def __init__(self, landscape: Any, speciation: float, replicates: int, rng: np.random.Generator) -> None:
        self.landscape, self.speciation, self.rng = landscape, speciation, rng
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

    def live(self, generations: float) -> None:
        runs, parents = np.arange(len(self.species)), self.parents()
        births = self.rng.poisson(generations * len(self.cell), len(runs))
        for birth in range(births.max()):
            self.newest += 1
            dying = self.rng.integers(len(self.cell), size=len(runs))
            born = self.species[runs, self._drawn(parents[dying])]
            born[self.rng.random(len(runs)) < self.speciation] = self.newest
            self.species[runs, dying] = np.where(birth < births, born, self.species[runs, dying])

    def change(self, stage: dict[str, Any]) -> None:
        """Cells lose individuals at random. Then others gain some, whose parents come by dispersal."""
        wanted = np.ravel(stage["habitat"] if "habitat" in stage else stage["individuals"])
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
    population = _Population(case.landscape, case.speciation, replicates, rng)
    population.live(BURN_IN / case.speciation)
    starting, after, now, counts = population.within(case.mask), case.keys["forecast"]["after"], 0.0, []
    stages = {stage["at"]: stage for stage in _stages(case)}
    for time in sorted({*after, *stages}):
        population.live(time - now)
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
