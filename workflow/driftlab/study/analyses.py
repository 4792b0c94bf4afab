"""The `analyses` section of an experiment."""

import os
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from driftlab.study.base import Count, InputFile, Number, OneOrMore, Section, switch
from driftlab.study.census import Observed
from driftlab.study.maps import MapSource
from driftlab.study.mistakes import sections_in
from driftlab.study.scenario import input_files

Settings = TypeVar("Settings")
Item = TypeVar("Item")

WITHOUT_SPACE = ("non_spatial", "spatially_implicit")


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(set(values))


Switch = Annotated[
    Annotated[Settings, Tag("settings")] | Annotated[bool | None, Tag("switch")],
    Discriminator(lambda value: "switch" if value is None or value is False else "settings"),
    BeforeValidator(switch),
]
Ladder = Annotated[OneOrMore[Item], AfterValidator(_in_order)]


class Analysis(Section):
    """An analysis with no settings."""

    FILE_KEY: ClassVar[str | None] = None  # the key for which a bare path stands
    SPATIAL: ClassVar[bool] = False
    TABLE: ClassVar[bool] = True  # whether it is also written as CSV

    @classmethod
    def suits(cls, kind: str) -> bool:
        """Whether `analyses: true` runs it on this kind of scenario."""
        return not any(field.is_required() for field in cls.model_fields.values())

    @model_validator(mode="before")
    @classmethod
    def _long_form(cls, value: Any) -> Any:
        if cls.FILE_KEY and isinstance(value, str | os.PathLike):
            return {cls.FILE_KEY: value}
        return {} if value is True else value


class SpatialAnalysis(Analysis):
    SPATIAL = True


class SpeciesArea(SpatialAnalysis):
    """Mean richness in square quadrats that tile the sample."""

    sides: Ladder[Annotated[Count, Field(le=2**32)]] | None = None
    """The quadrats' sides in cells. By default 1, 2, 4 and so on, and the whole sample."""


class Similarity(SpatialAnalysis):
    """The chance that two individuals are one species, by their distance."""

    distances: Ladder[Annotated[Number, Field(ge=0, le=2048)]] | None = None
    """Where each distance class ends, in cells. By default two classes a doubling, up to half the sample's
    longer side or 256."""


class NearestConspecific(SpatialAnalysis):
    """The distance from each individual to the nearest of its species."""

    distances: Ladder[Annotated[Number, Field(ge=0)]] | None = None
    """Where to read the cumulative distribution, in cells. The default is that of `similarity`."""


class Patches(SpatialAnalysis):
    """Richness and endemics by patch, with alpha and beta diversity. A bare path stands for `labels`."""

    FILE_KEY = "labels"

    labels: MapSource | None = None
    """A map of whole numbers that name the patches, with 0 for none. By default, connected habitat."""
    diagonal: bool = True
    """Whether habitat cells that share only a corner are connected."""

    @classmethod
    def suits(cls, kind: str) -> bool:
        return kind in ("map", "noise")


class Plots(SpatialAnalysis):
    """Richness in circular survey plots. A bare path stands for `file`."""

    FILE_KEY = "file"

    file: InputFile
    """A table with the columns `x`, `y` and `radius`, and perhaps `name`."""
    units: Literal["cells", "map"] = "cells"
    """`cells`: centres are columns and rows. `map`: they are map coordinates, and radii are in metres."""


class RichnessMap(SpatialAnalysis):
    """The species near each cell."""

    TABLE = False

    radius: Annotated[Number, Field(ge=0, le=256)] | None = None
    """In cells. By default a whole radius, up to 32, that holds about 100 sampled individuals."""


class Analyses(Section):
    """`true` runs every analysis that suits the scenario, and a list of names runs only those. In a mapping,
    each key takes its settings, `true` or `false`, and the analyses left out run if they suit."""

    rank_abundance: Switch[Analysis] = None
    """Individuals of each species, from the commonest down."""
    octaves: Switch[Analysis] = None
    """Species with 1, 2 to 3, 4 to 7 individuals and so on."""
    species_area: Switch[SpeciesArea] = None
    """The species-area curve."""
    similarity: Switch[Similarity] = None
    """Similarity against distance."""
    nearest_conspecific: Switch[NearestConspecific] = None
    """Distance to the nearest individual of the same species."""
    patches: Switch[Patches] = None
    """Diversity by patch. It suits maps and noise landscapes."""
    plots: Switch[Plots] = None
    """Richness in survey plots. It runs only if given."""
    richness_map: Switch[RichnessMap] = None
    """A map of local richness."""

    @model_validator(mode="before")
    @classmethod
    def _long_form(cls, value: Any) -> Any:
        value = switch(value)
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return {} if value is True else value
        chosen = dict.fromkeys(cls.model_fields, False)
        for name in names:
            chosen |= name if isinstance(name, dict) else {str(name): True}
        return chosen

    @classmethod
    def section(cls, name: str) -> type[Analysis]:
        """The class of an analysis' settings."""
        return next(
            each for each in sections_in(cls.model_fields[name].annotation) if issubclass(each, Analysis)
        )

    def chosen(self, kind: str) -> dict[str, Analysis]:
        """The analyses to run on this kind of scenario."""
        found = {}
        for name, given in self:
            section = self.section(name)
            fits = kind not in WITHOUT_SPACE or not section.SPATIAL
            if given and not fits:
                raise ValueError(f"a {kind} scenario has no space for `analyses.{name}`; remove it")
            if given or (given is None and fits and section.suits(kind)):
                found[name] = given or section()
        return found


class Survey(NamedTuple):
    """All that the analyses of an experiment's point depend on."""

    analyses: dict[str, Analysis]
    observed: Observed | None
    seed: int

    def settings(self, **dumping: Any) -> dict[str, Any]:
        return {
            "analyses": {name: section.model_dump(**dumping) for name, section in self.analyses.items()},
            "observed": self.observed and self.observed.model_dump(**dumping),
            "seed": self.seed,
        }

    def results(self) -> list[str]:
        return [*self.analyses, "census"] if self.observed else list(self.analyses)

    def files(self) -> list[str]:
        sections = [*self.analyses.values(), self.observed]
        tables = [path for section in sections if (path := getattr(section, "file", None))]
        return sorted({*tables, *input_files(sections)})
