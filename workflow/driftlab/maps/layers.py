"""A study's map, with all the keys of its long form applied."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence.landscape import NoiseField
from driftlab.maps.align import align, as_stored
from driftlab.maps.formats import name_of, open_raster
from driftlab.maps.grid import Grid
from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.study.scenario import MapFile, NoiseMap, NoiseSettings

Role = Literal["habitat", "turnover", "mask", "labels"]
MOST_CELLS = 2**31 - 1
SQUARE_METRES_PER_HECTARE = 1e4
CODES_SHOWN = 20


@dataclass(frozen=True)
class Layer:
    values: np.ndarray  # finite, with 0 for nodata; possibly the user's own array, so never written to
    grid: Grid
    name: str
    nodata: int  # cells, in the part that was read


def noise_field(settings: NoiseSettings) -> NoiseField:
    return NoiseField(**{key: getattr(settings, key) for key in NoiseSettings.model_fields})


def read_layer(source: MapFile | NoiseMap, role: Role, onto: Grid | None, backend: Backend = "cpu") -> Layer:
    """The map on the grid `onto`, or on its own."""
    if isinstance(source, NoiseMap):
        return _generated(source, role, onto, backend)
    name = name_of(source.file, role)
    with open_raster(source, name) as raster:
        grid = onto or raster.grid
        part = (
            align(raster.grid, onto, source.resample, role == "turnover", name) if onto else as_stored(grid)
        )
        origin = (part.rows.start, part.columns.start)
        shape = (part.rows.stop - origin[0], part.columns.stop - origin[1])
        _check_size(
            grid, shape[0] * shape[1] * (2 * raster.dtype.itemsize + 2 + 8 * bool(source.resample)), name
        )
        values, nodata = _cleaned(raster.read(part.rows, part.columns), source, role, name, origin)
    if part.how:
        log.info("%s was %s", name, part.how)
    if role == "habitat" and shape != raster.grid.shape:
        log.warning("%s reaches beyond the scenario's grid, and only the part on that grid is used", name)
    if source.per_hectare is None:
        return Layer(part.place(values), grid, name, nodata)
    if values.max() > 1 + 1e-6:
        log.warning(
            "%s: `per_hectare` takes 1 for full cover, but the values reach %g; divide `per_hectare` by 100 "
            "if they are percentages, or add `classes` if they are codes",
            name,
            values.max(),
        )
    if source.resample == "sum":  # what is summed must be individuals already
        own = raster.grid.window(origin[1], origin[0], shape)
        return Layer(part.place(values * _full_cover(own, source.per_hectare, name)), grid, name, nodata)
    measured = grid if grid.transform or raster.grid.shape != grid.shape else raster.grid
    return Layer(part.place(values) * _full_cover(measured, source.per_hectare, name), grid, name, nodata)


def _full_cover(grid: Grid, per_hectare: float, name: str) -> np.ndarray:
    widths, heights = grid.cell_sides(name)
    return (widths * heights * per_hectare / SQUARE_METRES_PER_HECTARE)[:, None]


def _check_size(grid: Grid, reading_bytes: int, name: str) -> None:
    remedy = "crop it, or make its cells larger, as with `gdalwarp -tr`"
    if grid.cells > MOST_CELLS:
        raise InputError(f"{name} has {grid.cells:,} cells, and the limit is {MOST_CELLS:,}; {remedy}")
    require_memory(reading_bytes + 16 * grid.cells, name, remedy)


def _generated(source: NoiseMap, role: Role, onto: Grid | None, backend: Backend) -> Layer:
    from driftkernels.coalescence.noise import cut_out

    name, grid = f"the generated {role} map", Grid((source.height, source.width))
    align(grid, onto or grid, None, False, name)
    _check_size(grid, grid.cells, name)
    return Layer(
        cut_out(noise_field(source), 0, 0, source.width, source.height, backend), onto or grid, name, 0
    )


def _cleaned(
    stored: np.ndarray, source: MapFile, role: Role, name: str, origin: tuple[int, int]
) -> tuple[np.ndarray, int]:
    values, missing = np.ma.getdata(stored), np.ma.getmaskarray(stored)
    if values.dtype.kind == "f":
        missing = missing | np.isnan(values)
    if source.nodata_value is not None:
        missing = missing | _among(values, [source.nodata_value])
    nodata = int(np.count_nonzero(missing))
    if nodata and source.nodata == "error":
        raise InputError(
            f"{name} has no data in {first_cells(missing, origin=origin)}; fill them, or write `nodata: "
            "empty`"
        )
    if source.classes is not None:
        return _picked(values, missing, source.classes, name), nodata
    if nodata:
        values = np.where(missing, values.dtype.type(0), values)
    lowest, highest = values.min(), values.max()
    if lowest < 0 and role != "labels":
        raise InputError(
            f"{name} is negative in {first_cells(values < 0, values, origin)}; correct them or, if that "
            f"value marks cells with no data, write `{{file: ..., nodata_value: {lowest!s}}}`"
        )
    if np.isinf(highest) or np.isinf(lowest):
        raise InputError(
            f"{name} is infinite in {first_cells(np.isinf(values), values, origin)}; correct them"
        )
    return values, nodata


def _among(values: np.ndarray, codes: list[float]) -> np.ndarray:
    found = np.zeros(values.shape, bool)
    with np.errstate(over="ignore"):
        for code in codes:
            found |= values == code  # in a float map's own precision, so that 0.1 is float32's 0.1
    return found


def _picked(values: np.ndarray, missing: np.ndarray, classes: list[float], name: str) -> np.ndarray:
    picked = _among(values, classes) & ~missing
    if not picked.any():
        codes = np.unique(values[~missing])
        held = ", ".join(f"{code:g}" for code in codes[:CODES_SHOWN]) + ", ..." * (len(codes) > CODES_SHOWN)
        wanted = ", ".join(f"{code:g}" for code in classes)
        raise InputError(
            f"{name} has no cell in `classes: [{wanted}]`; choose among its codes: {held or 'none'}"
        )
    return picked


def read_mask(source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu") -> np.ndarray:
    """Where a map is positive, on `grid`. With no grid it is taken as stored."""
    layer = read_layer(source, "mask", grid, backend)
    mask = layer.values > 0
    log.info(
        "%s: %d cells are in the mask, and %d have no data", layer.name, np.count_nonzero(mask), layer.nodata
    )
    if not mask.any():
        raise InputError(
            f"{layer.name} has no positive cell on the landscape, so the sample is empty; mark some with 1"
        )
    return mask


def read_labels(source: MapFile | NoiseMap, grid: Grid | None, backend: Backend = "cpu") -> np.ndarray:
    """A map of whole numbers, such as fragments or regions, on `grid`. Cells with no label are 0."""
    if isinstance(source, MapFile) and source.resample in ("average", "sum", "bilinear"):
        raise InputError(
            f"{name_of(source.file, 'labels')}: `resample: {source.resample}` would blend labels; use "
            "`nearest` or `mode`"
        )
    layer = read_layer(source, "labels", grid, backend)
    with np.errstate(invalid="ignore"):
        labels = layer.values.astype(np.int64)
    if (broken := labels != layer.values).any():
        raise InputError(
            f"{layer.name} is not a whole number in {first_cells(broken, layer.values)}; label with integers"
        )
    log.info(
        "%s: %d cells have a label, and %d have no data", layer.name, np.count_nonzero(labels), layer.nodata
    )
    return labels
