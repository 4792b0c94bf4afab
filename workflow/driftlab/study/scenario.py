"""The `scenario` of an experiment: the landscape and how offspring disperse over it."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    model_validator,
)

from driftlab.study.base import (
    Count,
    FileOrArray,
    InputFile,
    Integer,
    Number,
    OneOrMore,
    Section,
    unquoted,
)
from driftlab.study.maps import (
    Amount,
    AmountOrZero,
    GridSettings,
    KernelDeme,
    MapFile,
    MapSource,
    Metres,
    NoiseSettings,
    Outside,
    Polygons,
    Turnover,
)
from driftlab.study.paths import files_on_disk

Deme = Annotated[Count, Field(le=2**40)]
Units = Literal["cells", "m"]
LARGEST_SIGMA = 1e5  # cells
GENERALISTS = "generalists"  # the guild that all types share


class _Kernel(Section):
    rounding: Literal["matched", "nearest"] | None = None
    """`matched` gives jumps between cells the kernel's true mean square at any cell size. It is the default
    with `units: m`, and for a sigma under 0.3 cells. `nearest` rounds each jump to the nearest cell."""

    @model_validator(mode="before")
    @classmethod
    def _matched_in_metres(cls, keys: Any) -> Any:
        return (
            {"rounding": "matched", **keys} if isinstance(keys, dict) and keys.get("units") == "m" else keys
        )


class NormalDispersal(_Kernel):
    """Each axis of a jump is normal."""

    kind: Literal["normal"]
    sigma: AmountOrZero
    """The standard deviation along each axis, up to 100,000 cells."""
    units: Units = "cells"
    """`m` for metres, on a georeferenced map or with `cell_size`. There, a sigma of 5 or more needs it."""


class ClarkDispersal(_Kernel):
    """Clark's fat-tailed 2Dt kernel: a jump is longer than r with chance (1 + r² / shape) ^ -tail."""

    kind: Literal["clark2dt"]
    shape: Amount
    """A squared distance. With a tail of 1, it is the square of the median jump."""
    tail: Annotated[Number, Field(ge=1e-3, le=1e6)] = 1.0
    """Smaller values give more long jumps."""
    units: Units = "cells"
    """`m` if `shape` is in square metres, on a georeferenced map or with `cell_size`."""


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
    cell_size: Metres | None = None
    """The side of a cell in metres, for `units: m`, `per_hectare` and results in metres."""
    per_hectare: Amount | None = None
    """Individuals per hectare, in place of `deme`. It must give a cell a whole number, to 1%."""

    @model_validator(mode="after")
    def _has_metres(self) -> Self:
        if self.per_hectare and self.deme != 1:
            raise ValueError("`per_hectare` and `deme` both set the individuals in a cell; keep one")
        if self.per_hectare and not self.cell_size:
            raise ValueError("`per_hectare` needs the size of a cell; add `cell_size`, in metres")
        return self


class NoiseScenario(NoiseSettings, _Unbounded):
    """Patchy habitat with no edge, and one individual in each habitat cell."""

    kind: Literal["noise"]


class EdgeEffect(Section):
    """Habitat near non-habitat is degraded. The map's border, and the cut of `grid.region`, are no edge."""

    depth: Metres
    """How far from non-habitat, in metres between the centres of the habitat map's own cells. On a map with
    no metres it is in cells."""
    density: Annotated[Number, Field(ge=0, le=100)] = 1.0
    """Multiplies the individuals there."""
    turnover: Annotated[Number, Field(ge=0.01, le=100)] = 1.0
    """Multiplies their turnover."""


def _rising(breaks: list[float]) -> list[float]:
    if breaks != sorted(set(breaks)):
        raise ValueError("should rise from each number to the next")
    return breaks


