"""The `forecast` section of an experiment."""

import hashlib
import re
from typing import Annotated, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from driftlab.study.base import Generations, Number, OneOrMore, Positive, Section, distinct
from driftlab.study.clearing import Clearing, spells
from driftlab.study.history import Changes
from driftlab.study.maps import MapSource
from driftlab.study.plans import LandPlan, reference_names
from driftlab.study.scenario import Scenario

UNCHANGED: Final = "unchanged"
DECLINES: Final = (30, 50, 80)  # per cent of a species' individuals, as in the IUCN's criterion A
Year = Annotated[Number, Field(ge=-1e9, le=1e9)]


class Stage(Changes):
    """What differs from `at` generations on. What it leaves out stays as it was before."""

    at: Generations = 0.0
    """Generations from the start."""
    year: Year | None = None
    """The calendar year of the change, in place of `at`."""
    out_of_deme: Literal["abort", "disperse"] = "disperse"
    """Where a cell gains individuals: stop with an error, or give the newcomers parents by dispersal."""
    out_of_habitat: Literal["abort", "uniform", "nearest"] = "nearest"
    """Where a cell becomes habitat: stop, or settle it from anywhere or from the nearest habitat."""
    gaps: Literal["cleared", "unchanged"] | None = None
    """What becomes of the habitat where the future's map has no data. Without it, such gaps are refused."""
    clearing: Clearing | None = None
    """Habitat goes at a steady rate from this stage on."""


def _free(name: str) -> str:
    if name.casefold() == UNCHANGED:
        raise ValueError("is the future that every forecast has already; remove it, or choose another name")
    return name


