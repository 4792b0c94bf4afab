"""The map of local richness, as GeoTIFF."""

import json
import warnings
from typing import Any

import numpy as np
import rasterio

from driftlab.analysis import point
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike, atomic


def write(source: PathLike, target: PathLike) -> None:
    """A band for each speciation value. Without georeferencing, its coordinates are columns and rows."""
    with artefacts.open_lazily(source, point.KIND) as stored:
        dataset, grid = point.part(stored, "richness_map"), json.loads(stored.attrs["grid"]) or {}
    bands = dataset["richness"].transpose("speciation", "y", "x")
    transform = grid.get("transform") or (1, 0, int(dataset["x"][0]), 0, 1, int(dataset["y"][0]))
    layout: dict[str, Any] = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    layout |= {"crs": grid.get("crs"), "transform": rasterio.Affine(*transform), "nodata": np.nan}
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        atomic(target) as temporary,
        rasterio.open(
            temporary, "w", "GTiff", dtype="float32", compress="deflate", bigtiff="if_safer", **layout
        ) as file,
    ):
        file.write(bands.values)
        file.descriptions = [f"speciation {value!r}" for value in dataset["speciation"].values.tolist()]
        file.update_tags(meaning=bands.attrs["long_name"], radius_in_cells=float(dataset["radius"]))
