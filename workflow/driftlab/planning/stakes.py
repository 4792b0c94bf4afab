"""The land in which a plan can differ from its baseline. It is what the plan pays for."""

from typing import NamedTuple

import numpy as np

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario.clearing_file import at_risk
from driftlab.scenario.habitat import Habitat, Land
from driftlab.study.forecast import Forecast
from driftlab.study.plans import LandPlan, density_undone

SAME = 1e-6  # relative; a smaller difference is that of rounding


class Stakes(NamedTuple):
    places: np.ndarray
    hectares: np.ndarray


def stakes_of(land: Land, forecast: Forecast, plan: LandPlan, clearing: PathLike | None) -> Stakes:
    """Where the plan would at some time have more habitat than the baseline.

    All that the baseline's `clearing` may take counts in full, since nobody knows where it will fall.
    """
    wanted = land.habitat(plan.habitat) if plan.habitat else land.today
    stages = forecast.stages()[forecast.baseline]
    others = list(zip(land.through(stages), density_undone(plan, land.scenario.density, stages), strict=True))
    if stages and stages[0].at == 0 and not stages[0].steps:
        del others[0]  # today's habitat is replaced at once
    hectares = wanted.hectares * (at_risk(clearing).ravel()[wanted.places] if clearing else 0)
    for other, factor in dict.fromkeys(others):
        hectares = np.maximum(hectares, _lacking(wanted.times(factor), other))
    if not hectares.any() and plan.habitat:
        raise InputError(
            f"its `habitat` adds nothing to the baseline, `{forecast.baseline}`, so there is nothing to "
            "restore; give a map that has habitat where the baseline has none"
        )
    if not hectares.any():
        raise InputError(
            f"the baseline, `{forecast.baseline}`, loses no habitat, so there is nothing to protect; name a "
            "future with a smaller `habitat`, or with `clearing`, as the `baseline`"
        )
    return Stakes(wanted.places[hectares > 0], hectares[hectares > 0])


def _lacking(wanted: Habitat, other: Habitat) -> np.ndarray:
    """In each place of `wanted`: the area that `other` lacks, or all of it if that is only thinner."""
    both = wanted.plus(other).cells
    other, own = other.on(both), np.searchsorted(both.places, wanted.places)
    fewer = other.individuals[own] < (1 - SAME) * wanted.individuals
    smaller = wanted.hectares - other.hectares[own]
    return fewer * np.where(smaller > SAME * wanted.hectares, smaller, wanted.hectares)
