"""Isolated specks of habitat, which the model gives the time to breed species of their own."""

import math

import numpy as np

from driftkernels.coalescence.landscape import KernelMap
from driftlab.runtime.errors import InputError
from driftlab.scenario import guilds, isolation
from driftlab.scenario.scenario_file import Setup
from driftlab.study.scenario import Scenario

SPECK = 0.01  # of all individuals; an isolated patch with fewer is one
NOTABLE = 0.05  # of the starting species


def notable_specks(setup: Setup) -> tuple[np.ndarray, float] | None:
    """If specks would breed a notable share of the species: the individuals of each, and about how many
    species there would be in all.

    A patch is isolated if a lineage is more likely to speciate there than to leave. What counts is the oldest
    landscape, since specks that were cut later hold the species of the whole.
    """
    oldest = setup.periods[-1]
    if not isinstance(oldest.landscape, KernelMap) or min(oldest.speciation) == 1:
        return None
    by_guild = [_specks_and_species(each) for each in guilds.split(setup)]
    specks, species = np.concatenate([each for each, _ in by_guild]), sum(each for _, each in by_guild)
    return (specks, species) if len(specks) > NOTABLE * species else None


def _specks_and_species(setup: Setup) -> tuple[np.ndarray, float]:
    oldest = setup.periods[-1]
    assert isinstance(oldest.landscape, KernelMap)
    speciation = min(oldest.speciation)
    found = isolation.patches(
        oldest.landscape, setup.sample, isolation.widest_gap(oldest.landscape, speciation)
    )
    specks = found.individuals[found.individuals < SPECK * oldest.landscape.demes.sum(dtype=float)]
    min_age = next(each.start for each in setup.periods if any(each.speciation)) if setup.protracted else 0
    rarest = speciation * (1 + min_age) / (1 + speciation * min_age)  # it is ν where species need no age
    species = len(found.sampled) + found.sampled.sum() * speciation * -math.log(rarest) / (1 - speciation)
    return specks, species


def check_specks(setup: Setup, scenario: Scenario) -> None:
    """Refuse a forecast that specks would decide, unless the scenario has a `smallest_patch`."""
    if scenario.kind != "map" or scenario.smallest_patch is not None:
        return
    if found := notable_specks(setup):
        specks, species = found
        # The largest may be real islands, and a few can stay.
        enough = np.sort(specks)[-1 - int(NOTABLE * (species - len(specks)))] + 1
        what = "habitat or of one of its types" if setup.guild_names else "habitat"
        raise InputError(
            f"{len(specks):,} isolated specks of {what}, with {specks.sum():,.0f} individuals in all, would "
            f"each breed a species of its own, of about {species:,.0f}. Real specks have not had the time, "
            f"so the forecast would mislead. Add `smallest_patch: {enough:.0f}` to the scenario to "
            "leave them out, or `smallest_patch: 0` to keep them; or let seeds reach them with `kind: "
            "clark2dt`"
        )
