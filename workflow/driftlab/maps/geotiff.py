"""Writing maps for a GIS."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftlab.runtime.files import PathLike, atomic


def write_bands(
    bands: Mapping[str, np.ndarray],
    grid: Mapping[str, Any] | None,
    corner: tuple[int, int],
    path: PathLike,
    **tags: Any,
) -> None:
    """`grid` has a grid's fields. With no georeferencing, `corner` is the first column and row."""
    import rasterio

    grid, (height, width) = grid or {}, next(iter(bands.values())).shape
    transform = grid.get("transform") or (1, 0, corner[0], 0, 1, corner[1])
    layout = {"count": len(bands), "height": height, "width": width, "interleave": "band", "nodata": np.nan}
    place = {"crs": grid.get("crs"), "transform": rasterio.Affine(*transform)}
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        atomic(path) as temporary,
        rasterio.open(
            temporary,
            "w",
            "GTiff",
            dtype="float32",
            compress="deflate",
            bigtiff="if_safer",
            **layout,
            **place,
        ) as file,
    ):
        for number, values in enumerate(bands.values(), 1):
            file.write(values, number)
        file.descriptions = list(bands)
        file.update_tags(**tags)
