"""What every format of map is opened as."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftlab.maps.grid import Grid
from driftlab.runtime.errors import InputError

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


def band_index(band: int | None, bands: int, name: str) -> int:
    if band is None and bands != 1:
        raise InputError(f"{name} has {bands} bands; choose one, from 1, with `{{file: ..., band: 1}}`")
    if band and band > bands:
        raise InputError(f"{name} has no band {band}; choose one from 1 to {bands}")
    return (band or 1) - 1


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