Stages = Annotated[
    Annotated[Stage, Tag("one")] | Annotated[list[Stage], Field(min_length=1), Tag("several")],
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
    start_year: Year | None = None
    """The calendar year of the scenario's landscape. It needs `generation_years`."""
    years: (
        Annotated[OneOrMore[Year], AfterValidator(distinct), AfterValidator(sorted), Field(max_length=1000)]
        | None
    ) = None
    """Calendar years in which to count species, in place of `after`."""
    baseline: Annotated[str, BeforeValidator(str)] = UNCHANGED
    """The future that the report's answer and the figures compare the others with."""
    futures: Annotated[dict[FutureName, Stages], Field(max_length=200)] = {}
    """Each future by its name: one change, or a list of stages. `unchanged` is always simulated too."""
    plans: Annotated[dict[FutureName, LandPlan], Field(max_length=50)] = {}
    """Land to protect or restore, which driftlab chooses. Each plan is a future too, on top of `baseline`."""
    zones: MapSource | None = None
    """A map of labels, or polygons, in each of which species are counted too."""
    community: bool = False
    """Whether to store the count of each species in each cell, at each time."""

    def names(self) -> list[str]:
        """Of every future that is simulated: the control first, and last each plan with its references."""
        planned = (name for plan in self.plans for name in (plan, *reference_names(plan)))
        return [UNCHANGED, *self.futures, *planned]

    def plan_of(self, future: str) -> str | None:
        """The plan that a future carries out, or is a reference for."""
        return next((plan for plan in self.plans if future in (plan, *reference_names(plan))), None)

    def followed_by(self, future: str) -> str:
        """The future whose stages and clearing it has: itself or, for a plan, the baseline."""
        return self.baseline if self.plan_of(future) else future

    def horizon_of(self, plan: str) -> float:
        horizon = self.plans[plan].horizon
        return self.after[-1] if horizon is None else horizon

    def check_scenario(self, scenario: Scenario) -> None:
        """Refuse `clearing` and `plans` where they cannot act."""
        used = [("forecast.plans", self.stages()[self.baseline])] if self.plans else []
        used += [
            (f"forecast.futures.{name}.clearing", stages)
            for name, stages in self.stages().items()
            if any(stage.clearing for stage in stages)
        ]
        for key, stages in used:
            if scenario.kind != "map":
                raise ValueError(f"`{key}` needs a `map` scenario; remove it")
            for dispersal in filter(None, [scenario.dispersal, *(stage.dispersal for stage in stages)]):
                scenario.model_copy(update={"dispersal": dispersal}).check_divisible(key)

    def stages(self) -> dict[str, list[Stage]]:
        """Of the control, and of each of `futures`."""
        return {UNCHANGED: []} | {
            name: each if isinstance(each, list) else [each] for name, each in self.futures.items()
        }

    @model_validator(mode="after")
    def _years_become_generations(self) -> Self:
        """So that all that follows need only read `after` and `at`."""
        if self.start_year is not None and not self.generation_years:
            raise ValueError("`start_year` needs the length of a generation; add `generation_years`")
        futures = {
            name: [self._dated(name, stage) for stage in each]
            if isinstance(each, list)
            else self._dated(name, each)
            for name, each in self.futures.items()
        }
        if not self.years:
            return self.model_copy(update={"futures": futures})
        after = [self._generations_to(year, "years") for year in self.years]
        if "after" in self.model_fields_set and self.after != after:
            raise ValueError("`years` stands in place of `after`; remove one of them")
        return self.model_copy(update={"futures": futures, "after": after})

    def _dated(self, future: str, stage: Stage) -> Stage:
        if stage.year is None:
            return stage
        at = self._generations_to(stage.year, f"futures.{future}.year")
        if "at" in stage.model_fields_set and stage.at != at:
            raise ValueError(f"in `futures.{future}`, `year` stands in place of `at`; remove one of them")
        return stage.model_copy(update={"at": at})

    def _generations_to(self, year: float, key: str) -> float:
        if self.start_year is None or not self.generation_years:
            raise ValueError(f"`{key}` counts calendar years; add `start_year` and `generation_years`")
        if year < self.start_year:
            raise ValueError(
                f"`{key}` has {year:.10g}, which is before the `start_year`, {self.start_year:.10g}; give "
                "calendar years, and start from the oldest map"
            )
        return (year - self.start_year) / self.generation_years

    @model_validator(mode="after")
    def _stages_come_in_time(self) -> Self:
        for name, stages in self.stages().items():
            key = "year" if any(stage.year is not None for stage in stages) else "at"
            if (times := [stage.at for stage in stages]) != sorted(set(times)):
                raise ValueError(
                    f"`futures.{name}` goes forward in time, so `{key}` must increase from stage to stage; "
                    f"it is {[getattr(stage, key) for stage in stages]}"
                )
            if not stages or times[-1] <= self.after[-1]:
                continue
            if self.years and stages[-1].year is not None:
                raise ValueError(
                    f"`futures.{name}` changes in {stages[-1].year:.10g}, and `years` ends in "
                    f"{self.years[-1]:.10g}; add a later year"
                )
            raise ValueError(
                f"`futures.{name}` changes at {times[-1]:g} generations, and the last time is "
                f"{self.after[-1]:g}; add a later one. `at` and `after` count generations, not years; "
                "`year` and `years` are calendar years"
            )
        return self

    @model_validator(mode="after")
    def _clearing_has_years(self) -> Self:
        for name in self.futures:
            spells(self, name)
        return self

    @model_validator(mode="after")
    def _baseline_is_a_future(self) -> Self:
        if self.baseline in self.plans and self.baseline not in self.futures:
            raise ValueError(
                f"the `baseline`, `{self.baseline}`, is a plan, and plans are made on top of the baseline; "
                "name one of `futures`"
            )
        if self.baseline not in self.stages():
            names = ", ".join(f"`{name}`" for name in self.stages())
            raise ValueError(f"the `baseline`, `{self.baseline}`, is no future; choose one of {names}")
        return self

    @model_validator(mode="after")
    def _plans_fit(self) -> Self:
        names = self.names()
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"`{twice[0]}` would name two futures, since each plan and each of its references is one "
                "too; rename the plan"
            )
        for name, plan in self.plans.items():
            if plan.action == "protect" and self.baseline == UNCHANGED:
                raise ValueError(
                    f"`plans.{name}` protects land from the `baseline`, which is `unchanged` and loses none; "
                    "add a future that loses habitat, and name it as `baseline`"
                )
            horizon = self.horizon_of(name)
            if (
                self.years
                and self.after[-1] < horizon
                and (self.start_year or 0) <= horizon <= self.years[-1]
            ):
                raise ValueError(
                    f"`plans.{name}.horizon` counts generations, not calendar years; for the year "
                    f"{horizon:.10g}, write {self._generations_to(horizon, 'horizon'):.10g}"
                )
        return self


def folder_of(future: str) -> str:
    """Its name in letters that any disk takes. Where that alters it, a digest keeps it apart from others."""
    plain = re.sub(r"[^a-z0-9_]+", "-", future.lower()).strip("-")[:40]
    return plain if plain == future else f"{plain}-{hashlib.sha256(future.encode()).hexdigest()[:8]}"
