"""A study's map, opened: rasters, polygons and noise, and the ways in which they are combined."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence.landscape import NoiseField
from driftlab.maps import features, polygons, projections
from driftlab.maps.align import align
from driftlab.maps.classes import Survey
from driftlab.maps.formats import local_files, name_of, open_rasters, single
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, Window
from driftlab.maps.regrid import Method, regrid
from driftlab.maps.values import Reading, Role
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.study.maps import MapFile, NoiseMap, NoiseSettings
from driftlab.study.names import counted

MOST_CELLS = 2**31 - 1
SQUARE_METRES_PER_HECTARE = 1e4
POLYGON_KEYS = ("where", "attribute", "point_hectares")
RASTER_KEYS = ("band", "variable", "resample", "nodata_value", "nodata")


def noise_field(settings: NoiseSettings) -> NoiseField:
    return NoiseField(**{key: getattr(settings, key) for key in NoiseSettings.model_fields})


def check_size(grid: Grid, reading_bytes: float, name: str) -> None:
    remedy = "crop it or make its cells larger, with the scenario's `grid: {region: ..., cell_size: ...}`"
    if grid.cells > MOST_CELLS:
        raise InputError(f"{name} has {grid.cells:,} cells, and the limit is {MOST_CELLS:,}; {remedy}")
    require_memory(reading_bytes + 16 * grid.cells, name, remedy)


class Source:
    name: str
    names: Mapping[int, str] = MappingProxyType({})  # of its labels, where they are more than numbers
    optional = False  # whether the map that it is part of has habitat without it

    def start(self, grid: Grid) -> None:
        """Prepare for values on this grid, or on windows of others within it."""

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        """Finite values, with 0 for nodata. They may be the user's own array, so never write to them."""
        raise NotImplementedError

    def finish(self, grid: Grid) -> None:
        """Make the checks that need all that was read."""

    def contents(self) -> str:
        """What was read and left out, in words."""
        raise NotImplementedError


class RasterSource(Source):
    def __init__(self, source: MapFile, role: Role, rasters: list[Raster], name: str, by_area: bool) -> None:
        self.source, self.role, self.rasters, self.name = source, role, rasters, name
        self.reading = Reading(source, role, name, rasters[0], by_area)
        self.windows: list[tuple[Raster, Window]] = []
        self.names = {} if self.reading.picks else dict(enumerate(rasters[0].names, 1))
        unexplained = not (self.reading.picks or self.reading.is_cover or source.values)
        could_be_codes = rasters[0].coded or not rasters[0].plain
        self.survey = Survey() if role in ("habitat", "outside") and unexplained and could_be_codes else None

    @property
    def follows(self) -> bool:
        """Whether it can be brought onto a chosen grid by its georeferencing alone."""
        return not self.source.resample and self.rasters[0].grid.transform is not None

    def start(self, grid: Grid) -> None:
        for raster in self.rasters if grid.chosen and self.follows else ():
            raster.grid.check_position(self.name)
            if projections.on_earth(grid.crs) and not raster.grid.crs:
                raster.grid.check_measurable(self.name)

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        if not (grid.chosen and self.follows):
            return self._aligned(single(self.rasters, self.name), grid)
        if self.role == "turnover":  # gaps must not lower the rates beside them
            known = self._regridded(grid, method, np.bool_)
            return self._regridded(grid, method) / np.where(known, known, 1)
        return self._regridded(grid, method)

    def _regridded(self, grid: Grid, method: Method, dtype: type | None = None) -> np.ndarray:
        def values(raster: Raster, *window: slice) -> np.ndarray:
            return np.asarray(self._read(raster, *window), dtype)

        views = [replace(raster, read=functools.partial(values, raster)) for raster in self.rasters]
        parts = [regrid(view, grid, method, self.name) for view in views]
        if len(parts) == 1 or method == "centre":
            return functools.reduce(lambda first, other: np.where(first, first, other), parts)
        # Tiles of different grids may overlap, and then they share the cell.
        known = [regrid(raster.known(), grid, "mean", self.name) for raster in self.rasters]
        return np.sum(parts, axis=0, dtype=float) / np.maximum(np.sum(known, axis=0), 1)

    def _read(self, raster: Raster, rows: slice, columns: slice) -> np.ndarray:
        self.windows.append((raster, (rows, columns)))
        values = self.reading.values(raster.read(rows, columns), (rows.start, columns.start))
        if self.survey:
            self.survey.add(values)
        return values

    def _aligned(self, raster: Raster, grid: Grid) -> np.ndarray:
        source = self.source
        part = align(raster.grid, grid, source.resample, self.role == "turnover", self.name)
        shape = (part.rows.stop - part.rows.start, part.columns.stop - part.columns.start)
        check_size(
            grid, shape[0] * shape[1] * (2 * raster.dtype.itemsize + 2 + 8 * bool(source.resample)), self.name
        )
        values = self._read(raster, part.rows, part.columns)
        if part.how:
            log.info("%s was %s", self.name, part.how)
        if source.resample == "sum" and source.per_hectare:  # what is summed must be individuals already
            own = raster.grid.window(part.columns.start, part.rows.start, shape)
            values = values * full_cover(own, source.per_hectare, self.name)
        return part.place(values) > 0 if self.role == "mask" else part.place(values)

    def finish(self, grid: Grid) -> None:
        if not self.windows:
            raise InputError(
                f"{self.name} does not overlap the scenario's grid. It has {self.rasters[0].grid}, and the "
                f"grid has {grid}. Check the georeferencing, and `grid.region`"
            )
        windows = (raster.read(*window) for raster, window in self.windows)
        self.reading.finish(windows, self.optional and self._cropped)
        if self.survey:
            self.survey.check_counts(self.name, self.rasters[0].coded)

    @property
    def _cropped(self) -> bool:
        read = sum(
            (down.stop - down.start) * (across.stop - across.start) for _, (down, across) in self.windows
        )
        return read < sum(raster.grid.cells for raster in self.rasters)

    def contents(self) -> str:
        words = f"{self.rasters[0].grid.in_words()}, read as {self.reading.meaning()}"
        if len(self.rasters) > 1:
            words += f", with tiles on {len(self.rasters) - 1} more grids"
        left_out = []
        if self.reading.nodata:
            left_out.append(f"{counted(self.reading.nodata, 'cell')} with no data")
        if self._cropped:
            left_out.append("what lies beyond the scenario's grid")
        return f"{words}; left out: {', and '.join(left_out)}" if left_out else words


