"""The plans whose choice is timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from driftlab.benchmarking.forecasts.cases import Forests, guadeloupe, new_guinea

PLAN, SHARE = "best", 0.3
LOST, FOREST = 1, 2


class Case(NamedTuple):
    forests: Callable[[str | None], Forests]  # from the folder of maps
    metres: float  # of the map's cells
    cell_size: float
    unit_size: float
    speciation: float
    hectares_a_year: float

    def experiment(self, maps: str | None, folder: Path) -> dict[str, Any]:
        """Its map goes into the `folder` as netCDF, which a host with no GDAL can read too."""
        then, now = self.forests(maps)
        y, x = ((np.arange(count) + 0.5) * self.metres for count in now.shape)
        cover = xr.DataArray(np.where(now, FOREST, LOST * then).astype(np.uint8), {"y": -y, "x": x})
        cover.to_dataset(name="cover").to_netcdf(folder / "cover.nc")
        scenario = {
            "kind": "map",
            "grid": {"cell_size": self.cell_size},
            "habitat": {
                "file": str(folder / "cover.nc"),
                "crs": "metres",
                "classes": FOREST,
                "per_hectare": 500,
            },
            "edge_effect": {"depth": max(100, self.metres), "density": 0.6, "turnover": 2},
            "smallest_patch": 500,
            "dispersal": {"kind": "normal", "sigma": 40, "units": "m"},
        }
        clearing = {
            "hectares_a_year": self.hectares_a_year,
            "until": 2100,
            "risk": {"past": {"classes": LOST}},
        }
        forecast = {
            "start_year": 2020,
            "generation_years": 25,
            "years": [3020],
            "baseline": "as usual",
            "futures": {"as usual": {"clearing": clearing}},
            "plans": {PLAN: {"action": "protect", "share": SHARE, "units": {"size": self.unit_size}}},
        }
        origins = {"speciation": self.speciation, "protracted": {"min_age": 100}}
        return {"scenario": scenario, "engine": "multiscale", **origins, "forecast": forecast}


def _island(_: str | None) -> Forests:
    height = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100, 100)), 6)
    return height > np.quantile(height, 0.2), height > np.quantile(height, 0.3)


_GUADELOUPE, _NEW_GUINEA = (
    Case(guadeloupe, 28.8, 250, 500, 1e-6, 370),
    Case(new_guinea, 300, 1000, 5000, 1e-8, 3e5),
)
CASES = {
    "island": Case(_island, 30, 150, 300, 1e-4, 5),
    "guadeloupe_25ha": _GUADELOUPE,
    "guadeloupe_2.5ha": _GUADELOUPE._replace(unit_size=158),
    "new_guinea_25km2": _NEW_GUINEA,
    "new_guinea_2.5km2": _NEW_GUINEA._replace(unit_size=1580),
}
