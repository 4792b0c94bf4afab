"""The forms that a map takes in a study, and the grid that maps are brought onto."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from driftlab.study.base import (
    Count,
    FileOrArray,
    InputFile,
    Integer,
    Number,
    OneOrMore,
    Positive,
    Section,
    Seed,
    Share,
)

KernelDeme = Annotated[Integer, Field(ge=0, lt=2**32)]
LEAST, MOST = 1e-100, 1e100  # so that products and squares of a scenario's numbers are still numbers


def _moderate(value: float) -> float:
    if value and not LEAST <= value <= MOST:
        raise ValueError(f"is beyond the limit of {LEAST if value < 1 else MOST:g}; check its exponent")
    return value


def _one_or_tiles(value: Any) -> str:
    return "tiles" if isinstance(value, list | tuple) else "one"


def _number_or_mapping(value: Any) -> str:
    return "by class" if isinstance(value, dict) else "number"


def _plain(value: Any) -> Any:
    """YAML makes a date of 2020-01-01, where a file's column holds text."""
    return value.isoformat() if hasattr(value, "isoformat") else value


def _crs_code(value: Any) -> Any:
    return f"EPSG:{value}" if type(value) is int else value


Crs = Annotated[str, BeforeValidator(_crs_code)]
Amount = Annotated[Positive, AfterValidator(_moderate)]
AmountOrZero = Annotated[Number, Field(ge=0), AfterValidator(_moderate)]
Metres = Annotated[Number, Field(ge=1e-6, le=1e7)]
Files = Annotated[
    Annotated[FileOrArray, Tag("one")] | Annotated[list[InputFile], Field(min_length=1), Tag("tiles")],
    Discriminator(_one_or_tiles),
]
Densities = Annotated[
    Annotated[Amount, Tag("number")]
    | Annotated[dict[Number, AmountOrZero], Field(min_length=1), Tag("by class")],
    Discriminator(_number_or_mapping),
]
Band = Annotated[
    Annotated[Count, Tag("number")] | Annotated[Literal["any", "which"], Tag("word")],
    Discriminator(lambda value: "word" if isinstance(value, str) and value.isalpha() else "number"),
]
Where = dict[str, OneOrMore[Annotated[str | bool | int | float, BeforeValidator(_plain)]]]


class NoiseSettings(Section):
    """Habitat where smooth random noise is low."""

    coverage: Annotated[Number, Field(ge=1e-4, le=1)]
    """The share of cells that are habitat. Habitat at one coverage contains that at any lower one."""
    scale: Annotated[Number, Field(ge=1e-6, le=1)] = 0.05
    """The first octave's frequency, in waves per cell. Patches are about 1 / scale cells across."""
    persistence: Share = 0.5
    """Each octave's amplitude, relative to the one before."""
    octaves: Annotated[Count, Field(le=16)] = 1
    """Layers of noise, each of twice the frequency of the one before."""
    seed: Seed = 0
    """Chooses the landscape. The experiment's seed chooses what happens on it."""


class NoiseMap(NoiseSettings):
    """A generated map: a rectangle of a noise landscape, with 1 in habitat cells and 0 elsewhere."""

    kind: Literal["noise"]
    width: Annotated[Count, Field(le=2**15)]
    """In cells."""
    height: Annotated[Count, Field(le=2**15)]
    """In cells."""


