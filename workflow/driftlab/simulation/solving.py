"""The step that finds the speciation probability at which an experiment has its `richness`."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from driftkernels.backend import resolve
from driftkernels.multiscale.ladder import Ladder
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, about, log
from driftlab.runtime.files import PathLike
from driftlab.scenario import estimates, guilds, richness, scenario_file
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.preparation import estimates_as_attributes
from driftlab.scenario.richness import LEAP, at_speciation
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import ladders
from driftlab.simulation.trials import Trials
from driftlab.study.experiment import Experiment

SEED = 0x5EED  # not the study's, so that every seed has the same ν
# Each is the logarithm of a trial's species over those that are wanted.
NEAR, CLOSE = 0.04, 0.015  # for a rough trial to give way to a full one, and for that to be the last
MOST_TRIALS, MOST_FULL_TRIALS = 40, 6
LEAST_SLOPE = 0.02
LONGEST_TAIL = 3600  # seconds, for the last lineages of an exact run


class OutOfReach(Exception):
    """Even at this end of the speciation probabilities, there are this many species."""

    def __init__(self, speciation: float, species: float) -> None:
        self.speciation, self.species = speciation, species


def root(
    species_at: Callable[[float, bool], float], wanted: float, guess: float, slope: float, smallest: float
) -> float:
    """The ν at which a rising, noisy function has the wanted value, by secants in the logarithms of both.

    The function takes ν, and whether a rough answer will do. `slope` is a guess, as `guess` is.
    """
    lowest, at, rough, full = math.log(smallest), math.log(guess), True, 0
    below, above = -math.inf, math.inf  # the root is surely between these
    earlier: tuple[float, float] | None = None
    for _ in range(MOST_TRIALS):
        species = species_at(math.exp(at), rough)
        miss, full = math.log(species / wanted), full + (not rough)
        if earlier and at != earlier[0] and (abs(miss - earlier[1]) > NEAR or abs(at - earlier[0]) > 1):
            slope = min(max((miss - earlier[1]) / (at - earlier[0]), LEAST_SLOPE), 1)
        elif earlier and abs(miss) > CLOSE and miss * earlier[1] > earlier[1] ** 2 / 2:
            slope = max(slope / 3, LEAST_SLOPE)  # too short a step to measure it, but it did little
        earlier = at, miss
        if abs(miss) > NEAR:
            below, above = (below, at) if miss > 0 else (at, above)
        if not rough and abs(miss) > CLOSE and at == (lowest if miss > 0 else 0):
            raise OutOfReach(math.exp(at), species)
        step = min(max(-miss / slope, -math.log(LEAP)), math.log(LEAP))
        following = min(max(at + step, lowest), 0)
        if not below <= following <= above:
            following = (max(below, lowest) + min(above, 0)) / 2
        if not rough and (abs(miss) <= CLOSE or full == MOST_FULL_TRIALS):
            return math.exp(following)
        at, rough = following, rough and abs(miss) > NEAR and following != at
    raise InputError(f"`richness` was not found in {MOST_TRIALS} trials; give `speciation` instead")


def solve(
    setup: Setup,
    experiment: Experiment,
    rungs: Sequence[Ladder],
    backend: str,
    memory_gb: float | None = None,
) -> float:
    """From a setup at the first guess. The result has four digits, and is the same on every back end."""
    assert experiment.richness
    wanted, smallest = (
        richness.speciations_for(experiment.richness, setup.sample.size, setup.pool),
        richness.smallest_speciation(experiment),
    )
    trials = [
        Trials(own, experiment, wanted, own.sample.size / setup.sample.size, ladder, backend, memory_gb)
        for own, ladder in itertools.zip_longest(guilds.split(replace(setup, seed=SEED)), rungs)
    ]
    stated = f"`richness: {experiment.richness:g}`"

    def species_at(speciation: float, rough: bool) -> float:
        if (
            not rungs
            and estimates.cost(at_speciation(setup, speciation), False).serial_seconds > LONGEST_TAIL
        ):
            raise InputError(
                f"{stated} needs a speciation probability of about {speciation:.0e} or less, where each "
                "trial of the exact engine takes hours; use `engine: multiscale`, or raise `richness`"
            )
        found = sum(each.speciations(speciation, rough) for each in trials)
        log.info("at speciation %.4g, a run has %.5g speciations; %.5g are wanted", speciation, found, wanted)
        return found

    lineages = richness.lineages_at(setup, richness.least_age(experiment))
    slope = min(max(richness.slope_of_mixed(wanted, lineages) / (1 - setup.speciation[0]), LEAST_SLOPE), 1)
    try:
        return float(f"{root(species_at, wanted, setup.speciation[0], slope, smallest):.4g}")
    except OutOfReach as end:
        raise InputError(f"{stated} is out of reach: {_cause(end, wanted, experiment)}") from None


def _cause(end: OutOfReach, wanted: float, experiment: Experiment) -> str:
    count = f"{end.species:,.0f} {'immigrant lineages' if experiment.pool else 'species'}"
    if end.species < wanted:
        if richness.least_age(experiment):
            cause = "no species is younger than `protracted.min_age`; lower that, or `richness`"
        else:
            cause = "the sampled individuals have no more ancestors where species arise; lower it"
        return f"even at a speciation probability of 1 there are only about {count}, since {cause}"
    if experiment.protracted and experiment.protracted.max_age:
        cause = "lineages that are apart for `protracted.max_age` differ; raise that, or `richness`"
    elif any(epoch.speciation for epoch in experiment.history):
        cause = "the `history` has a `speciation` of its own; lower that, or raise `richness`"
    else:
        cause = (
            "some lineages hardly ever meet, in isolated patches or in an endless landscape; change the "
            "dispersal, or raise `richness`"
        )
    return f"even at a speciation probability of {end.speciation:.0e} there are about {count}, since {cause}"


def solve_speciation(
    guess: PathLike,
    ladder: PathLike | None,
    experiment: Experiment,
    name: str,
    path: PathLike,
    backend: str,
    memory_gb: float | None,
    draw: Draw | None = None,
) -> str | None:
    """Write the scenario at the solved ν, from that at the first guess, and return the file's identity."""
    resolve(backend)  # `cuda` with no GPU is an error, wherever the trials then run
    setup, experiment = scenario_file.read_to_simulate(guess), at_draw(experiment, draw)
    with about(f"experiment {name}"):
        rungs = ladders.read(ladder) if ladder else []
        setup = at_speciation(setup, solve(setup, experiment, rungs, backend, memory_gb))
        cost = estimates.check(setup, experiment.community, experiment.engine_used())
    attributes = artefacts.derived("scenario", [guess]) | estimates_as_attributes(cost)
    return scenario_file.write(setup, path, attributes)
