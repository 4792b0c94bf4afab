"""forecast_habitat.nc: the landscape that each future ends with."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import xarray as xr

from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.simulation import sweeps

MEANING = {"long_name": "individuals in the cell after the future's last change"}


def gather(points: Sequence[Mapping[str, PathLike]], places: sweeps.Places, path: PathLike) -> None:
    """Each point has the scenario file of each future's last stage."""
    datasets, grids = [], set()
    for futures in points:
        scenarios = [artefacts.read(file) for file in futures.values()]
        demes = np.stack([each["epoch0_demes"].values for each in scenarios])
        demes = demes.astype(np.promote_types(np.int32, np.min_scalar_type(-demes.max() - 1)))
        grid = Grid.of(scenarios[0])
        grids.add(json.dumps(asdict(grid)))
        found = xr.Dataset({"individuals": (("future", "y", "x"), demes, MEANING)})
        names = {"future": np.array(list(futures), object), "speciation": scenarios[0]["speciation"].values}
        datasets.append(Grid(grid.shape).attach(found.assign_coords(names)))
    dataset = sweeps.with_folders(datasets, places, {"individuals": 0})
    files = [file for futures in points for file in futures.values()]
    attributes = artefacts.derived("forecast_habitat", files) | {"swept": json.dumps(list(places[0]))}
    artefacts.write(sweeps.georeferenced(dataset, grids), path, attributes)