class MapFile(Section):
    """A map as it was downloaded. A bare path stands for `{file: PATH}`."""

    # `file` gets its default from `_file_is_optional`, since pydantic cannot compare an array with one.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(required=[]))

    file: Files | None
    """Any raster that GDAL reads, netCDF, `.npy`, a CSV grid or polygons; or a list or pattern of tiles.
    `download.zip/2020.tif` names a file within an archive."""
    any_of: "list[MapSource] | None" = None
    """In place of `file`: the largest of these maps, cell by cell."""
    band: Band | None = None
    """Which band to read, from 1, where there are several. For a GeoTIFF with a band for each class, `any`
    gives the largest of their values, and `which` labels each cell with the band that has it."""
    variable: str | None = None
    """Which netCDF variable to read, where there are several."""
    layer: str | None = None
    """Which layer of polygons, or raster of a GeoPackage or an archive, to read where there are several."""
    crs: Crs | None = None
    """The file's CRS, such as `EPSG:32620`, in place of what it says; or `metres` for a local plane."""
    where: Where | None = None
    """Keeps the polygons that have one of these values in each of these columns."""
    attribute: str | None = None
    """The column that gives each polygon its label or value. Without it, all are 1."""
    point_hectares: AmountOrZero | None = None
    """The area of each point that reports none in `REP_AREA`. With 0, all with no area are left out."""
    values: Literal["counts", "cover", "percent"] | None = None
    """What the numbers are, if not `classes`: individuals, cover from 0 to 1, or cover from 0 to 100."""
    classes: OneOrMore[Number] | None = None
    """The land-cover codes that are habitat. Their cells get the value 1, and all others 0."""
    between: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    """Cells from the first value to the second, both included, get the value 1, and all others 0."""
    within: "Cover | None" = None
    """Multiplies by this cover. In a future, `false` drops the one that it would inherit."""
    without: "Cover | None" = None
    """Multiplies by one minus this cover. In a future, `false` drops the one that it would inherit."""
    per_hectare: Densities | None = None
    """Individuals per hectare of full cover, or of each class. The map must be georeferenced."""
    resample: Literal["average", "sum", "nearest", "bilinear", "mode", "min", "max"] | None = None
    """How to bring a map on another grid onto the scenario's. With the scenario's `grid`, none is needed."""
    nodata: Literal["empty", "error", "ignore"] = "empty"
    """Whether nodata and NaN cells hold nobody, or are a mistake. `ignore` overrules the file's nodata tag,
    so that the number which it names is a value like any other."""
    nodata_value: Number | None = None
    """A value that marks cells with no data, such as -9999, where the file does not declare it."""

    @property
    def by_area(self) -> bool:
        """Whether its individuals come from `per_hectare`, its own or its members'."""
        return self.per_hectare is not None or any(map(_by_area, self.any_of or []))

    @model_validator(mode="before")
    @classmethod
    def _file_is_optional(cls, keys: Any) -> Any:
        return {"file": None, **keys} if isinstance(keys, dict) and "any_of" in keys else keys

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if (self.file is None) == (not self.any_of):
            raise ValueError("needs either `file`, with a path, or `any_of`, with a list of maps")
        by_class = isinstance(self.per_hectare, dict)
        if self.classes and self.between or (by_class and self.between):
            raise ValueError("chooses cells both by class and with `between`; keep one")
        if self.classes and isinstance(self.per_hectare, dict) and set(self.classes) != set(self.per_hectare):
            raise ValueError("has other `classes` than `per_hectare` names; remove `classes`")
        if self.values and (self.classes or self.between or by_class):
            raise ValueError("says what its numbers are both with `values` and by class or range; keep one")
        if self.between and self.between[0] > self.between[1]:
            raise ValueError("`between` should have the lower value first")
        if _by_area(self.within) or _by_area(self.without):
            raise ValueError("`within` and `without` are cover from 0 to 1; move `per_hectare` out of them")
        if self.any_of:
            self._check_members(self.any_of, by_class)
        return self

    def _check_members(self, members: "list[MapFile | NoiseMap]", by_class: bool) -> None:
        shared = ["file", "any_of", "within", "without"]
        if not by_class:
            shared.append("per_hectare")
        for key, field in MapFile.model_fields.items():
            if key not in shared and getattr(self, key) != field.default:
                raise ValueError(f"`{key}` applies to a file; move it into the maps of `any_of`")
        own = set(map(_by_area, members))
        if True in own and (False in own or self.per_hectare):
            raise ValueError("give `per_hectare` either once, beside `any_of`, or in each of its maps")
        if self.by_area and any(getattr(member, "resample", None) == "sum" for member in members):
            raise ValueError("with `per_hectare`, the maps of `any_of` are cover; write `resample: average`")


