"""The `scenario` of an experiment: the landscape and how offspring disperse over it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from driftlab.study.base import (
    Count,
    FileOrArray,
    InputFile,
    Number,
    OneOrMore,
    Positive,
    Section,
    Seed,
    Share,
    unquoted,
)

Deme = Annotated[Count, Field(le=2**40)]
Units = Literal["cells", "m"]
LARGEST_SIGMA = 1e5  # cells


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

    file: FileOrArray
    """Any raster that GDAL reads, netCDF, `.npy` or a CSV grid."""
    band: Count | None = None
    """Which band to read, from 1, where there are several."""
    variable: str | None = None
    """Which netCDF variable to read, where there are several."""
    classes: OneOrMore[Number] | None = None
    """The land-cover codes that are habitat. Their cells get the value 1, and all others 0."""
    per_hectare: Positive | None = None
    """Individuals per hectare of full cover. The map must be georeferenced."""
    resample: Literal["average", "sum", "nearest", "bilinear", "mode", "min", "max"] | None = None
    """How to bring a map on another grid onto the scenario's."""
    nodata: Literal["empty", "error"] = "empty"
    """Whether nodata and NaN cells hold nobody, or are a mistake."""
    nodata_value: Number | None = None
    """A value that marks cells with no data, such as -9999, where the file does not declare it."""


def _long_form(value: Any) -> Any:
    return value if isinstance(value, dict | Section) else {"file": value}


def _map_form(value: Any) -> str:
    return "noise" if isinstance(value, NoiseMap) or (isinstance(value, dict) and "kind" in value) else "file"


def _turnover_form(value: Any) -> str:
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
Turnover = Annotated[
    Annotated[Positive, Tag("number")] | Annotated[MapSource, Tag("map")], Discriminator(_turnover_form)
]


class NormalDispersal(Section):
    """Each axis of a jump is normal, and is rounded to the nearest cell."""

    kind: Literal["normal"]
    sigma: Annotated[Number, Field(ge=0)]
    """The standard deviation along each axis, up to 100,000 cells."""
    units: Units = "cells"
    """`m` for metres, on a georeferenced map."""


class ClarkDispersal(Section):
    """Clark's fat-tailed 2Dt kernel: a jump is longer than r with chance (1 + r² / shape) ^ -tail."""

    kind: Literal["clark2dt"]
    shape: Positive
    """A squared distance. With a tail of 1, it is the square of the median jump."""
    tail: Annotated[Number, Field(ge=1e-3, le=1e6)] = 1.0
    """Smaller values give more long jumps."""
    units: Units = "cells"
    """`m` if `shape` is in square metres, on a georeferenced map."""


class MatrixDispersal(Section):
    """Weights from each cell (the row) to its parent's cell (the column). Cells are numbered row by row."""

    kind: Literal["matrix"]
    file: FileOrArray
    """A raster, `.npy`, SciPy `.npz` or a CSV of `from,to,weight`."""


KernelDispersal = Annotated[NormalDispersal | ClarkDispersal, Field(discriminator="kind")]
Dispersal = Annotated[NormalDispersal | ClarkDispersal | MatrixDispersal, Field(discriminator="kind")]


class Rectangle(Section):
    """The cells from (0, 0) to (width - 1, height - 1)."""

    kind: Literal["rectangle"]
    width: Annotated[Count, Field(le=2**24)]
    """In cells."""
    height: Annotated[Count, Field(le=2**24)]
    """In cells."""


class Circle(Section):
    """The cells with x² + y² at most radius²."""

    kind: Literal["circle"]
    radius: Annotated[Number, Field(ge=0, le=2**23)]
    """In cells."""


Area = Annotated[Rectangle | Circle, Field(discriminator="kind")]


class NonSpatialScenario(Section):
    """One well-mixed community."""

    kind: Literal["non_spatial"]
    individuals: Deme
    """The community's size."""


class SpatiallyImplicitScenario(Section):
    """A sampled local community, fed by a metacommunity in which all speciation happens."""

    kind: Literal["spatially_implicit"]
    local: Deme
    """Individuals in the local community."""
    metacommunity: Deme
    """Individuals in the metacommunity."""
    migration: Annotated[Number, Field(ge=1e-12, le=1)]
    """The chance that a local individual's parent is from the metacommunity."""


class _Unbounded(Section):
    area: Area
    """The cells that are sampled."""
    dispersal: KernelDispersal
    """How far offspring are from their parents."""


class InfiniteScenario(_Unbounded):
    """Uniform habitat with no edge."""

    kind: Literal["infinite"]
    deme: Annotated[Count, Field(lt=2**32)] = 1
    """Individuals in each cell."""


class NoiseScenario(NoiseSettings, _Unbounded):
    """Patchy habitat with no edge, and one individual in each habitat cell."""

    kind: Literal["noise"]


class MapScenario(Section):
    """A habitat map."""

    kind: Literal["map"]
    habitat: MapSource
    """Individuals in each cell, before `density`."""
    dispersal: Dispersal
    """Where parents are. Its weights are multiplied by the size of the parent's cell."""
    density: Positive = 1.0
    """Multiplies the map's values, which are then rounded half up."""
    turnover: Turnover = 1.0
    """Deaths per individual and generation: a number or a map."""
    edges: Literal["closed", "wrap", "infinite"] = "closed"
    """Beyond the edge lies nothing, the map again, or uniform habitat at the map's mean density."""
    repair: Literal["none", "strict", "off_by_one", "fix"] = "none"
    """What to do where a dispersal matrix and the habitat disagree."""

    @model_validator(mode="after")
    def _fits_dispersal(self) -> Self:
        if self.dispersal.kind == "matrix" and self.edges != "closed":
            raise ValueError(
                f"`edges: {self.edges}` needs a kernel, for a matrix names every parent; remove it"
            )
        if self.dispersal.kind != "matrix" and self.repair != "none":
            raise ValueError(f"`repair: {self.repair}` applies only to a dispersal matrix; remove it")
        return self


class OwnScenario(Section):
    """A scenario that you write in Python, as docs/extending.md describes."""

    kind: Literal["own"]
    file: InputFile
    """The Python file that defines the function `scenario`."""
    area: Area
    """The cells that are sampled."""
    settings: dict[str, Annotated[JsonValue, BeforeValidator(unquoted)]] = {}
    """The keyword arguments of that function."""


Scenario = Annotated[
    NonSpatialScenario
    | SpatiallyImplicitScenario
    | InfiniteScenario
    | NoiseScenario
    | MapScenario
    | OwnScenario,
    Field(discriminator="kind"),
]


def input_files(value: Any) -> list[str]:
    """The path of every map, matrix and Python file in a section, however deep, each once."""
    if isinstance(value, MapFile | MatrixDispersal | OwnScenario):
        return [value.file] if isinstance(value.file, str) else []
    if isinstance(value, Section | dict):
        value = list(dict(value).values())
    parts = value if isinstance(value, list | tuple) else []
    return list(dict.fromkeys(file for part in parts for file in input_files(part)))
