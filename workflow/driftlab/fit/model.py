"""An experiment as a model of its census: from values of the fitted keys to counts by site and species."""

import hashlib
import json
from dataclasses import replace

import numpy as np

from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import demes_at
from driftkernels.multiscale import VERSION as LADDER_VERSION
from driftkernels.multiscale import ladder
from driftlab.fit import SIMULATIONS_VERSION
from driftlab.fit.design import design_of
from driftlab.fit.statistics import Statistics
from driftlab.runtime.errors import InputError, unsaid
from driftlab.scenario import estimates
from driftlab.scenario.guilds import split
from driftlab.scenario.preparation import prepare
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import guilds, running, summary
from driftlab.study.analyses import WITHOUT_SPACE
from driftlab.study.experiment import Experiment
from driftlab.study.fit import value_at, with_values

SETTING_UP = 0.03  # seconds, of each simulation
GENERALISTS_KEY = "scenario.types.generalists"
PRIOR, PREDICTION, INFERENCE = range(3)  # streams of random numbers


class Model:
    def __init__(self, experiment: Experiment) -> None:
        assert experiment.fit and experiment.observed
        self.experiment, observed = experiment.plain(), experiment.observed
        self.keys = list(experiment.fit.parameters)
        self.low, self.high = np.array(list(experiment.fit.parameters.values())).T
        self.whole = np.array([type(value_at(experiment, key)) is int for key in self.keys])
        self.ends = [self._setup(values) for values in (self.low, self.high)]
        self.design, self.census = design_of(experiment, self.ends[0])
        in_metres = observed.layout == "sites" or not observed.cell_size and self.cell_size
        self.units = "m" if in_metres else ""
        self.statistics = Statistics(
            self.design.centres,
            self.census.sum(axis=1),
            np.bincount(self.design.site_of, minlength=len(self.census)),
            " m" * bool(self.units),
            self.design.types(self.ends[0]),
        )
        if GENERALISTS_KEY in self.keys and self.statistics.contrast is None:
            raise InputError(
                f"fit.parameters: `{GENERALISTS_KEY}` needs sites with positions, some of one type and "
                "others of different types at a like distance; check that `types.map` tells them apart"
            )
        self.ends = [replace(setup, sample=self.design.sample) for setup in self.ends]
        self.identity = self._identity()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"ends": []}  # a worker makes its own landscapes

    @property
    def cell_size(self) -> float | None:
        grid = self.ends[0].grid
        return grid.square_size if grid else self.ends[0].cell_size

    @property
    def spanned(self) -> float:
        """The individuals in a square as wide as the census is long, or with no space in the community."""
        sample, scenario = self.design.sample, self.ends[0].timeline.epochs[0].scenario
        if self.experiment.scenario.kind in WITHOUT_SPACE:
            return float(max(scenario.individuals, sample.size))
        x, y, _ = sample.cells()
        cells = (float(np.ptp(x)) + 1) ** 2 + (float(np.ptp(y)) + 1) ** 2
        return cells * float(demes_at(scenario, cells_at(x, y)).mean())

    @property
    def informative(self) -> slice:
        """Of the statistics. In Ewens's formula richness is sufficient, so others could only add noise."""
        plain = not (self.experiment.history or self.experiment.pool or self.experiment.protracted)
        return slice(1 if plain and self.experiment.scenario.kind == "non_spatial" else None)

    def _identity(self) -> str:
        """A digest of all that decides a simulation's statistics."""
        ends = [setup.identity for setup in self.ends]
        versions = SIMULATIONS_VERSION, LADDER_VERSION * self.experiment.has_ladder()
        stated = [self.keys, self.low.tolist(), self.high.tolist(), self.experiment.engine, ends, versions]
        digest = hashlib.sha256(json.dumps(stated).encode())
        for array in (
            self.design.site_of,
            self.statistics.classes,
            self.statistics.kept,
            self.statistics.noise,
        ):
            digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    def values(self, shares: np.ndarray) -> np.ndarray:
        """Of the keys, at these shares of their priors."""
        values = np.clip(self.low * (self.high / self.low) ** shares, self.low, self.high)
        return np.where(self.whole, np.round(values), values)

    def generator(self, stream: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.experiment.seed, stream, number])

    def _setup(self, values: np.ndarray) -> Setup:
        chosen = dict(zip(self.keys, values.tolist(), strict=True))
        try:
            with unsaid():
                return prepare(with_values(self.experiment, chosen))
        except InputError as error:
            place = ", ".join(f"{key} = {value:g}" for key, value in chosen.items())
            raise InputError(f"fit.parameters: at {place}: {error}") from None

    def seconds(self) -> float:
        """A guess at one simulation's time on one core, from the two ends of the priors."""
        with unsaid():
            costs = [estimates.check(setup, True, self.experiment.engine_used()) for setup in self.ends]
        low, high = sorted(cost.core_seconds + cost.serial_seconds + SETTING_UP for cost in costs)
        return (high - low) / np.log(high / low) if high > low else high  # their logarithm is about linear

    def simulate(self, shares: np.ndarray, stream: int, number: int, backend: str) -> np.ndarray:
        """The counts of the stream's census with this number."""
        rng = self.generator(stream, number)
        setup = replace(
            self._setup(self.values(shares)), sample=self.design.sample, seed=int(rng.integers(1 << 63))
        )
        if self.experiment.engine == "sequential":
            state = running.sequentially(setup)
        else:
            with_ladders = split(setup) if self.experiment.has_ladder() else []
            ladders = [ladder.build(guild.periods[-1].landscape) for guild in with_ladders]
            runners = guilds.runners(setup, ladders, backend, True)
            state = guilds.joined(setup, [runner.leg([], None) for runner in runners])
        return self.design.counts(summary.community(setup, state)[0], rng)
