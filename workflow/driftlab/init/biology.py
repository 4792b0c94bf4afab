"""What `driftlab init` assumes of the species: their least age, their pool, and how far seeds go."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import scipy

from driftkernels.coalescence.landscape import Clark2Dt, KernelMap, Normal
from driftlab.scenario import isolation
from driftlab.scenario.richness import fishers_alpha
from driftlab.scenario.scenario_file import Setup

AGES = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000]  # in generations
USUAL_AGE = 100
SPARE = 1.5  # lineages of the least age for each species, at least
MOST_DRIFT = 0.005  # the share of its species that an untouched, well-mixed forest may lose in a century
MEAN_ABUNDANCE = 1000  # of a pool's species
TAILS = [2, 1.5, 1, 0.75, 0.6, 0.5]  # the thinnest first
RARE_JUMP = 0.01  # patches are apart if fewer of a normal kernel's jumps are as long as the gap
ARRIVALS = 2  # from other patches, for each new species, in a patch that seeds reach
MOST_CUT_OFF = 0.02  # the share of the species that patches beyond the seeds' reach may breed


class Origins(NamedTuple):
    """Of a well-mixed community."""

    min_age: int
    speciation: float
    species: float
    drift: float  # the share of them that is lost in a century


def origins(individuals: float, species: float | None, speciation: float | None, century: float) -> Origins:
    """With the least age at which few species are lost by chance alone in `century` generations.

    One of `species` and `speciation` is given. A small forest has too few old lineages for a high age.
    """

    def lineages(age: float) -> float:
        return max(1, individuals / (1 + age))

    def at(age: int) -> Origins:
        theta = fishers_alpha(species, lineages(age)) if species else individuals * (speciation or 0)
        now, later = (
            1 + theta * math.log1p((lineages(time) - 1) / (theta + 0.5)) for time in (age, age + century)
        )
        return Origins(age, speciation or theta / (theta + individuals), now, 1 - later / now)

    possible = [each for each in map(at, AGES) if lineages(each.min_age) >= SPARE * (species or each.species)]
    enough = [each for each in possible if each.min_age >= USUAL_AGE and each.drift <= MOST_DRIFT]
    return enough[0] if enough else (possible or [at(AGES[0])])[-1]


def pool_with(species: int) -> dict[str, float]:
    """The keys of a neutral pool with so many species on average."""
    individuals = MEAN_ABUNDANCE * species

    def excess(theta: float) -> float:
        return theta * (scipy.special.digamma(theta + individuals) - scipy.special.digamma(theta)) - species

    theta = scipy.optimize.brentq(excess, 1e-6, individuals)
    return {"individuals": individuals, "speciation": float(f"{theta / (theta + individuals):.4g}")}


def fat_tailed(sigma: float, tail: float) -> dict[str, Any]:
    """The keys of Clark's kernel with the median jump of a normal one."""
    return {"kind": "clark2dt", "shape": float(f"{_shape(sigma, tail):.3g}"), "tail": tail, "units": "m"}


def _shape(sigma: float, tail: float) -> float:
    return 2 * math.log(2) * sigma**2 / (2 ** (1 / tail) - 1)


def tail_for(setup: Setup, sigma: float, expected: Origins) -> float | None:
    """The thinnest tail with which the patches share their species, or None if none are apart.

    `sigma` is in cells.
    """
    landscape = setup.landscape
    assert isinstance(landscape, KernelMap)
    gap = max(1, round(isolation.radius_beyond(Normal(sigma), RARE_JUMP)))
    if len(isolation.patches(landscape, setup.sample, gap).sampled) == 1:
        return None
    for tail in TAILS:
        reaching = replace(landscape, kernel=Clark2Dt(_shape(sigma, tail), tail))
        gap = isolation.widest_gap(reaching, ARRIVALS * expected.speciation)
        sizes = isolation.patches(landscape, setup.sample, gap).sampled
        cut_off = len(sizes) - 1 + expected.species * (1 - sizes.max() / sizes.sum())
        if cut_off <= MOST_CUT_OFF * expected.species:
            return tail
    return TAILS[-1]
