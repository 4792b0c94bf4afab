"""A study's map, opened: rasters, polygons and noise, and the ways in which they are combined."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence.landscape import NoiseField
from driftlab.maps import polygons, projections
from driftlab.maps.align import align
from driftlab.maps.formats import local_files, name_of, open_rasters, single
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, Window
from driftlab.maps.regrid import Method, regrid
from driftlab.maps.values import Reading, Role, listing
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.study.maps import MapFile, NoiseMap, NoiseSettings

MOST_CELLS = 2**31 - 1
SQUARE_METRES_PER_HECTARE = 1e4
BEYOND = "%s reaches beyond the scenario's grid, and only the part on that grid is used"
POLYGON_KEYS, RASTER_KEYS = ("layer", "where", "attribute"), ("band", "variable", "resample", "nodata_value")


def noise_field(settings: NoiseSettings) -> NoiseField:
    return NoiseField(**{key: getattr(settings, key) for key in NoiseSettings.model_fields})


def check_size(grid: Grid, reading_bytes: float, name: str) -> None:
    remedy = "crop it or make its cells larger, with the scenario's `grid: {region: ..., cell_size: ...}`"
    if grid.cells > MOST_CELLS:
        raise InputError(f"{name} has {grid.cells:,} cells, and the limit is {MOST_CELLS:,}; {remedy}")
    require_memory(reading_bytes + 16 * grid.cells, name, remedy)


class Source:
    name: str
    optional = False  # whether the map that it is part of has habitat without it

    def start(self, grid: Grid) -> None:
        """Prepare for values on this grid, or on windows of others within it."""

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        """Finite values, with 0 for nodata. They may be the user's own array, so never write to them."""
        raise NotImplementedError

    def finish(self, grid: Grid) -> None:
        """Make the checks that need all that was read."""


class RasterSource(Source):
    def __init__(self, source: MapFile, role: Role, rasters: list[Raster], name: str) -> None:
        self.source, self.role, self.rasters, self.name = source, role, rasters, name
        self.reading = Reading(source, role, name)
        self.windows: list[tuple[Raster, Window]] = []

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

        def known(raster: Raster, *window: slice) -> np.ndarray:
            return ~np.ma.getmaskarray(np.ma.masked_invalid(raster.read(*window)))

        def each(read: Callable[..., np.ndarray], method: Method) -> list[np.ndarray]:
            views = (replace(raster, read=functools.partial(read, raster)) for raster in self.rasters)
            return [regrid(view, grid, method, self.name) for view in views]

        parts = each(values, method)
        if len(parts) == 1 or method == "centre":
            return functools.reduce(lambda first, other: np.where(first, first, other), parts)
        # Tiles of different grids may overlap, and then they share the cell.
        return np.sum(parts, axis=0, dtype=float) / np.maximum(np.sum(each(known, "mean"), axis=0), 1)

    def _read(self, raster: Raster, rows: slice, columns: slice) -> np.ndarray:
        self.windows.append((raster, (rows, columns)))
        return self.reading.values(raster.read(rows, columns), (rows.start, columns.start), raster.unpack)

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
        if self.role == "habitat" and shape != raster.grid.shape and not grid.chosen:
            log.warning(BEYOND, self.name)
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
        read = sum(
            (rows.stop - rows.start) * (columns.stop - columns.start) for _, (rows, columns) in self.windows
        )
        cropped = read < sum(raster.grid.cells for raster in self.rasters)
        self.reading.finish(
            (raster.read(*window) for raster, window in self.windows), self.optional and cropped
        )
        if self.role == "habitat" and not self.reading.picks and self.reading.highest > 1:
            self._warn_of_classes()

    def _warn_of_classes(self) -> None:
        raster, window = self.windows[len(self.windows) // 2]
        many_small = raster.dtype.itemsize == 1 and raster.grid.crs and raster.grid.cells >= 10_000
        if raster.coded or many_small:
            codes = np.unique(
                np.ma.compressed(raster.read(*window)[:: 1 + (window[0].stop - window[0].start) // 500])
            )
            if raster.coded or 1 < np.count_nonzero(codes) <= 12:
                log.warning(
                    "%s looks like a map of classes (%s), but its values are taken for amounts; name those "
                    "that are habitat with `{file: ..., classes: [...]}`",
                    self.name,
                    listing(codes),
                )


class PolygonSource(Source):
    def __init__(self, source: MapFile, role: Role, shapes: polygons.Shapes) -> None:
        self.name, self.role, self.names = shapes.name, role, dict[int, str]()
        self.cells = 1.0  # of the grid that it is read on, in a cell that counts as 1
        reading, values = Reading(source, role, shapes.name), shapes.values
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


def _numbered(values: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Positive whole numbers are their own labels. Other values are numbered from 1, in their order."""
    distinct, places = np.unique(values, return_inverse=True)
    own = values.dtype.kind in "iuf" and (distinct >= 1).all() and not (distinct % 1).any()
    labels = distinct.astype(np.int64) if own else np.arange(1, len(distinct) + 1)
    return labels[places], dict(zip(labels.tolist(), map(polygons.text_of, distinct), strict=True))


class NoiseSource(Source):
    def __init__(self, source: NoiseMap, role: Role, backend: Backend) -> None:
        self.source, self.backend, self.name = source, backend, f"the generated {role} map"
        self.grid = Grid((source.height, source.width))

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        from driftkernels.coalescence.noise import cut_out

        align(self.grid, grid, None, False, self.name)
        check_size(grid, grid.cells, self.name)
        return cut_out(noise_field(self.source), 0, 0, self.source.width, self.source.height, self.backend)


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
        parts = [*self.parts, *(self.within + self.without) * covers]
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


def opened(source: MapFile | NoiseMap, role: Role, backend: Backend, stack: contextlib.ExitStack) -> Combined:
    """The map without its own `per_hectare`, if that is a number. Its files close with the stack."""
    if isinstance(source, NoiseMap):
        noise = NoiseSource(source, role, backend)
        return Combined([noise], noise.name)
    if source.any_of:
        members = [opened(member, role, backend, stack) for member in source.any_of]
        for part, member in zip(members, source.any_of, strict=True):
            part.factor = (
                density if isinstance(density := getattr(member, "per_hectare", None), float) else 1.0
            )
        combined = Combined(list(members), f"`any_of` {members[0].name}")
    else:
        leaf = _file(source, role, stack)
        combined = Combined([leaf], leaf.name)
    combined.within = [opened(source.within, "within", backend, stack)] if source.within else []
    combined.without = [opened(source.without, "without", backend, stack)] if source.without else []
    for part in combined.without + (members if len(source.any_of or []) > 1 else []):
        for each in part.leaves(covers=True):
            each.optional = True
    return combined


def _file(source: MapFile, role: Role, stack: contextlib.ExitStack) -> Source:
    name = name_of(source.file, role)
    paths = stack.enter_context(local_files(source.file, name))
    vector = polygons.are_polygons(paths, name)
    foreign = [key for key in (RASTER_KEYS if vector else POLYGON_KEYS) if getattr(source, key) is not None]
    if foreign := foreign + ["nodata"] * (vector and source.nodata == "error"):
        raise InputError(
            f"{name} holds {'polygons' if vector else 'a raster'}, so `{foreign[0]}` does not apply; remove "
            f"it"
        )
    if vector:
        return PolygonSource(source, role, polygons.read(source, paths, name, role == "labels"))
    return RasterSource(source, role, stack.enter_context(open_rasters(source, paths, name)), name)