class HabitatTypes(Section):
    """Types of habitat, such as belts of altitude, each with species of its own."""

    map: MapSource
    """Labels, where 0 is none; polygons with an `attribute`; or, with `breaks`, numbers."""
    breaks: Annotated[OneOrMore[Number], AfterValidator(_rising)] | None = None
    """Cuts the map's numbers into types. A number that equals a break belongs to the type above it."""
    generalists: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The share of each cell's individuals that form one community across all types."""
    gaps: Literal["nearest"] | None = None
    """`nearest` gives all habitat with no type that of the nearest habitat with one. Without it, that is
    done only where maps with different cells miss each other at a coast, and other gaps are refused."""


class MapScenario(Section):
    """A habitat map."""

    kind: Literal["map"]
    habitat: MapSource
    """Individuals in each cell, before `density`."""
    dispersal: Dispersal
    """Where parents are. Its weights are multiplied by the size of the parent's cell."""
    grid: GridSettings | None = None
    """Crops, projects and coarsens the maps. Without it, the habitat map's own cells are used."""
    density: Amount = 1.0
    """Multiplies the map's values, which are then rounded so that totals stay."""
    smallest_patch: Annotated[Integer, Field(ge=0, lt=2**63)] | None = None
    """Connected patches with fewer individuals than this are emptied. Without it, a forecast stops where
    isolated specks would decide its answer; 0 keeps them."""
    edge_effect: EdgeEffect | None = None
    """Degrades the habitat near its edges, anew in each epoch and stage."""
    types: HabitatTypes | None = None
    """Gives each type of habitat a community of its own."""
    turnover: Turnover = 1.0
    """Deaths per individual and generation: a number or a map."""
    reproduction: MapSource | None = None
    """A factor in the weight of each cell's individuals as parents. Only its ratios count."""
    edges: Literal["closed", "wrap", "infinite", "tile"] = "closed"
    """Beyond the edge lies nothing, the map's other side, the `outside`, or copies of the map without end."""
    outside: Outside | None = None
    """With `edges: infinite`, the individuals in each cell beyond the map: a number, or a coarser map around
    it, before `density`. By default, the mean of the map's habitat cells."""
    beyond: KernelDeme | None = None
    """The individuals in each cell beyond an `outside` map. By default, the mean of its habitat cells."""
    repair: Literal["none", "strict", "off_by_one", "fix"] = "none"
    """What to do where a dispersal matrix and the habitat disagree."""

    @model_validator(mode="after")
    def _fits_dispersal(self) -> Self:
        if self.dispersal.kind == "matrix" and self.edges != "closed":
            raise ValueError(
                f"`edges: {self.edges}` needs a kernel, for a matrix names every parent; remove it"
            )
        if self.outside is not None and self.edges != "infinite":
            raise ValueError(f"`outside` needs `edges: infinite`, not `{self.edges}`; set that, or remove it")
        if self.beyond is not None and not isinstance(self.outside, Section):
            raise ValueError("`beyond` applies past a map in `outside`; give the number as `outside` instead")
        if self.dispersal.kind == "matrix" and self.grid:
            raise ValueError(
                "a dispersal matrix numbers the map's own cells, which `grid` changes; remove one"
            )
        if self.dispersal.kind != "matrix" and self.repair != "none":
            raise ValueError(f"`repair: {self.repair}` applies only to a dispersal matrix; remove it")
        if self.types:
            self.check_divisible("types")
        return self

    def check_divisible(self, key: str) -> None:
        """Refuse a key that leaves only some of the habitat, where others would decide on its parents."""
        if self.dispersal.kind == "matrix":
            raise ValueError(f"`{key}` needs a kernel, for a matrix names every parent; remove one of them")
        if self.edges not in ("closed", "wrap"):
            raise ValueError(
                f"`{key}` needs `edges: closed` or `wrap`, for it knows no habitat beyond the map; "
                f"remove `edges: {self.edges}`"
            )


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
    """The path of every map, tile, matrix and Python file in a section, however deep, each once."""
    has_file = isinstance(value, MapFile | Polygons | MatrixDispersal | OwnScenario)
    own = files_on_disk(value.file) if has_file else []
    if isinstance(value, Section | dict):
        value = list(dict(value).values())
    parts = value if isinstance(value, list | tuple) else []
    return list(dict.fromkeys([*own, *(file for part in parts for file in input_files(part))]))
