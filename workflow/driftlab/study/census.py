"""The keys that say how a table of species is read: `observed`, and the file of a `pool`."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from driftlab.study.base import InputFile, Integer, Number, Positive, Section, listed
from driftlab.study.maps import Where

Item = TypeVar("Item")
Pair = Annotated[list[Item], Field(min_length=2, max_length=2)]
Name = Annotated[
    str, BeforeValidator(lambda name: str(name) if type(name) is int else name), Field(min_length=1)
]
Names = Annotated[list[Name], BeforeValidator(listed)]


class Minimum(Section):
    """Which rows of a census count."""

    column: Name
    """A column of numbers, such as a diameter."""
    value: Number
    """Rows with less, or with no value, are left out."""


class SpeciesTable(Section):
    file: InputFile | None = None
    """A table with the columns `species` and `count`, as text or a workbook."""
    sheet: Name | None = None
    """The workbook's sheet, if several could be meant."""
    species: Name = "species"
    """The column of species, or of their epithets beside a column of genera."""
    genus: Name | None = None
    """The column of genera. By default the one called so, if there is one."""
    count: Name = "count"
    """In a list of abundances, the column of individuals."""
    where: Where | None = None
    """Keeps the rows that have one of these values in each of these columns, as in `{status: [A]}`."""
    minimum: Minimum | None = None
    """A lower limit on a column."""
    drop: Names = []
    """Columns to ignore, and species or sites to leave out. `*` stands for any text."""
    keep: Names = []
    """Species or sites that count, although they look like a total, a code, a measurement or a genus."""


class Observed(SpeciesTable):
    """A field census: the stems of a plot, a table of sites and species, or a list of abundances."""

    file: InputFile
    """A table, as text or a workbook."""
    layout: Literal["stems", "sites", "abundances"] = "stems"
    """`stems` has a row for each individual or stem. `sites` has the count of each species in each site.
    `abundances` has the columns `species` and `count`. The last two need `fit`."""
    species_in: Literal["columns", "rows"] | None = None
    """With `layout: sites`, which way round the table is, if its names do not show that."""
    sites: InputFile | None = None
    """With `layout: sites`, a table with each site's name and position, and perhaps its `width` and `height`
    in metres. Without it, the sites are pooled."""
    sites_sheet: Name | None = None
    """The sheet of `sites`, if several could be meant."""
    x: Name = "x"
    """The column of positions across the plot, or eastwards. Without one, that of longitudes serves."""
    y: Name = "y"
    """The column of positions along it, or northwards. Without one, that of latitudes serves."""
    crs: str | None = None
    """That of the positions, such as EPSG:4326 for degrees. By default they are metres, or a georeferenced
    map's own coordinates."""
    id: Name | None = None
    """The column that names the individual, where one can have several rows. Its first row counts. With
    `layout: sites`, the column that names the site."""
    extent: Pair[Positive] | None = None
    """The plot's width and length, in the units of `x` and `y`, or in metres if those have a CRS. `layout:
    stems` needs it. With `sites`, it is the size of every site."""
    crop: bool = False
    """Whether to leave out stems that lie outside the plot or have no position, even if they are over 1%."""
    scattered: bool = False
    """Whether a census with no positions was taken here and there in an area that holds far more."""
    corner: Pair[Number] = [0.0, 0.0]
    """The lowest `x` and `y` of the plot."""
    cell_size: Positive | None = None
    """The side of a landscape cell in those units. By default a georeferenced map's, in metres, or else 1."""
    origin: Pair[Annotated[Integer, Field(ge=-(2**31), lt=2**31)]] = [0, 0]
    """The lowest column and row of the landscape that the plot covers."""

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        names = [name.casefold() for name in (self.x, self.y, self.species, self.genus, self.id) if name]
        if len(set(names)) < len(names):
            raise ValueError("`x`, `y`, `species`, `genus` and `id` should name different columns")
        return self

    @model_validator(mode="after")
    def _keys_suit_the_layout(self) -> Self:
        if self.layout == "stems" and not self.extent:
            raise ValueError("needs the plot's `extent`, or another `layout` than a row for each stem")
        if self.id and self.species_in == "rows":
            raise ValueError("`id` names a column of sites, and `species_in: rows` has none; remove one")
        placing = ("x", "y", "crs", "extent", "cell_size", "corner", "origin")
        used = {
            "stems": ("id", "minimum", "crop", *placing),
            "sites": (
                "id",
                "species_in",
                *(("sites", "sites_sheet", *placing) if self.sites else ["scattered"]),
            ),
            "abundances": ("count", "minimum", "scattered"),
        }[self.layout]
        shared = ("file", "sheet", "layout", "species", "genus", "where", "drop", "keep")
        for key, field in Observed.model_fields.items():
            if key not in (*shared, *used) and getattr(self, key) != field.default:
                lacking = " and no `sites`" if self.layout == "sites" and not self.sites else ""
                raise ValueError(f"`{key}` has no meaning with `layout: {self.layout}`{lacking}; remove it")
        return self

    def files(self) -> list[str]:
        return [self.file, *filter(None, [self.sites])]

    def overlay_obstacle(self, has_space: bool) -> str | None:
        """Why it cannot be drawn over an experiment's own runs, if so."""
        if self.layout != "stems":
            return f"`observed.layout: {self.layout}` serves a `fit`; add one, with its `parameters`"
        if not has_space:
            return "this scenario has no place for the plot of `observed`; use a spatial one, or add `fit`"
        return None