class PolygonSource(Source):
    def __init__(self, source: MapFile, role: Role, shapes: polygons.Shapes, by_area: bool) -> None:
        self.name, self.role = shapes.name, role
        self.cells = 1.0  # of the grid that it is read on, in a cell that counts as 1
        reading, values = Reading(source, role, shapes.name, None, by_area), shapes.values
        if role == "labels" and source.attribute and not reading.picks:
            values, self.names = _numbered(values)
        elif values.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name}: `attribute: {source.attribute}` holds text, which serves only as labels; "
                f"choose polygons with `where: {{{source.attribute}: [...]}}`"
            )
        elif reading.picks and not source.attribute:
            raise InputError(
                f"{self.name} holds polygons, which have no classes; choose among them with `where`"
            )
        else:
            values = reading.values(values[None])[0]
            reading.finish([shapes.values])
        self.shapes = shapes.with_geometries(shapes.geometries[values != 0], values[values != 0])
        self.reached = False

    def start(self, grid: Grid) -> None:
        self.outlines = polygons.Outlines(self.shapes, grid)

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        values = self.outlines.labels(grid) if method == "centre" else self.outlines.shares(grid)
        self.reached = self.reached or bool(values.any())
        if self.role == "turnover":
            known = polygons.Outlines(replace(self.shapes, values=self.shapes.values > 0), grid).shares(grid)
            return values / np.where(known, known, 1)
        return values / self.cells if method == "sum" and self.cells != 1 else values

    def finish(self, grid: Grid) -> None:
        if not self.reached and not self.outlines.shares(grid).any():
            raise InputError(
                f"{self.name} does not overlap the scenario's grid. It has {self.shapes}, and the grid has "
                f"{grid}. Check the georeferencing, and which polygons are chosen"
            )

    def contents(self) -> str:
        return self.shapes.contents