def _by_area(source: Any) -> bool:
    return isinstance(source, MapFile) and source.by_area


class Polygons(Section):
    """A file of polygons, zipped or not. A bare path stands for `{file: PATH}`."""

    file: OneOrMore[InputFile]
    """The path, or a list or pattern of them."""
    layer: str | None = None
    """Which layer to read, where there are several."""
    where: Where | None = None
    """Keeps the polygons that have one of these values in each of these columns."""
    crs: Crs | None = None
    """The file's CRS, such as `EPSG:32620`, in place of what it says."""
    point_hectares: AmountOrZero | None = None
    """The area of each point that reports none in `REP_AREA`. With 0, all with no area are left out."""


def _long_form(value: Any) -> Any:
    return value if isinstance(value, dict | Section) else {"file": value}


def _map_form(value: Any) -> str:
    return "noise" if isinstance(value, NoiseMap) or (isinstance(value, dict) and "kind" in value) else "file"


def _number_or_map(value: Any) -> str:
    try:
        float(value if getattr(value, "shape", ()) == () else "an array")
    except (TypeError, ValueError):
        return "map"
    return "number"


MapSource = Annotated[
    Annotated[MapFile, BeforeValidator(_long_form, json_schema_input_type=str | MapFile), Tag("file")]
    | Annotated[NoiseMap, Tag("noise")],
    Discriminator(_map_form),
]
Cover = Annotated[
    Annotated[Literal[False], Tag("none")] | Annotated[MapSource, Tag("map")],
    Discriminator(lambda value: "none" if value is False else "map"),
]
MapFile.model_rebuild()  # now that the maps within a map have a type
Turnover = Annotated[
    Annotated[Amount, Tag("number")] | Annotated[MapSource, Tag("map")], Discriminator(_number_or_map)
]
Outside = Annotated[
    Annotated[KernelDeme, Tag("number")] | Annotated[MapSource, Tag("map")], Discriminator(_number_or_map)
]
Effort = Annotated[
    Annotated[Share, Tag("number")] | Annotated[MapSource, Tag("map")], Discriminator(_number_or_map)
]


def _region_form(value: Any) -> str:
    paths = isinstance(value, list) and all(
        isinstance(each, str) and Path(each).suffix[1:2].isalpha() for each in value
    )
    return "box" if (isinstance(value, list | tuple) or hasattr(value, "shape")) and not paths else "file"


def _in_degrees(box: list[float]) -> list[float]:
    if len(box) != 4:
        raise ValueError("should be four numbers: [west, south, east, north]")
    west, south, east, north = box
    if not (-90 <= south < north <= 90 and 0 < abs(east - west) <= 360 and max(abs(west), abs(east)) <= 360):
        raise ValueError("should be [west, south, east, north] in degrees, with south below north")
    if east < west and east + 360 - west > 180:
        raise ValueError("has east before west; write [west, south, east, north]")
    return box


Region = Annotated[
    Annotated[OneOrMore[Number], AfterValidator(_in_degrees), Tag("box")]
    | Annotated[Polygons, BeforeValidator(_long_form, json_schema_input_type=str | Polygons), Tag("file")],
    Discriminator(_region_form),
]


class GridSettings(Section):
    """The cells to simulate on. They are square on the ground, and all maps are brought onto them."""

    region: Region | None = None
    """Polygons, or `[west, south, east, north]` in degrees. Habitat outside it is left out, and not read."""
    buffer: Annotated[Number, Field(ge=0, le=5e6)] = 0.0
    """Widens the region by this many metres."""
    cell_size: Metres | None = None
    """In metres. By default, that of the habitat map."""
    crs: Crs | None = None
    """A projection, such as `EPSG:32620`. By default, the map's own if it is true to 1%, or else a local
    equal-area one."""

    @model_validator(mode="after")
    def _has_region(self) -> Self:
        if self.buffer and self.region is None:
            raise ValueError("`buffer` widens a `region`; add one, or remove it")
        return self
