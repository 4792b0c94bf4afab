"""The `benchmarks.maps` section of a study."""

from typing import Annotated

from pydantic import Field

from driftlab.study.base import Count, Number
from driftlab.study.benchmarks.base import Suite


class MapsSuite(Suite):
    """Timings of coarsening and cropping a tile of land cover in degrees, beside GDAL's own averaging."""

    FIGURES = ("map_times",)
    BY_DEFAULT = False

    side: Annotated[Count, Field(ge=1000, le=72_000)] = 3600
    """The tile's side, in cells of 1/12,000 degree. ESA WorldCover's tiles have 36,000."""
    cell_size: Annotated[Number, Field(ge=20, le=1000)] = 100.0
    """The metres to coarsen to."""
