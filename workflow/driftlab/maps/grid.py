"""Where a map's cells lie on the ground, and how large they are there. Nothing here needs GDAL."""

import functools
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from driftlab.maps import cf, projections
from driftlab.maps.cf import SAME_PLACE, Transform
from driftlab.maps.projections import WGS84
from driftlab.runtime.errors import InputError, log

__all__ = ["SAME_PLACE", "WGS84", "Grid"]

TRUE = 0.01  # a projection whose scale is off by less than this is taken as it is stated
UNEVEN = 1.1  # the longest that one distance comes out on the ground, over the shortest
FEW_PROBES, MANY_PROBES = 9, 129  # cells along each axis at which the scale is measured
SQUARE_CELLS = "add `grid: {}` to the scenario, which makes them square"


@dataclass(frozen=True)
class Grid:
    """With `transform` (a, b, c, d, e, f), a cell's first corner is at x = a column + b row + c and
    y = d column + e row + f, in the units of `crs`. That is rasterio's order."""

    shape: tuple[int, int]  # rows, columns
    transform: Transform | None = None
    crs: str | None = None  # WKT
    # A scenario's `grid` made it, so maps come onto it with no `resample`.
    chosen: bool = field(default=False, compare=False)
    # That of the habitat map, where `grid` chose another. Users give their points in it.
    source_crs: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        size = f"{self.shape[0]:,} rows x {self.shape[1]:,} columns"
        if self.transform is None:
            return f"{size}, not georeferenced"
        a, _, c, _, e, f = self.transform
        system = projections.horizontal(self.crs).name if self.crs else "no CRS"
        return f"{size} of {a:.7g} x {e:.7g} from ({c:.9g}, {f:.9g}) in {system}"

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def in_degrees(self) -> bool:
        return projections.in_degrees(self.crs)

    @property
    def affine(self) -> np.ndarray:
        """The 3 x 3 matrix from (column, row, 1) to (x, y, 1). With no georeferencing, x and y are those."""
        return np.array([*(self.transform or (1, 0, 0, 0, 1, 0)), 0, 0, 1], float).reshape(3, 3)

    def to_map(self, column: Any, row: Any) -> tuple[np.ndarray, np.ndarray]:
        """Map coordinates of positions in cells. The first cell's centre is at (0.5, 0.5)."""
        return _apply(self.affine, column, row)

    def to_cells(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Fractional columns and rows of map coordinates. Their floors are the cell."""
        return _apply(np.linalg.inv(self.affine), x, y)

    def place(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """`to_cells` for a user's points, in the habitat map's coordinates."""
        x, y = projections.project(x, y, self.source_crs or self.crs, self.crs)
        if self.in_degrees:  # longitudes may run from -180 or from 0
            x = projections.near_longitude(x, self.to_map(self.shape[1] / 2, self.shape[0] / 2)[0])
        return self.to_cells(x, y)

    def window(self, column: int, row: int, shape: tuple[int, int]) -> "Grid":
        """The grid of `shape` whose first cell is this one's (column, row)."""
        if self.transform is None:
            return Grid(shape)
        a, b, _, d, e, _ = self.transform
        x, y = self.to_map(column, row)
        return Grid(shape, (a, b, float(x), d, e, float(y)), self.crs, self.chosen)

    def check_position(self, name: str) -> None:
        if self.in_degrees and not self.could_be_degrees():
            raise InputError(
                f"{name} is tagged as being in degrees, but its position ({self}) cannot be longitude and "
                "latitude; give its true CRS with `{file: ..., crs: EPSG:CODE}`"
            )

    def could_be_degrees(self) -> bool:
        x, y = self.to_map([0.5, self.shape[1] - 0.5], [0.5, self.shape[0] - 0.5])
        return bool(np.abs(x).max() <= 361 and np.abs(y).max() <= 90.001)

    def check_measurable(self, name: str) -> None:
        if self.transform is None:
            raise InputError(
                f"{name} is not georeferenced, so its cells have no size in metres; use a georeferenced map, "
                "or give distances in cells and individuals by `density`"
            )
        self.check_position(name)
        if not self.crs:
            raise InputError(
                f"{name} has no CRS, and its coordinates ({self}) could be degrees or metres, or feet; write "
                "`{file: ..., crs: EPSG:CODE}` or `crs: metres`, or put a .prj file beside it"
            )

    def lattice(self, points: int, crs: str | None) -> np.ndarray:
        """The x and y in `crs` of points that are spread evenly from corner to corner."""
        columns, rows = np.meshgrid(*(np.linspace(0, size, points) for size in self.shape[::-1]))
        return projections.project(*self.to_map(columns, rows), self.crs, crs)

    @property
    def is_true(self) -> bool:
        """Whether lengths on the map are those on the ground, to 1%, everywhere and in every direction."""
        return not self.in_degrees and bool(
            np.abs(np.sqrt(np.linalg.eigvalsh(self._scales)) - 1).max() <= TRUE
        )

    @property
    def _has_true_areas(self) -> bool:
        if self.in_degrees:
            return False
        return self.is_true or bool(np.abs(np.sqrt(np.linalg.det(self._scales)) - 1).max() <= TRUE)

    @functools.cached_property
    def _probed(self) -> np.ndarray:
        """The metrics of the map's own units at those probes that are on Earth."""
        metrics = self._metrics(*(_probes(size, FEW_PROBES) for size in self.shape)).reshape(-1, 2, 2)
        return metrics[np.isfinite(metrics).all(axis=(1, 2))]

    @property
    def _scales(self) -> np.ndarray:
        if not len(self._probed):
            raise InputError(f"a map lies outside the range of its CRS ({self}); check its georeferencing")
        return self._probed / projections.unit(self.crs) ** 2

    def _metrics(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return projections.metric(self.crs, *self.to_map(*np.meshgrid(columns, rows)))

    def _cell_metrics(self, rows: Any, columns: Any) -> np.ndarray:
        """At these places, the matrix that gives the squared length in metres of a step in cells."""
        steps = self.affine[:2, :2]
        if self.is_true:
            metrics = np.broadcast_to(
                np.eye(2) * projections.unit(self.crs) ** 2, (len(rows), len(columns), 2, 2)
            )
        else:
            metrics = self._metrics(np.asarray(rows), np.asarray(columns))
        if not self.in_degrees:  # the corners of a map of the world may be off the Earth
            typical = np.median(self._probed, axis=0)
            metrics = np.where(np.isfinite(metrics).all(axis=(2, 3), keepdims=True), metrics, typical)
        return steps.T @ metrics @ steps

    def cell_sides(self, name: str = "the map") -> tuple[np.ndarray, np.ndarray]:
        """The width and the height in metres of the middle cell of each row."""
        self.check_measurable(name)
        metrics = self._cell_metrics(np.arange(self.shape[0]) + 0.5, [self.shape[1] / 2])
        return np.sqrt(metrics[:, 0, 0, 0]), np.sqrt(metrics[:, 0, 1, 1])

    def cell_areas(self, name: str = "the map") -> np.ndarray:
        """In square metres, as an array that broadcasts to the grid's shape."""
        self.check_measurable(name)
        return self._ground_areas()

    def in_words(self) -> str:
        """Its size, cells and CRS, for the line that says what was read."""
        if not self._is_measurable:
            return str(self)
        assert self.crs
        size = (
            f"{self.shape[0]:,} rows x {self.shape[1]:,} columns of {float(f'{self.middle_size:.4g}'):,g} m"
        )
        words = f"{size} in {projections.horizontal(self.crs).name}"
        if not (self.in_degrees or self._has_true_areas):
            stretch = self._stated_area / self.middle_size**2
            words += f" (which shows areas {stretch:.2f} times as large as they are; true ones are used)"
        return words

    @property
    def known_areas(self) -> np.ndarray | None:
        """`cell_areas`, for results, which do without them where the map does not say."""
        return self._ground_areas() if self._is_measurable else None

    @property
    def square_size(self) -> float | None:
        """`cell_size`, for results: only where the cells are close to equal squares."""
        if not self._is_measurable:
            return None
        lengths = np.sqrt(np.abs(np.linalg.eigvalsh(self._spread_metrics)))
        return self.middle_size if lengths.max() <= UNEVEN * lengths.min() else None

    @property
    def _is_measurable(self) -> bool:
        if self.transform is None or not self.crs:
            return False
        if self.in_degrees:
            return self.could_be_degrees()
        return bool(len(self._probed))

    @property
    def _spread_metrics(self) -> np.ndarray:
        return self._cell_metrics(*(_probes(size, FEW_PROBES) for size in self.shape))

    def _ground_areas(self) -> np.ndarray:
        if self._has_true_areas:
            return np.full((1, 1), self._stated_area)
        if self.in_degrees and not self.affine[1, 0]:
            return _areas(self._cell_metrics(np.arange(self.shape[0]) + 0.5, [0.5]))
        rows, columns = (_probes(size, MANY_PROBES) for size in self.shape)
        areas = _areas(self._cell_metrics(rows, columns))
        areas = between(areas, rows, np.arange(self.shape[0]) + 0.5, 0)
        if np.allclose(areas, areas[:, :1], rtol=1e-6, atol=0):
            return areas[:, :1]
        return between(areas, columns, np.arange(self.shape[1]) + 0.5, 1)

    @property
    def _stated_area(self) -> float:
        a, b, _, d, e, _ = self.affine[:2].ravel() * projections.unit(self.crs)
        return float(abs(a * e - b * d))

    @property
    def middle_size(self) -> float:
        """The side in metres of a square as large as the middle cell."""
        if self._has_true_areas:
            return self._stated_area**0.5
        middle = np.array([(self.shape[0] - 1) // 2, self.shape[0] // 2]) + 0.5
        metrics = self._cell_metrics(middle, [self.shape[1] / 2])[:, 0]
        widths, heights = np.sqrt(metrics[:, 0, 0]), _areas(metrics) / np.sqrt(metrics[:, 0, 0])
        return float(np.sqrt(widths.mean() * heights.mean()))

    def cell_size(self, name: str = "the map") -> float:
        """`middle_size`, if a square of it can stand for every cell."""
        self.check_measurable(name)
        size = self.middle_size
        self._check_even(size, size, name)
        return size

    def cell_spacing(self, name: str = "the map") -> tuple[float, float]:
        """The metres between columns and between rows in the middle, if they can stand for every cell."""
        self.check_measurable(name)
        metric = self._cell_metrics([self.shape[0] / 2], [self.shape[1] / 2])[0, 0]
        across, down = map(float, _areas(metric) / np.sqrt([metric[1, 1], metric[0, 0]]))
        self._check_even(across, down, name)
        return across, down

    def _check_even(self, across: float, down: float, name: str) -> None:
        metrics = self._spread_metrics
        lengths = np.sqrt(np.abs(np.linalg.eigvalsh(metrics)))
        scales = np.sqrt(np.abs(np.linalg.eigvalsh(metrics / np.outer([across, down], [across, down]))))
        uneven = (
            f"{name} has cells that measure from {lengths.min():,.4g} m to {lengths.max():,.4g} m on the "
            "ground, by place and direction"
        )
        if scales.max() > UNEVEN * scales.min():
            raise InputError(
                f"{uneven}, so no one cell size can serve; {SQUARE_CELLS}, or give distances in cells"
            )
        if max(across, down) > UNEVEN * min(across, down):
            log.warning(
                "%s. Jumps allow for that, but quadrats and distances do not; %s", uneven, SQUARE_CELLS
            )

    def attach(self, dataset: xr.Dataset) -> xr.Dataset:
        """The dataset with this grid as CF georeferencing of its dimensions `y` and `x`.

        The coordinates are cell centres, or row and column numbers where there is no georeferencing.
        """
        rows, columns = (np.arange(size) for size in self.shape)
        if self.transform is None:
            return dataset.assign_coords(
                y=("y", rows, {"long_name": "row"}), x=("x", columns, {"long_name": "column"})
            )
        a, b, c, d, e, f = map(float, self.transform)
        mapping = {"long_name": "georeferencing", "GeoTransform": " ".join(map(repr, (c, a, b, f, d, e)))}
        mapping |= cf.grid_mapping(self.crs) if self.crs else {}
        mapping |= {"chosen": "true"} if self.chosen else {}
        mapping |= {"source_crs": self.source_crs} if self.source_crs else {}
        dataset = dataset.assign_coords(spatial_ref=((), np.int32(0), mapping))
        if b == d == 0:  # a rotated grid has no coordinates along its axes
            dataset = dataset.assign_coords(
                y=("y", f + e * (rows + 0.5), cf.axis_attributes("Y", self.crs)),
                x=("x", c + a * (columns + 0.5), cf.axis_attributes("X", self.crs)),
            )
        maps = {name: array for name, array in dataset.data_vars.items() if {"y", "x"} <= set(array.dims)}
        return dataset.assign(
            {name: array.assign_attrs(grid_mapping="spatial_ref") for name, array in maps.items()}
        )

    @classmethod
    def of(cls, data: xr.Dataset | xr.DataArray, y: Any = "y", x: Any = "x") -> Self:
        """The grid of the dimensions `y` and `x`, from `attach` or from any CF file."""
        ours = data["spatial_ref"].attrs if "spatial_ref" in data.coords else {}
        return cls(
            (data.sizes[y], data.sizes[x]),
            *cf.georeferencing(data, y, x),
            "chosen" in ours,
            ours.get("source_crs"),
        )


def between(values: np.ndarray, known: np.ndarray, wanted: np.ndarray, axis: int) -> np.ndarray:
    """A table that is given at the `known` places along an axis, interpolated to the `wanted` ones."""
    places = np.interp(wanted, known, np.arange(len(known)))
    lower, upper = (np.take(values, ends(places).astype(int), axis) for ends in (np.floor, np.ceil))
    upper -= lower
    upper *= np.expand_dims(places % 1, 1 - axis)
    return np.add(upper, lower, out=upper)


def _probes(size: int, most: int) -> np.ndarray:
    return np.linspace(0.5, size - 0.5, min(size, most))


def _areas(metrics: np.ndarray) -> np.ndarray:
    return np.sqrt(np.abs(metrics[..., 0, 0] * metrics[..., 1, 1] - metrics[..., 0, 1] ** 2))


def _apply(matrix: np.ndarray, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
    (a, b, c), (d, e, f), _ = matrix
    first, second = np.asarray(first), np.asarray(second)
    return a * first + b * second + c, d * first + e * second + f
