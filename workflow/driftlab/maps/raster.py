"""What every format of map is opened as."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftlab.maps.grid import Grid
from driftlab.runtime.errors import InputError

Window = tuple[slice, slice]  # rows and columns

CELLS_SHOWN = 3
BLOCK_CELLS = 1 << 22  # large maps are worked through in blocks, so that temporaries stay small


@dataclass(frozen=True)
class Raster:
    grid: Grid
    dtype: np.dtype
    # The values in these rows and columns, masked or NaN where there are none. They may be the user's own
    # array, so they are never written to.
    read: Callable[[slice, slice], np.ndarray]
    tile_rows: int = 1  # reading fewer rows than this saves nothing
    sparse: Any = None  # the SciPy matrix, if that is what was stored
    tile_columns: int = 1
    unpack: Callable[[float], float] = float  # from a stored number to its value
    coded: bool = False  # the file says that its values are classes
    tag: float | None = None  # the value that the file says is nodata
    plain: bool = False  # it is a bare array of numbers, which is no form that land cover comes in
    names: tuple[str, ...] = ()  # of its labels, from 1

    def known(self) -> "Raster":
        """The map that is true where this one has data."""
        return replace(self, dtype=np.dtype(bool), read=lambda *window: ~missing_in(self.read(*window)))

    def slack(self, value: float) -> float:
        """How far unpacking may have moved a value: 70 x 0.01 is a little over 0.7."""
        offset = self.unpack(0)
        if (offset, self.unpack(1)) == (0, 1):
            return 0.0
        return 1e-6 * max(abs(value), abs(offset))


def missing_in(window: np.ndarray) -> np.ndarray:
    """Where a window that was read has no data."""
    missing = np.ma.getmaskarray(window)
    return missing | np.isnan(np.ma.getdata(window)) if window.dtype.kind == "f" else missing


def equal(values: np.ndarray, code: float, slack: float = 0.0) -> np.ndarray:
    """Where a map holds a code."""
    with np.errstate(over="ignore"):
        if slack:
            return np.abs(values - code) <= slack
        # In the map's own type, which is quicker, and in which 0.1 is float32's 0.1.
        return values == (int(code) if values.dtype.kind in "iu" and float(code).is_integer() else code)


def band_index(band: int | str | None, bands: int, name: str) -> int:
    if isinstance(band, str):
        raise InputError(f"{name}: `band: {band}` is for rasters such as GeoTIFF; save it as one")
    if band is None and bands != 1:
        raise InputError(f"{name} has {bands} bands; choose one, from 1, with `{{file: ..., band: 1}}`")
    if band and band > bands:
        raise InputError(f"{name} has no band {band}; choose one from 1 to {bands}")
    return (band or 1) - 1


def check_dimensions(shape: tuple[int, ...], name: str) -> None:
    if len(shape) < 2 or sum(size > 1 for size in shape[:-2]) > 1:
        raise InputError(
            f"{name} has the shape {shape}; it should be rows x columns, or bands x rows x columns"
        )


def band_of(array: Any, band: int | str | None, name: str) -> Any:
    check_dimensions(array.shape, name)
    index = band_index(band, math.prod(array.shape[:-2]), name)
    return array[tuple(index if size > 1 else 0 for size in array.shape[:-2])]


def chosen_variable(maps: list[str], variable: str | None, name: str) -> str:
    if not maps:
        raise InputError(f"{name} holds no variable with rows and columns; choose a file with a map")
    if variable in maps or (variable is None and len(maps) == 1):
        return variable or maps[0]
    problem = "holds several maps" if variable is None else f"has no map called {variable!r}"
    raise InputError(
        f"{name} {problem}; write `{{file: ..., variable: NAME}}` with one of: {', '.join(maps)}"
    )


def shared(
    shape: tuple[int, int], corner: tuple[int, int], size: tuple[int, int]
) -> tuple[Window, Window] | None:
    """What a map of `shape` has of the window of `size` at `corner`: as its own cells and as the window's."""
    top, left = max(corner[0], 0), max(corner[1], 0)
    bottom, right = min(corner[0] + size[0], shape[0]), min(corner[1] + size[1], shape[1])
    if top >= bottom or left >= right:
        return None
    within = slice(top - corner[0], bottom - corner[0]), slice(left - corner[1], right - corner[1])
    return (slice(top, bottom), slice(left, right)), within


def row_blocks(shape: tuple[int, ...], tile_rows: int = 1) -> list[slice]:
    step = max(BLOCK_CELLS // (shape[1] * tile_rows), 1) * tile_rows
    return [slice(first, min(first + step, shape[0])) for first in range(0, shape[0], step)]


def first_cells(
    at_fault: np.ndarray, values: np.ndarray | None = None, origin: tuple[int, int] = (0, 0)
) -> str:
    """The count and first few of the cells at fault, in words. `origin` is the first row and column."""
    count = int(np.count_nonzero(at_fault))
    rows = np.flatnonzero(at_fault.any(axis=1))[:CELLS_SHOWN]
    cells = [(row, column) for row in rows for column in np.flatnonzero(at_fault[row])[:CELLS_SHOWN]]
    places = [
        ("" if values is None else f"{values[row, column]:.10g} at ")
        + f"row {row + origin[0]}, column {column + origin[1]}"
        for row, column in cells[:CELLS_SHOWN]
    ]
    more = "; ..." * (count > CELLS_SHOWN)
    return f"{count:,} cell{'s' * (count != 1)} ({'; '.join(places)}{more}, counting from 0)"
