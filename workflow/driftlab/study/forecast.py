"""The `forecast` section of an experiment."""

import hashlib
import re
from typing import Annotated, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from driftlab.study.base import Generations, OneOrMore, Positive, Section, distinct
from driftlab.study.history import Changes
from driftlab.study.maps import MapSource

UNCHANGED: Final = "unchanged"


class Stage(Changes):
    """What differs from `at` generations on. What it leaves out stays as it was before."""

    at: Generations = 0.0
    """Generations from the start."""
    out_of_deme: Literal["abort", "disperse"] = "disperse"
    """Where a cell gains individuals: stop with an error, or give the newcomers parents by dispersal."""
    out_of_habitat: Literal["abort", "uniform", "nearest"] = "nearest"
    """Where a cell becomes habitat: stop, or settle it from anywhere or from the nearest habitat."""
    gaps: Literal["cleared", "unchanged"] | None = None
    """What becomes of the habitat where the future's map has no data. Without it, such gaps are refused."""


def _in_order(stages: list[Stage]) -> list[Stage]:
    if (times := [stage.at for stage in stages]) != sorted(set(times)):
        raise ValueError(f"goes forward in time, so `at` must increase from stage to stage; it is {times}")
    return stages


def _free(name: str) -> str:
    if name.casefold() == UNCHANGED:
        raise ValueError("is the future that every forecast has already; remove it, or choose another name")
    return name


Stages = Annotated[
    Annotated[Stage, Tag("one")]
    | Annotated[list[Stage], Field(min_length=1), AfterValidator(_in_order), Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, list | tuple) else "one"),
]
FutureName = Annotated[str, BeforeValidator(str), Field(min_length=1, max_length=100), AfterValidator(_free)]


class Forecast(Section):
    """Which of the scenario's species are lost in each future, when and where."""

    after: Annotated[
        OneOrMore[Generations], AfterValidator(distinct), AfterValidator(sorted), Field(max_length=1000)
    ] = [0.0, 2.0, 20.0, 200.0]
    """Generations from the start at which to count species."""
    generation_years: Positive | None = None
    """The length of a generation, to give times in years too."""
    futures: Annotated[dict[FutureName, Stages], Field(max_length=200)] = {}
    """Each future by its name: one change, or a list of stages. `unchanged` is always simulated too."""
    zones: MapSource | None = None
    """A map of labels, or polygons, in each of which species are counted too."""
    community: bool = False
    """Whether to store the count of each species in each cell, at each time."""

    def stages(self) -> dict[str, list[Stage]]:
        """Of every future, with the control first."""
        return {UNCHANGED: []} | {
            name: each if isinstance(each, list) else [each] for name, each in self.futures.items()
        }

    @model_validator(mode="after")
    def _stages_come_in_time(self) -> Self:
        for name, stages in self.stages().items():
            if stages and stages[-1].at > self.after[-1]:
                raise ValueError(
                    f"`futures.{name}` changes at {stages[-1].at:g} generations, and `after` ends at "
                    f"{self.after[-1]:g}; add a later time. Both count generations, not years"
                )
        return self


def folder_of(future: str) -> str:
    """Its name in letters that any disk takes. Where that alters it, a digest keeps it apart from others."""
    plain = re.sub(r"[^a-z0-9_]+", "-", future.lower()).strip("-")[:40]
    return plain if plain == future else f"{plain}-{hashlib.sha256(future.encode()).hexdigest()[:8]}"
