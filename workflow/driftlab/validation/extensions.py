"""Cases for what extends the plain model: tiles, surroundings, reproduction, effort, pools and ages."""

from dataclasses import replace

import numpy as np
from scipy import integrate, special

from driftkernels.coalescence.landscape import Clark2Dt, Kernel, KernelMap, NonSpatial, Normal, Surroundings
from driftlab.validation import theory
from driftlab.validation.checks import richness, sample_size, simpson
from driftlab.validation.comparisons import Comparison, of_mean
from driftlab.validation.trial import Case, Trial

MARGIN = 9  # cells; under 1e-3 of the pairs that meet in these cases have been further from the map
DEMES = np.array([[4, 0, 1], [1, 2, 3]])
TURNOVER = np.array([[2, 0, 0.5], [0.5, 1, 3]])
FACTORS = np.array([[0.05, 0, 1], [0.6, 0, 0.2]])
COARSE = Surroundings(np.array([[1, 0, 9, 2], [7, 1, 1, 0], [0, 3, 1, 12]]), left=-3, top=-1, scale=2)
KERNELS: dict[str, Kernel] = {"normal": Normal(0.8), "Clark": Clark2Dt(2.0, 3.0)}


def written_out(trial: Trial) -> list[Comparison]:
    """Exact Simpson's index, on a closed map that has the tiles or the surroundings written out."""
    case, landscape = trial.case, trial.case.landscape
    assert isinstance(landscape, KernelMap)
    habitat = landscape.demes > 0

    def padded(values: float | np.ndarray, outside: float | None = None) -> np.ndarray:
        values = np.broadcast_to(values, habitat.shape)
        if landscape.edges == "tile":
            return np.pad(values, MARGIN, "wrap")
        return np.pad(values, MARGIN, constant_values=values[habitat].mean() if outside is None else outside)

    demes = padded(landscape.demes, landscape.outside)
    if around := landscape.surroundings:
        fine = np.kron(around.coarse, np.ones((around.scale, around.scale), int))
        demes[MARGIN + around.top :, MARGIN + around.left :][: fine.shape[0], : fine.shape[1]] = fine
        demes[MARGIN:-MARGIN, MARGIN:-MARGIN] = landscape.demes
    factors = None if landscape.reproduction is None else padded(landscape.reproduction)
    whole = KernelMap(demes, padded(landscape.turnover), landscape.kernel, reproduction=factors)
    expected = theory.simpson(whole, np.pad(case.sample(), MARGIN), case.speciation)
    return [of_mean("written-out map", "simpson", expected, trial.summary["simpson"].values)]


def pool_richness(trial: Trial) -> list[Comparison]:
    pool = trial.case.keys["pool"]
    spectrum = theory.ewens_spectrum(pool["individuals"], pool["individuals"], pool["speciation"])
    shares = np.arange(1, len(spectrum) + 1) / len(spectrum)
    expected = spectrum @ chance_in_sample(shares, trial.case.sample().item(), trial.case.speciation)
    return [of_mean("pool", "richness", float(expected), trial.summary["richness"].values)]


def chance_in_sample(shares: np.ndarray, individuals: int, migration: float) -> np.ndarray:
    """For species with these shares of a pool, in a whole non-spatial community. Each is beta-binomial."""
    immigrants = theory.ewens_theta(individuals, migration)
    absent = special.betaln(immigrants, individuals) - special.betaln(immigrants * (1 - shares), individuals)
    return -np.expm1(absent)


def pair_in_time(trial: Trial) -> list[Comparison]:
    """The chance that two individuals of one cell meet before either speciates, as both rates change."""
    case, size = trial.case, trial.case.sample().item()
    ages = {"min_age": 0, "max_age": 50 / case.speciation} | case.keys.get("protracted", {})
    (past,) = case.keys.get("history", [{"before": 1, "density": 1}])

    def change(time: float, chances: np.ndarray) -> list[float]:
        speciation = case.speciation * (time >= ages["min_age"])
        meeting = 2 * (1 - speciation) / np.interp(time, [0, past["before"]], [size, size * past["density"]])
        return [-(meeting + 2 * speciation) * chances[0], meeting * chances[0]]

    expected = integrate.solve_ivp(change, (0, ages["max_age"]), [1, 0], rtol=1e-8, atol=1e-10).y[1, -1]
    return [of_mean("pair through time", "simpson", expected, trial.summary["simpson"].values)]


def _around(label: str, kernel: Kernel, factors: np.ndarray | None = None) -> list[Case]:
    tiled = KernelMap(DEMES, TURNOVER, kernel, "tile", reproduction=factors)
    padded = replace(tiled, edges="infinite", outside=9)
    landscapes = {
        "tile": tiled,
        "outside 9": padded,
        "outside map": replace(padded, outside=2, surroundings=COARSE),
        "outside map, beyond 0": replace(padded, outside=0, surroundings=COARSE),
    }
    return [Case(f"{label}, {name}", landscape, 0.1, [written_out]) for name, landscape in landscapes.items()]


def _reproducing(label: str, kernel: Kernel, by_rejection: bool = False) -> Case:
    landscape = KernelMap(DEMES, TURNOVER, kernel, "wrap", reproduction=FACTORS)
    return Case(f"{label}, reproduction", landscape, 0.1, [richness, simpson], by_rejection=by_rejection)


def _by_rejection(case: Case) -> Case:
    return replace(case, name=f"{case.name}, by rejection", by_rejection=True)


AROUND = [case for label, kernel in KERNELS.items() for case in _around(label, kernel)]
AROUND += [_by_rejection(AROUND[0]), _by_rejection(AROUND[2])]
REPRODUCTION = [
    *(_reproducing(label, kernel) for label, kernel in KERNELS.items()),
    _reproducing("rejection", KERNELS["normal"], by_rejection=True),
    *_around("normal, reproduction", KERNELS["normal"], FACTORS)[::2],
    _reproducing("normal, σ 1.2", Normal(1.2)),
]
REPRODUCTION += map(_by_rejection, REPRODUCTION[3:5])
EFFORT = Case(
    "effort map",
    KernelMap(DEMES, TURNOVER, Normal(0.8)),
    0.1,
    [sample_size, richness, simpson],
    fraction=np.array([[0.75, 1, 0], [1, 0.5, 1 / 3]]),
)
POOL = Case(
    "pool", NonSpatial(40), 0.2, [pool_richness], keys={"pool": {"individuals": 30, "speciation": 0.1}}
)
AGES = Case(
    "protracted", NonSpatial(40), 0.05, [pair_in_time], keys={"protracted": {"min_age": 3, "max_age": 9}}
)
GRADUAL = Case(
    "gradual change",
    KernelMap(np.array([[20]]), 1.0, Normal(0.0)),
    0.03,
    [pair_in_time],
    keys={"history": [{"before": 20, "density": 5, "steps": 40}]},
)
