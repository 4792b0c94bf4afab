"""The `plans` of a forecast: land to protect or restore, which driftlab chooses."""

from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from driftlab.study.base import Generations, Number, Positive, Section, Share
from driftlab.study.history import Changes
from driftlab.study.maps import MapSource

# The ways of choosing land that a plan is compared with, at the same budget.
REFERENCES: Final = ("random", "cheapest", "one block")


def reference_names(plan: str) -> list[str]:
    """The futures that a plan is compared with, in the order of `REFERENCES`."""
    return [f"{plan} ({reference})" for reference in REFERENCES]


def without_references(futures: Sequence[str]) -> list[str]:
    """The futures that the study itself names. Only a plan's own table and figure show its references."""
    named = set(futures)
    references = {name for each in futures if named >= set(names := reference_names(each)) for name in names}
    return [future for future in futures if future not in references]


class Squares(Section):
    """Square units, counted from the map's corner."""

    size: Positive
    """The side of a square in metres, or in cells on a map with no metres."""


class Column(Section):
    """A column of the polygons in `units`."""

    attribute: str
    """Its name."""


def _squares_or_map(value: Any) -> str:
    return "squares" if isinstance(value, Squares) or (isinstance(value, dict) and "size" in value) else "map"


def _column_or_map(value: Any) -> str:
    is_column = isinstance(value, Column) or (isinstance(value, dict) and set(value) == {"attribute"})
    return "column" if is_column else "map"


Units = Annotated[
    Annotated[Squares, Tag("squares")] | Annotated[MapSource, Tag("map")], Discriminator(_squares_or_map)
]
ColumnOrMap = Annotated[
    Annotated[Column, Tag("column")] | Annotated[MapSource, Tag("map")], Discriminator(_column_or_map)
]


class LandPlan(Section):
    """The land to choose within a budget, so that the most of today's species are left."""

    action: Literal["protect", "restore"]
    """`protect`: the chosen units keep today's habitat, and the rest follows the baseline. `restore`: they
    gain `habitat` on top of the baseline."""
    habitat: MapSource | None = None
    """With `restore`, the habitat that chosen land would gain."""
    units: Units | None = None
    """The pieces of land to choose among: a map of labels, polygons, or squares of `size`. By default, the
    scenario's cells."""
    cost: ColumnOrMap | None = None
    """A map of the cost of a hectare, or the column with each unit's cost. By default, 1 a hectare. A unit
    costs the area where the plan differs from the baseline."""
    budget: Annotated[Number, Field(ge=0)] | None = None
    """The most to spend. Locked-in units count towards it."""
    share: Share | None = None
    """In place of `budget`: the most to spend, as a share of the cost of all units."""
    locked_in: ColumnOrMap | None = None
    """Units that the plan must take: a map that covers half of each, or a column."""
    locked_out: ColumnOrMap | None = None
    """Units that it must not take, in the same forms."""
    horizon: Generations | None = None
    """The generations after which most of today's species should be left. By default, the last time."""
    compactness: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The share of the gain that may be given up for shorter borders."""

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if (self.budget is None) == (self.share is None):
            raise ValueError("needs either a `budget`, or a `share` of the cost of all units; give one")
        if self.action == "restore" and self.habitat is None:
            raise ValueError("`action: restore` needs the map of what could be restored; add `habitat`")
        if self.action == "protect" and self.habitat is not None:
            raise ValueError("`action: protect` keeps today's habitat; remove `habitat`, or write `restore`")
        for key in ("cost", "locked_in", "locked_out"):
            if isinstance(getattr(self, key), Column) and getattr(self.units, "file", None) is None:
                raise ValueError(
                    f"`{key}` names a column of the units' polygons; give their file as `units`, or add "
                    "`file` beside `attribute`"
                )
        return self


def density_undone(plan: LandPlan, today: float, stages: Sequence[Changes]) -> list[float]:
    """For today and after each stage, the factor by which protected land keeps today's `density`."""
    factors = [1.0]
    for stage in stages:
        factors.append(today / stage.density if stage.density and plan.action == "protect" else factors[-1])
    return factors
