"""The values of an ESRI ASCII grid. GDAL would read text as 0, and never counts them."""

import itertools
from pathlib import Path

import numpy as np

from driftlab.maps import tables
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory

KEYS = ("ncols", "nrows", "xll", "yll", "cellsize", "dx", "dy", "nodata")


def read(path: Path, shape: tuple[int, int], name: str, ignore_nodata: bool) -> np.ndarray:
    """The values, with NaN for nodata. A row may take several lines."""
    require_memory(9 * shape[0] * shape[1], name, "save it as a GeoTIFF, which can be read in parts")
    values, count, nodata = np.empty(shape[0] * shape[1]), 0, None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in zip(itertools.count(1), file):
            cells = text.rstrip("\x1a").split()
            if not count and text.lstrip().lower().startswith(KEYS):
                nodata = tables.number(cells[-1]) if cells[0].lower().startswith("nodata") else nodata
                continue
            row = tables.numbers(cells, ";", lambda at, line=line: f"{name}, line {line}, value {at + 1}")  # type: ignore[misc]
            values[count : count + len(row)] = row[: max(len(values) - count, 0)]
            count += len(row)
    if count != len(values):
        raise InputError(
            f"{name} holds {count:,} values, but its header states {shape[0]:,} rows x {shape[1]:,} columns; "
            "correct `nrows` and `ncols`, or copy the file again"
        )
    if not ignore_nodata:
        values[values == nodata] = np.nan
    return values.reshape(shape)
