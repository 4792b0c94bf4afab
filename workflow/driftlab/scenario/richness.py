"""What can be said of `richness` before any run: whether it can be reached, and a first guess at ν."""

import math
from dataclasses import replace

import numpy as np
import scipy

from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.pool import Pool
from driftlab.runtime.errors import InputError
from driftlab.scenario import guilds, isolation
from driftlab.scenario.scenario_file import Setup
from driftlab.study.experiment import Experiment
from driftlab.study.history import SMALLEST_SPECIATION, SMALLEST_WITH_MULTISCALE

UNSOLVED = math.pi * 1e-7  # it holds the place of ν, and is no value that a study would state
HIGHEST_GUESS = math.pi / 4  # likewise
LEAP = 100  # the largest factor between one try at ν and the next


def at_speciation(setup: Setup, speciation: float) -> Setup:
    """With another value wherever it has the experiment's. A history's own values stay, as do those of
    `protracted`."""
    periods = [
        replace(period, speciation=[speciation]) if period.speciation == setup.speciation else period
        for period in setup.periods
    ]
    return replace(setup, periods=periods, speciation=[speciation])


def smallest_speciation(experiment: Experiment) -> float:
    return SMALLEST_WITH_MULTISCALE if experiment.engine == "multiscale" else SMALLEST_SPECIATION


def least_age(experiment: Experiment) -> float:
    return experiment.protracted.min_age if experiment.protracted else 0.0


def fishers_alpha(species: float, individuals: float) -> float:
    """The θ at which a well-mixed sample has so many species. It is huge if no θ is high enough."""

    def excess(log_theta: float) -> float:
        theta = math.exp(log_theta)
        return 1 + theta * math.log1p((individuals - 1) / (theta + 0.5)) - species

    low, high = math.log(1e-3), math.log(1e3 * individuals)
    if excess(low) >= 0 or excess(high) <= 0:
        return math.exp(low if excess(low) >= 0 else high)
    return math.exp(scipy.optimize.brentq(excess, low, high))


def slope_of_mixed(species: float, individuals: float) -> float:
    """How the logarithm of a well-mixed sample's species rises with that of θ."""
    theta = fishers_alpha(species, individuals)
    rise = (
        math.log1p((individuals - 1) / (theta + 0.5)) - theta / (theta + 0.5) + theta / (theta + individuals)
    )
    return theta * rise / species


def lineages_at(setup: Setup, generations: float) -> float:
    """Those of a well-mixed sample, so long ago, if none speciates."""
    return max(1, 1 / (1 / setup.sample.size + generations / _everybody(setup)))


def _everybody(setup: Setup) -> float:
    return max(setup.sample.size, setup.timeline.epochs[-1].scenario.individuals)


def speciations_for(richness: float, size: int, pool: Pool | None) -> float:
    """The lineages that must end to give a sample so many species. A pool may give several the same one."""
    if richness > size:
        raise InputError(f"`richness: {richness:g}` is more than the {size:,} sampled individuals; lower it")
    if not pool or richness == 1:
        return richness
    if richness >= (held := _drawn_from(pool, math.inf)):
        raise InputError(
            f"`richness: {richness:g}` must be below the {held:,.0f} species of the `pool`; lower it, or "
            "give a richer pool"
        )

    def excess(draws: float) -> float:
        # Their number varies from run to run, about as one more than a Poisson count.
        varied = 1 + scipy.special.gammaincinv(draws - 1, (np.arange(32) + 0.5) / 32)
        return float(np.mean([_drawn_from(pool, each) for each in varied])) - richness

    if size == 1 or excess(size) < 0:
        raise InputError(
            f"`richness: {richness:g}` is more than the {_drawn_from(pool, size):,.0f} species that the "
            f"{size:,} sampled individuals would have if each came from the `pool`; lower it"
        )
    return richness if excess(richness) >= 0 else scipy.optimize.brentq(excess, richness, size)


def _drawn_from(pool: Pool, draws: float) -> float:
    """The mean number of species among so many draws, with replacement."""
    if pool.counts is not None:
        return float(np.sum(1 - (1 - pool.counts / pool.individuals) ** draws))
    distinct = -pool.individuals * math.expm1(-draws / pool.individuals)
    theta = pool.individuals * pool.speciation / max(1 - pool.speciation, 1e-6)
    return float(theta * (scipy.special.digamma(theta + distinct) - scipy.special.digamma(theta)))


def guessed(setup: Setup, experiment: Experiment) -> Setup:
    """At the ν of a well-mixed community, beside one species for each further isolated patch."""
    assert experiment.richness
    wanted, smallest = (
        speciations_for(experiment.richness, setup.sample.size, setup.pool),
        smallest_speciation(experiment),
    )
    lineages = lineages_at(setup, least_age(experiment))

    def mixed(species: float) -> float:
        theta = fishers_alpha(species, lineages)
        return min(max(theta / (theta + _everybody(setup)), math.pi * smallest), HIGHEST_GUESS)

    speciation, communities = mixed(wanted), guilds.split(setup)
    while (patches := sum(_isolated_patches(each, speciation) for each in communities)) > wanted:
        if speciation <= math.pi * smallest:
            of_types = " of the `types`" if setup.guild_names else ""
            raise InputError(
                f"`richness: {experiment.richness:g}` is too few for the {patches:,} isolated patches"
                f"{of_types}, each of which breeds a species of its own. Let seeds reach them with `kind: "
                "clark2dt`, leave the small ones out with `smallest_patch`, or raise `richness`"
            )
        speciation = max(speciation / LEAP, math.pi * smallest)
    return at_speciation(setup, min(speciation, mixed(wanted - patches + 1)))


def _isolated_patches(setup: Setup, speciation: float) -> int:
    """Where a glance at the map can tell, and otherwise 1."""
    landscape = setup.landscape
    if not isinstance(landscape, KernelMap) or landscape.edges != "closed":
        return 1
    if any(period.landscape is not landscape for period in setup.periods):
        return 1
    return len(
        isolation.patches(landscape, setup.sample, isolation.widest_gap(landscape, speciation)).sampled
    )
