"""The `analyses` and `observed` sections of an experiment."""

import os
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from driftlab.study.base import Count, InputFile, Integer, Number, OneOrMore, Positive, Section, switch
from driftlab.study.maps import MapSource, Where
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
Pair = Annotated[list[Item], Field(min_length=2, max_length=2)]
Column = Annotated[
    str, BeforeValidator(lambda name: str(name) if type(name) is int else name), Field(min_length=1)
]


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
    """A CSV file with the columns `x`, `y` and `radius`, and perhaps `name`."""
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


class Minimum(Section):
    """Which rows of a census count."""

    column: Column
    """A column of numbers, such as a diameter."""
    value: Number
    """Rows with less, or with no value, are left out."""


class Observed(Section):
    """A field census: the stems of a plot, a table of sites by species, or a list of abundances."""

    file: InputFile
    """A CSV file."""
    layout: Literal["stems", "sites", "abundances"] = "stems"
    """`stems` has a row for each individual or stem. `sites` has a row for each site and a column for each
    species. `abundances` has the columns `species` and `count`. The last two need `fit`."""
    sites: InputFile | None = None
    """With `layout: sites`, a CSV file with each site's lowest `x` and `y`, `width` and `height` in metres,
    in the same order. Without it, the sites are pooled."""
    where: Where | None = None
    """Keeps the rows that have one of these values in each of these columns, as in `{status: [A]}`."""
    x: Column = "x"
    """The column of positions across the plot."""
    y: Column = "y"
    """The column of positions along it."""
    species: Column = "species"
    """The column of species."""
    id: Column | None = None
    """The column that names the individual, where one can have several rows. Its first row counts. With
    `layout: sites`, the column that names the site."""
    minimum: Minimum | None = None
    """A lower limit on a column."""
    extent: Pair[Positive] | None = None
    """The plot's width and length, in the units of `x` and `y`. `layout: stems` needs it."""
    corner: Pair[Number] = [0.0, 0.0]
    """The lowest `x` and `y` of the plot."""
    cell_size: Positive | None = None
    """The side of a landscape cell in those units. By default a georeferenced map's, in metres, or else 1."""
    origin: Pair[Annotated[Integer, Field(ge=-(2**31), lt=2**31)]] = [0, 0]
    """The lowest column and row of the landscape that the plot covers."""

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        names = [name.casefold() for name in (self.x, self.y, self.species, self.id) if name]
        if len(set(names)) < len(names):
            raise ValueError("`x`, `y`, `species` and `id` should name different columns")
        return self

    @model_validator(mode="after")
    def _keys_suit_the_layout(self) -> Self:
        if self.layout == "stems" and not self.extent:
            raise ValueError("needs the plot's `extent`, or another `layout` than a row for each stem")
        placing = ("cell_size", "corner", "origin")
        used = {
            "stems": ("x", "y", "species", "id", "minimum", "extent", *placing),
            "sites": ("id", "sites", *(("x", "y", *placing) if self.sites else ())),
            "abundances": ("species", "minimum"),
        }[self.layout]
        for key, field in Observed.model_fields.items():
            if key not in ("file", "layout", "where", *used) and getattr(self, key) != field.default:
                lacking = " and no `sites`" * (self.layout == "sites" and not self.sites)
                raise ValueError(f"`{key}` has no meaning with `layout: {self.layout}`{lacking}; remove it")
        return self

    def files(self) -> list[str]:
        return [self.file, *filter(None, [self.sites])]

    def ranks(self, kind: str, replicates: int) -> bool:
        """Whether the experiment's own runs can be ranked against it."""
        return self.layout == "stems" and kind not in WITHOUT_SPACE and replicates > 1

    def check_fits(self, kind: str, replicates: int) -> None:
        """For an experiment with no `fit`."""
        if self.layout != "stems":
            raise ValueError(
                f"`observed.layout: {self.layout}` serves a `fit`; add one, with its `parameters`"
            )
        if kind in WITHOUT_SPACE:
            raise ValueError(
                f"a {kind} scenario has no place for the plot of `observed`; use a spatial one, or add `fit`"
            )
        if replicates < 2:
            raise ValueError(
                "`observed` weighs statistics by how much replicates differ; set `replicates` to 2 or more, "
                "such as 20"
            )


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
        return [*self.analyses, *["census"] * bool(self.observed)]

    def files(self) -> list[str]:
        sections = [*self.analyses.values(), self.observed]
        tables = [path for section in sections if (path := getattr(section, "file", None))]
        return sorted({*tables, *input_files(sections)})
