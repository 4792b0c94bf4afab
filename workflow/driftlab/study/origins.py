"""Where an experiment's new species come from, and when."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from driftlab.study.base import Generations, Section, Share
from driftlab.study.census import SpeciesTable
from driftlab.study.scenario import Deme


class SpeciesPool(SpeciesTable):
    """A speciation becomes a draw from this pool, by abundance. Give `file`, or `individuals` and
    `speciation`."""

    individuals: Deme | None = None
    """The size of a non-spatial community at equilibrium. Each replicate has its own."""
    speciation: Annotated[Share, Field(ge=1e-12)] | None = None
    """That community's speciation probability."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given, drawn = set(self.model_dump(exclude_defaults=True)), {"individuals", "speciation"}
        if given != drawn and (not self.file or given & drawn):
            raise ValueError("needs either `file`, or both `individuals` and `speciation`")
        return self


class Protracted(Section):
    """Limits on how long before the sample its species arose."""

    min_age: Generations = 0.0
    """The generations that a species takes to form. Younger ones count as their parent species."""
    max_age: Annotated[Generations, Field(gt=0)] | None = None
    """Lineages that have been apart for this many generations are different species."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not (self.min_age or self.max_age):
            raise ValueError("limits nothing; give `min_age`, `max_age` or both")
        if self.max_age and self.max_age < self.min_age:
            raise ValueError("has its `max_age` below its `min_age`; swap them")
        return self
