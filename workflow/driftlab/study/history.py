"""Changes of a scenario through time: the entries of a `history`, and the stages of a future."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from driftlab.study.base import Count, Generations, Number, Positive, Section, Share
from driftlab.study.maps import MapSource, Outside, Turnover
from driftlab.study.scenario import Dispersal

SMALLEST_SPECIATION, SMALLEST_WITH_MULTISCALE = 1e-12, 1e-15
SPECIATION_LIMITS = f"{SMALLEST_SPECIATION:g}, or {SMALLEST_WITH_MULTISCALE:g} with `engine: multiscale`"
GRADUAL = ("habitat", "density", "outside")


def _resolvable(speciation: float) -> float:
    if 0 < speciation < SMALLEST_WITH_MULTISCALE:
        raise ValueError(f"is below the smallest speciation probability, {SPECIATION_LIMITS}")
    return speciation


Speciation = Annotated[Number, Field(ge=0, le=1), AfterValidator(_resolvable)]


class FixUps(Section):
    out_of_deme: Literal["abort", "disperse"] = "abort"
    """For a lineage whose cell has too few slots: stop with an error, or make it disperse."""
    out_of_habitat: Literal["abort", "uniform", "nearest"] = "abort"
    """For a lineage whose cell is not habitat: stop, move it anywhere, or move it to the nearest habitat."""


class Changes(FixUps):
    steps: Annotated[Count, Field(le=1000)] | None = None
    """Makes a change of `habitat`, `density` or `outside` linear in time since the entry above, in this many
    steps. Each cell is then within 1 / (2 `steps`) of its whole change, and one individual, of the line."""
    habitat: MapSource | None = None
    """The habitat map then, on the same grid."""
    density: Positive | None = None
    """The habitat map's multiplier then."""
    dispersal: Dispersal | None = None
    """Dispersal then."""
    turnover: Turnover | None = None
    """Turnover then."""
    reproduction: MapSource | None = None
    """The map of reproduction then."""
    outside: Outside | None = None
    """What lay beyond the map then."""
    speciation: Speciation | None = None
    """The speciation probability then. It may be 0 in all but a history's oldest epoch."""
    individuals: Count | None = None
    """The size of a `non_spatial` community then."""
    local: Count | None = None
    """The local community of a `spatially_implicit` scenario then."""
    metacommunity: Count | None = None
    """Its metacommunity then."""
    migration: Share | None = None
    """Its migration then."""
    deme: Count | None = None
    """The deme of an `infinite` scenario then."""
    per_hectare: Positive | None = None
    """Its individuals per hectare then."""
    coverage: Share | None = None
    """The coverage of a `noise` scenario then."""

    def changes(self) -> dict[str, Any]:
        """The scenario's keys that it sets."""
        keys = [
            key for key in Changes.model_fields if key not in ("steps", "speciation", *FixUps.model_fields)
        ]
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _can_be_gradual(self) -> Self:
        changed = [*self.changes(), *["speciation"] * (self.speciation is not None)]
        if self.steps and not changed:
            raise ValueError("`steps` has nothing to change; add `habitat`, `density` or `outside`")
        if self.steps and (sudden := [key for key in changed if key not in GRADUAL]):
            raise ValueError(f"`{sudden[0]}` cannot change in `steps`; give it an entry of its own")
        return self


class Epoch(Changes):
    """What differed from `before` generations ago back. What it leaves out stays as in the epoch after it."""

    before: Generations
    """Generations ago."""
