"""The values of an experiment that nobody gave: the choices of `driftlab init`, and the model's defaults."""

import contextlib
from collections.abc import Iterator, Sequence

from driftlab.study.experiment import Experiment
from driftlab.study.fit import part_at
from driftlab.study.names import capital, name_of, number

# What it means for the model to leave out each of these keys.
DEFAULTS = {
    "scenario.edges": "nothing lives beyond the map's edges",
    "scenario.density": "the habitat map's values are individuals",
    "scenario.deme": "each cell holds one individual",
    "scenario.turnover": "individuals die at one rate everywhere, once in a generation",
    "scenario.dispersal.tail": "the dispersal tail is 1",
}
DEFAULTS_OF_A_FORECAST = {
    "history": "the starting landscape has been there for ever",
    "protracted": "a single individual can be a new species",
    "pool": "no species arrives from a wider flora or fauna",
}
MEANINGS = {
    "scenario.dispersal.shape": "dispersal shape (m²)",
    "scenario.dispersal.sigma": "dispersal distance σ (m)",
    "scenario.grid.cell_size": "cell size (m)",
    "scenario.smallest_patch": "individuals in the smallest patch that is kept",
    "protracted.min_age": "least age of a species (generations)",
    "pool.individuals": "individuals in the species pool",
    "forecast.start_year": "year of the habitat map",
    "scenario.edge_effect.density": "factor on the density at edges",
    "scenario.edge_effect.turnover": "factor on the turnover at edges",
}


def listed(points: Sequence[Experiment]) -> list[str]:
    """A line for each value that is assumed at every point of a sweep."""
    first, *others = (list(_lines(point)) for point in points)
    return [line for line in first if all(line in other for other in others)]


def _lines(experiment: Experiment) -> Iterator[str]:
    for key, value in experiment.assumed.items():
        # A key that has been changed or removed since is the user's own.
        with contextlib.suppress(ValueError):
            if part_at(experiment, key) == value:
                shown = f"{value:.0f}" if key.endswith((".start_year", ".until")) else number(value)
                yield f"{capital(MEANINGS.get(key) or name_of(key))}: {shown} (`{key}`)."
    for key, meaning in (DEFAULTS | (DEFAULTS_OF_A_FORECAST if experiment.forecast else {})).items():
        if _is_left_out(experiment, key):
            yield f"{capital(meaning)} (no `{key}`)."


def _is_left_out(experiment: Experiment, key: str) -> bool:
    """Whether the experiment could have the key, does not, and has nothing in its place."""
    owner, _, name = key.rpartition(".")
    try:
        section = part_at(experiment, owner) if owner else experiment
    except ValueError:
        return False
    if name not in type(section).model_fields or name in section.model_fields_set:
        return False
    if name == "turnover":
        return not getattr(section, "edge_effect", None)
    if name in ("density", "deme"):
        return not any(
            getattr(each, "per_hectare", None) for each in (section, getattr(section, "habitat", None))
        )
    return True
