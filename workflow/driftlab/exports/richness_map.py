"""The map of local richness, as GeoTIFF."""

import json

from driftlab.analysis import point
from driftlab.maps.geotiff import write_bands
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike


def write(source: PathLike, target: PathLike) -> None:
    """A band for each speciation value. Without georeferencing, its coordinates are columns and rows."""
    with artefacts.open_lazily(source, point.KIND) as stored:
        dataset, grid = point.part(stored, "richness_map"), json.loads(stored.attrs["grid"]) or {}
    richness = dataset["richness"].transpose("speciation", "y", "x")
    bands = {f"speciation {each.speciation.item()!r}": each.values for each in richness}
    tags = {"meaning": richness.attrs["long_name"], "radius_in_cells": float(dataset["radius"])}
    write_bands(bands, grid, (int(dataset["x"][0]), int(dataset["y"][0])), target, **tags)
