"""The `clearing` of a future: habitat that goes at a steady rate."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Discriminator, Field, Tag

from driftlab.study.base import Number, Section
from driftlab.study.maps import AmountOrZero, Cover, MapSource


class PastLoss(Section):
    """A risk that is learnt from where habitat was lost before."""

    past: MapSource
    """The habitat that was lost, and not the habitat as it was. With no `file`, it is the scenario's."""


def _risk_form(value: Any) -> str:
    if isinstance(value, PastLoss) or (isinstance(value, dict) and "past" in value):
        return "learnt"
    return "word" if isinstance(value, str) and value.isalpha() else "map"


Risk = Annotated[
    Annotated[Literal["edge", "random"], Tag("word")]
    | Annotated[PastLoss, Tag("learnt")]
    | Annotated[MapSource, Tag("map")],
    Discriminator(_risk_form),
]


class Clearing(Section):
    """Habitat goes at a steady rate, from the stage's own year. Where it falls differs between replicates.

    A later stage's `clearing` replaces it, and keeps the keys that it does not state.
    """

    hectares_a_year: AmountOrZero
    """The rate. On a map with no metres it counts cells."""
    until: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = None
    """The calendar year in which it stops. By default it goes on to the forecast's last time."""
    risk: Risk = "edge"
    """Where: `{past: MAP}` learns from habitat that was lost before, `edge` takes the edges first, `random`
    is even, and a map gives relative chances. Where that has 0 or no data, nothing is cleared."""
    spare: Cover | None = None
    """Nothing is cleared within this map, and the rest goes the faster. `false` drops an earlier stage's."""


class Spell(NamedTuple):
    """The time in which one stage's clearing goes on, in calendar years."""

    stage: int  # its number in the future
    start: float
    end: float
    clearing: Clearing


def calendar_year(forecast: Any, generations: float) -> float:
    """So many generations after a `Forecast`'s start."""
    return round(forecast.start_year + generations * forecast.generation_years, 9)


def spells(forecast: Any, future: str) -> list[Spell]:
    """Of a future of a `Forecast`, in order. Each ends at its `until`, at the next, or at the last time."""
    stages: Sequence[Any] = forecast.stages().get(future, [])
    if not any(stage.clearing for stage in stages):
        return []
    if forecast.start_year is None:
        raise ValueError(
            f"`futures.{future}.clearing` counts calendar years; add `start_year` and `generation_years`"
        )
    numbers = [number for number, stage in enumerate(stages) if stage.clearing]
    starts = [calendar_year(forecast, stages[number].at) for number in numbers]
    ends, found = [*starts[1:], calendar_year(forecast, forecast.after[-1])], []
    for number, start, latest in zip(numbers, starts, ends, strict=True):
        clearing = stages[number].clearing
        if clearing.until is not None and clearing.until <= start:
            raise ValueError(
                f"`futures.{future}.clearing` starts in {start:.10g}, and its `until` is "
                f"{clearing.until:.10g}; give a later calendar year"
            )
        end = latest if clearing.until is None else min(clearing.until, latest)
        found.append(Spell(number, start, end, clearing))
    return found
