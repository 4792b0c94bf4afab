"""A map of the types of habitat."""

import contextlib
import functools
import itertools

import numpy as np
import scipy

from driftlab.maps.gaps import reach
from driftlab.maps.grid import Grid
from driftlab.maps.layers import check_unblended, whole_labels
from driftlab.maps.own_cells import Disc
from driftlab.maps.raster import first_cells
from driftlab.maps.sources import Combined, PolygonSource, RasterSource, opened
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.study.names import counted
from driftlab.study.scenario import HabitatTypes

MOST_TYPES = 200  # each is a simulation of its own
COAST = 0.02  # of the habitat's cells; maps with different cells may miss each other by this much


class TypeMap:
    """The type at the centre of each of a grid's cells."""

    def __init__(self, settings: HabitatTypes, grid: Grid) -> None:
        self.settings = settings
        if not settings.breaks:
            check_unblended(settings.map)
        with contextlib.ExitStack() as stack:
            whole = opened(settings.map, "labels", "cpu", stack)
            self.name = whole.name.replace("(labels)", "(types)").replace(
                "the labels array", "the types array"
            )
            leaves, parts = whole.leaves(covers=True), whole.leaves(covers=False)
            if any(isinstance(part, PolygonSource) and not part.names for part in parts):
                raise InputError(
                    f"{self.name} holds polygons; name the column of their types with `attribute`"
                )
            for leaf in leaves:
                leaf.start(grid)
            self.values = whole.on(grid, "centre")
            self.known = self.values != 0
            if settings.breaks:  # there 0 is a number like any other
                with_data = Combined([reach(whole, with_data=True)], self.name)
                for leaf in with_data.leaves(covers=True):
                    leaf.start(grid)
                self.known = with_data.on(grid, "centre") > 0
            for leaf in leaves:
                leaf.finish(grid)
        self.contents = parts[0].contents()
        self.labels = dict(parts[0].names) if len(parts) == 1 else {}
        cells = [each.grid for part in parts if isinstance(part, RasterSource) for each in part.rasters]
        self.has_same_cells = any(
            not each.transform or np.allclose(each.affine[:2, :2], grid.affine[:2, :2], 1e-4, 0)
            for each in cells
        )

    def at(self, places: np.ndarray) -> np.ndarray:
        """A code for the type of each of these cells, which are numbered row by row."""
        unknown = ~self.known.ravel()[places]
        if unknown.any():
            self._check_gaps(places, unknown)
            places = places.copy()
            places[unknown] = self._nearest_known(places[unknown])
        values = self.values.ravel()[places]
        codes = self._classes(values) if self.settings.breaks else whole_labels(values[None], self.name)[0]
        if (count := len(np.unique(codes))) > MOST_TYPES:
            raise InputError(
                f"{self.name} gives the habitat {count:,} types, and the limit is {MOST_TYPES}; if its "
                "values are amounts, such as heights, cut them into a few types with `breaks`"
            )
        filled = f"; {counted(int(unknown.sum()), 'cell')} of habitat with none took the nearest type"
        say_read(self.name, f"{counted(count, 'type')}{filled * bool(unknown.any())}; from {self.contents}")
        return codes

    def name_of(self, code: int) -> str:
        if not self.settings.breaks:
            return self.labels.get(code, str(code))
        breaks = [f"{each:.10g}" for each in self.settings.breaks]
        middle = (f"{low} to {high}" for low, high in itertools.pairwise(breaks))
        return [f"below {breaks[0]}", *middle, f"{breaks[-1]} and above"][code]

    def _classes(self, values: np.ndarray) -> np.ndarray:
        if self.labels:  # polygons are numbered, and their attribute is the name
            labels, at = np.unique(values, return_inverse=True)
            try:
                values = np.array([float(self.labels[label]) for label in labels.tolist()])[at]
            except ValueError:
                raise InputError(f"{self.name} has names, which `breaks` cannot cut; remove it") from None
        # In the map's own type, in which 0.1 is float32's 0.1.
        breaks = np.array(self.settings.breaks, values.dtype if values.dtype.kind == "f" else float)
        return np.searchsorted(breaks, values, "right")

    def _check_gaps(self, places: np.ndarray, unknown: np.ndarray) -> None:
        is_coast = not self.has_same_cells and unknown.mean() <= COAST
        if (self.settings.gaps or is_coast) and self.known.any():
            return
        gaps = np.zeros(self.known.shape, bool)
        gaps.flat[places[unknown]] = True
        cause = "no data" if self.settings.breaks else "no data or the label 0, which is none"
        raise InputError(
            f"{self.name} gives no type to {unknown.mean():.2%} of the habitat, in {first_cells(gaps)}: "
            f"there it has {cause}. Complete that map, or add `gaps: nearest` to `types`"
        )

    def _nearest_known(self, places: np.ndarray) -> np.ndarray:
        rim, tree = self._rim
        return rim[tree.query(np.column_stack(np.divmod(places, self.known.shape[1])))[1]]

    @functools.cached_property
    def _rim(self) -> tuple[np.ndarray, "scipy.spatial.KDTree"]:
        """The cells with a type that are beside one with none."""
        rim = np.flatnonzero(self.known & Disc(Grid(self.known.shape), 1).near(~self.known))
        return rim, scipy.spatial.KDTree(np.column_stack(np.divmod(rim, self.known.shape[1])))
