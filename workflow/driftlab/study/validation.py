"""The `validation` section of a study, and the `published` section of an experiment."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from driftlab.runtime.errors import InputError
from driftlab.study.base import Count, Number, OneOrMore, Positive, Section, Seed

# The steps that each suite is cut into. Each thorough one compiles the engine for one kind of scenario.
GROUPS = {
    "quick": ["quick"],
    "thorough": [
        "sequential",  # it ends soon, and leaves the others that engine compiled
        "non_spatial",
        "matrix",
        "tabulated_map",
        "normal_map",
        "normal_map_edges",
        "clark_map",
        "clark_map_edges",
        "normal_plane",
        "clark_plane",
        "normal_noise",
        "clark_noise",
        "around_maps",
        "reproduction",
        "short_forms",
        "forecasts",
        "expected_maps",
        "plans",
        "events",
        "normal_cell_sizes",
        "clark_cell_sizes",
        "multiscale_maps",
        "multiscale_tails",
        "multiscale_plane",
        "multiscale_origins",
        "fits",
    ],
}


class Validation(Section):
    """Checks of the engines against exact theory and each other."""

    suite: Literal["quick", "thorough"] = "quick"
    """`thorough` covers every scenario, the hard cases and the sequential engine."""
    replicates: Annotated[Count, Field(ge=4000, le=10**5)] = 4000
    """Runs of each case. More of them show smaller faults."""
    seed: Seed = 0
    """Chooses the random streams."""
    false_alarm_rate: Annotated[Number, Field(ge=1e-6, le=0.1)] = 1e-3
    """The chance that a correct engine fails any check of the suite."""


class PublishedRichness(Section):
    """One published result."""

    speciation: Annotated[Number, Field(ge=0, le=1)]
    """One of the experiment's speciation probabilities."""
    at: dict[str, Annotated[Number | str, Field(union_mode="left_to_right")]] = {}
    """In a swept experiment, the value of each swept key."""
    mean: Positive
    """The mean number of species."""
    sd: Positive
    """Its standard deviation between runs."""


class Published(Section):
    """Richness reported elsewhere. Validation passes where this experiment's mean is within 4 SD of it."""

    source: Annotated[str, Field(min_length=1)]
    """Who published the figures, and where."""
    richness: OneOrMore[PublishedRichness]
    """The results."""

    def check_covered(self, where: str, points: Sequence[Mapping[str, Any]], speciation: list[float]) -> None:
        """Refuse a result that the experiment, with these points of its sweep, does not simulate."""
        for number, result in enumerate(self.richness):
            key = f"{where}.published.richness.{number}"
            if result.speciation not in speciation:
                raise InputError(
                    f"{key}.speciation: {result.speciation:g} is not simulated; use one of {speciation}"
                )
            if result.at not in points:
                remedy = (
                    f"give each swept key one of its values, as in {points[0]}" if points[0] else "remove it"
                )
                raise InputError(f"{key}.at: {result.at} is no point of the experiment's sweep; {remedy}")