def _numbered(values: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Positive whole numbers are their own labels. Other values are numbered from 1, in their order."""
    distinct, places = np.unique(values, return_inverse=True)
    own = values.dtype.kind in "iuf" and (distinct >= 1).all() and not (distinct % 1).any()
    labels = distinct.astype(np.int64) if own else np.arange(1, len(distinct) + 1)
    return labels[places], dict(zip(labels.tolist(), map(features.text_of, distinct), strict=True))


class NoiseSource(Source):
    def __init__(self, source: NoiseMap, role: Role, backend: Backend) -> None:
        self.source, self.backend, self.name = source, backend, f"the generated {role} map"
        self.grid = Grid((source.height, source.width))

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        from driftkernels.coalescence.noise import cut_out

        align(self.grid, grid, None, False, self.name)
        check_size(grid, grid.cells, self.name)
        return cut_out(noise_field(self.source), 0, 0, self.source.width, self.source.height, self.backend)

    def contents(self) -> str:
        return f"{self.grid.shape[0]:,} rows x {self.grid.shape[1]:,} columns of noise"


@dataclass
class Combined(Source):
    """The largest of its parts, times its covers."""

    parts: list[Source]
    name: str
    factor: float = 1.0
    within: list["Combined"] = field(default_factory=list)
    without: list["Combined"] = field(default_factory=list)

    def leaves(self, covers: bool) -> list[Source]:
        """The files, arrays and noise in it, with or without those that only serve as covers."""
        parts = [*self.parts, *self.within, *self.without] if covers else self.parts
        return [
            leaf for part in parts for leaf in (part.leaves(covers) if isinstance(part, Combined) else [part])
        ]

    def own_grid(self, role: Role) -> Grid:
        """The cells of its first raster, for a scenario that chooses none."""
        for leaf in self.leaves(covers=False):
            if isinstance(leaf, NoiseSource):
                return leaf.grid
            if isinstance(leaf, RasterSource):
                if leaf.source.resample:
                    log.warning(
                        "%s sets the grid, so its `resample` does nothing; remove it, and change the cells "
                        "with the scenario's `grid`",
                        leaf.name,
                    )
                return single(leaf.rasters, leaf.name).grid
        remedy = "they need a `map` scenario"
        if role == "habitat":
            remedy = "add `grid: {cell_size: METRES}` to the scenario"
        raise InputError(f"{self.name} holds polygons, which have no cells of their own; {remedy}")

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        values = functools.reduce(np.maximum, (part.on(grid, method) for part in self.parts))
        values = self.limited(values, grid, method)
        return values if self.factor == 1 else values * self.factor

    def limited(self, values: np.ndarray, grid: Grid, method: Method) -> np.ndarray:
        """What its `within` and `without` leave of these values."""
        for covers, inside in (self.within, True), (self.without, False):
            for cover in covers:
                values = covered(values, cover.on(grid, "mean"), method, inside)
        return values


def covered(values: np.ndarray, cover: np.ndarray, method: Method, inside: bool = True) -> np.ndarray:
    """The values times a cover, or times one minus it. A label needs half of its cell."""
    if method == "centre":
        cover = cover >= 0.5
    if cover.dtype == bool:
        return values * (cover if inside else ~cover)
    cover = np.minimum(cover, 1.0, dtype=np.float64)
    return values * (cover if inside else np.round(1 - cover, 12))


def full_cover(grid: Grid, per_hectare: float | dict[float, float], name: str) -> np.ndarray:
    """The individuals in each cell where the value is 1. Densities by class are in the values already."""
    return (
        grid.cell_areas(name)
        * (1 if isinstance(per_hectare, dict) else per_hectare)
        / SQUARE_METRES_PER_HECTARE
    )


def opened(
    source: MapFile | NoiseMap,
    role: Role,
    backend: Backend,
    stack: contextlib.ExitStack,
    by_area: bool = False,
) -> Combined:
    """The map without its own `per_hectare`, if that is a number. Its files close with the stack.

    `by_area` says that it is part of a map that has a `per_hectare`.
    """
    if isinstance(source, NoiseMap):
        noise = NoiseSource(source, role, backend)
        return Combined([noise], noise.name)
    by_area = by_area or source.per_hectare is not None
    if source.any_of:
        members = [opened(member, role, backend, stack, by_area) for member in source.any_of]
        for part, member in zip(members, source.any_of, strict=True):
            part.factor = (
                density if isinstance(density := getattr(member, "per_hectare", None), float) else 1.0
            )
        combined = Combined(list(members), f"`any_of` {members[0].name}")
    else:
        leaf = _file(source, role, stack, by_area)
        combined = Combined([leaf], leaf.name)
    combined.within = [opened(source.within, "within", backend, stack)] if source.within else []
    combined.without = [opened(source.without, "without", backend, stack)] if source.without else []
    for part in combined.without + (members if len(source.any_of or []) > 1 else []):
        for each in part.leaves(covers=True):
            each.optional = True
    return combined


def _file(source: MapFile, role: Role, stack: contextlib.ExitStack, by_area: bool) -> Source:
    name = name_of(source.file, role)
    paths = stack.enter_context(local_files(source.file, name))
    vector = are_polygons(source, paths, name)
    for key in RASTER_KEYS if vector else POLYGON_KEYS:
        if getattr(source, key) != MapFile.model_fields[key].default:
            kind = "polygons" if vector else "a raster"
            raise InputError(f"{name} holds {kind}, so `{key}` does not apply; remove it")
    if vector:
        return PolygonSource(source, role, features.read(source, paths, name, role == "labels"), by_area)
    return RasterSource(source, role, stack.enter_context(open_rasters(source, paths, name)), name, by_area)
