"""Where a map has no data, and the habitat that an earlier map has there."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftlab.maps.choice import read_region
from driftlab.maps.grid import Grid
from driftlab.maps.layers import values_on
from driftlab.maps.regrid import Method
from driftlab.maps.sources import Combined, PolygonSource, RasterSource, Source, opened
from driftlab.runtime.errors import unsaid
from driftlab.study.maps import GridSettings, MapFile, NoiseMap

SLIVER = 1e-6  # of a cell; less is the error of adding up areas

Map = MapFile | NoiseMap


class Everywhere(Source):
    """Full cover."""

    name, follows = "everywhere", True

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        return np.ones(grid.shape, bool)


class Gaps(Combined):
    """The cover that is 1 where some raster of a map applies and lacks data, and no other part has any."""

    def __init__(self, whole: Combined) -> None:
        bare = Combined(whole.parts, whole.name)
        super().__init__([reach(bare, with_data=False), reach(bare, with_data=True)], whole.name)

    def on(self, grid: Grid, method: Method) -> np.ndarray:
        applies, known = (part.on(grid, "mean") for part in self.parts)
        gaps = np.subtract(applies, known, dtype=np.float64)
        return np.where(gaps > SLIVER, gaps, 0)


def reach(source: Source, with_data: bool) -> Source:
    """The cover that is 1 where a map applies, or where it also has data. Polygons apply inside them."""
    if isinstance(source, Combined):
        return replace(source, parts=[reach(part, with_data) for part in source.parts], factor=1.0)
    if isinstance(source, PolygonSource):
        outline = replace(source.shapes, values=np.ones(len(source.shapes.values)))
        return PolygonSource(MapFile(file=source.name), "within", outline, by_area=False)
    if not (isinstance(source, RasterSource) and with_data):
        return Everywhere()
    resample = "average" if source.source.resample == "sum" else source.source.resample
    known = [raster.known() for raster in source.rasters]
    return RasterSource(MapFile(file=source.name, resample=resample), "within", known, source.name, False)


def without_data(source: Map, grid: Grid) -> np.ndarray:
    """The cells of the grid for some part of which the map has no data, or which it does not reach."""
    with unsaid(), contextlib.ExitStack() as stack:
        gaps = Gaps(opened(source, "habitat", "cpu", stack))
        for leaf in gaps.leaves(covers=True):
            leaf.start(grid)
        return gaps.on(grid, "mean") > 0


def habitat_in_gaps(maps: Sequence[Map], grid: Grid, settings: GridSettings | None) -> np.ndarray:
    """The individuals of the earlier maps that show through the gaps of all the later ones.

    The maps are compared in their own cells, so a coast that they share is no gap. A map's `within` and
    `without` apply in its gaps too.
    """
    individuals = np.zeros(grid.shape)
    with unsaid():
        region = read_region(settings) if settings else None
        for at, source in enumerate(maps[:-1]):
            with contextlib.ExitStack() as stack:
                whole = opened(source, "habitat", "cpu", stack)
                for before, later in itertools.pairwise(maps[at:]):
                    cover = opened(later, "habitat", "cpu", stack)
                    whole.within.append(Gaps(cover))
                    # An inherited cover must not multiply twice.
                    if not _same(later, before, "within"):
                        whole.within += cover.within
                    if not _same(later, before, "without"):
                        whole.without += cover.without
                individuals += values_on(grid, source, whole, "habitat", region)
    return individuals


def _same(one: Map, other: Map, key: str) -> bool:
    return repr(getattr(one, key, None)) == repr(getattr(other, key, None))
