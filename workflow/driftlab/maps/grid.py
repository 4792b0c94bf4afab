"""Where a map's cells lie on the ground. Nothing here needs GDAL."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from driftlab.runtime.errors import InputError, log

Transform = tuple[float, float, float, float, float, float]

EQUATORIAL_RADIUS = 6378137.0  # metres, WGS 84
ECCENTRICITY_SQUARED = 6.69437999014e-3
WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],'
    'AUTHORITY["EPSG","6326"]],PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],'
    'UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],'
    'AUTHORITY["EPSG","4326"]]'
)
SAME_PLACE = 0.05  # cells; files often round their corner and cell size
UNEVEN, TOO_UNEVEN = 1.1, 2.0  # the longest side of any cell over the shortest
_METRES = {"m": 1, "metre": 1, "metres": 1, "meter": 1, "meters": 1, "km": 1000}
_AXIS_NAMES = {"X": ("x", "lon", "long", "longitude", "easting"), "Y": ("y", "lat", "latitude", "northing")}


@dataclass(frozen=True)
class Grid:
    """With `transform` (a, b, c, d, e, f), a cell's first corner is at x = a column + b row + c and
    y = d column + e row + f, in the units of `crs`. That is rasterio's order."""

    shape: tuple[int, int]  # rows, columns
    transform: Transform | None = None
    crs: str | None = None  # WKT

    def __str__(self) -> str:
        size = f"{self.shape[0]:,} rows x {self.shape[1]:,} columns"
        if self.transform is None:
            return f"{size}, not georeferenced"
        a, _, c, _, e, f = self.transform
        system = re.search(r'"([^"]*)"', self.crs or "")
        return f"{size} of {a:.7g} x {e:.7g} from ({c:.9g}, {f:.9g}) in {system[1] if system else 'no CRS'}"

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def in_degrees(self) -> bool:
        return bool(re.match(r'(COMP\w+\["[^"]*",\s*)?GEO[GD]', self.crs or ""))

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

    def window(self, column: int, row: int, shape: tuple[int, int]) -> "Grid":
        """The grid of `shape` whose first cell is this one's (column, row)."""
        if self.transform is None:
            return Grid(shape)
        a, b, _, d, e, _ = self.transform
        x, y = self.to_map(column, row)
        return Grid(shape, (a, b, float(x), d, e, float(y)), self.crs)

    def check_position(self, name: str) -> None:
        if self.in_degrees and not self._could_be_degrees():
            raise InputError(
                f"{name} is tagged as being in degrees, but its position ({self}) cannot be longitude and "
                "latitude; give the file its true CRS, as with `gdal_edit -a_srs`"
            )

    def cell_sides(self, name: str = "the map") -> tuple[np.ndarray, np.ndarray]:
        """The width and the height in metres of the cells of each row."""
        if self.transform is None:
            raise InputError(
                f"{name} is not georeferenced, so its cells have no size in metres; use a georeferenced map, "
                "or give distances in cells and individuals by `density`"
            )
        self.check_position(name)
        a, b, _, d, e, _ = self.transform
        _, y = self.to_map(self.shape[1] / 2, np.arange(self.shape[0]) + 0.5)
        if self.in_degrees:
            latitude = np.radians(y)
            flattening = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
            degree = np.radians(EQUATORIAL_RADIUS) / np.sqrt(flattening)
            east, north = degree * np.cos(latitude), degree * (1 - ECCENTRICITY_SQUARED) / flattening
        else:
            east = north = self._metres_per_unit(name, y)
        return np.hypot(a * east, d * north), np.hypot(b * east, e * north)

    def cell_size(self, name: str = "the map") -> float:
        """The side in metres of a square as large as the middle cell, if that can stand for every cell."""
        widths, heights = self.cell_sides(name)
        middle = [(len(widths) - 1) // 2, len(widths) // 2]
        size = float(np.sqrt(widths[middle].mean() * heights[middle].mean()))
        shortest, longest = min(widths.min(), heights.min()), max(widths.max(), heights.max())
        uneven = f"{name} has cells with sides from {shortest:,.4g} m to {longest:,.4g} m"
        remedy = "project the map to square cells in metres, as with `gdalwarp -t_srs`"
        if longest > TOO_UNEVEN * shortest:
            raise InputError(f"{uneven}, so no one cell size can serve; {remedy}, or give distances in cells")
        if longest > UNEVEN * shortest:
            log.warning("%s, and all count as %.4g m; for true distances, %s", uneven, size, remedy)
        return size

    def _could_be_degrees(self) -> bool:
        x, y = self.to_map([0.5, self.shape[1] - 0.5], [0.5, self.shape[0] - 0.5])
        return bool(np.abs(x).max() <= 361 and np.abs(y).max() <= 90.001)

    def _metres_per_unit(self, name: str, y: np.ndarray) -> np.ndarray:
        # In either version of WKT, a projected system's own unit is the last length that it names.
        units = re.findall(
            r'(?<!ANGLE)(?<!SCALE)UNIT\["[^"]*",\s*([\d.eE+-]+)', (self.crs or "").split("VERT")[0]
        )
        if not units and self._could_be_degrees():
            raise InputError(
                f"{name} has no CRS, and its coordinates ({self}) could be degrees or metres; give it one, "
                "as with a .prj file or `gdal_edit -a_srs`"
            )
        if not units:
            log.warning("%s has no CRS; its coordinates are taken to be metres", name)
        metres = np.full(len(y), float(units[-1]) if units else 1.0)
        if re.search(r"Pseudo.Mercator|Mercator_Auxiliary|\"Mercator_1SP", self.crs or ""):
            stretch = np.cosh(y * metres / EQUATORIAL_RADIUS)
            if stretch.max() > 1.01:
                log.warning(
                    "%s is in Mercator, which stretches it %.2f times; sizes on the ground are used",
                    name,
                    stretch.mean(),
                )
                return metres / stretch
        return metres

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
        mapping = {"GeoTransform": " ".join(map(repr, (c, a, b, f, d, e)))}
        mapping |= {"crs_wkt": self.crs, "spatial_ref": self.crs} if self.crs else {}
        dataset = dataset.assign_coords(spatial_ref=((), np.int32(0), mapping))
        if b == d == 0:  # a rotated grid has no coordinates along its axes
            dataset = dataset.assign_coords(
                y=("y", f + e * (rows + 0.5), self._axis_attributes("Y", "latitude", "degrees_north")),
                x=("x", c + a * (columns + 0.5), self._axis_attributes("X", "longitude", "degrees_east")),
            )
        maps = {name: array for name, array in dataset.data_vars.items() if {"y", "x"} <= set(array.dims)}
        return dataset.assign(
            {name: array.assign_attrs(grid_mapping="spatial_ref") for name, array in maps.items()}
        )

    def _axis_attributes(self, axis: str, angle: str, units: str) -> dict[str, str]:
        if self.in_degrees:
            return {"axis": axis, "standard_name": angle, "units": units}
        return {"axis": axis, "standard_name": f"projection_{axis.lower()}_coordinate"}

    @classmethod
    def of(cls, data: xr.Dataset | xr.DataArray, y: Any = "y", x: Any = "x") -> Self:
        """The grid of the dimensions `y` and `x`, from `attach` or from any CF file."""
        shape = (data.sizes[y], data.sizes[x])
        variables = data.variables if isinstance(data, xr.Dataset) else data.coords
        marks = {"GeoTransform", "crs_wkt", "spatial_ref"}
        mapping = next((each.attrs for each in variables.values() if marks & set(each.attrs)), {})
        crs = mapping.get("crs_wkt") or mapping.get("spatial_ref")
        stated = None
        if "GeoTransform" in mapping:
            c, a, b, f, d, e = map(float, mapping["GeoTransform"].split())
            stated = (a, b, c, d, e, f)
        if not all(name in data.coords and data[name].dtype.kind in "iuf" for name in (y, x)):
            return cls(shape, stated, crs if stated else None)
        crs = crs or _implied_crs(data[x])
        xs, ys = data[x].to_numpy().astype(float), data[y].to_numpy().astype(float)
        # Slicing or flipping a dataset leaves its stated transform behind, so the coordinates decide.
        across = _axis(xs, stated and (stated[0], stated[2]))
        down = _axis(ys, stated and (stated[4], stated[5]))
        numbered = not (crs or stated) and all((each == np.arange(len(each))).all() for each in (xs, ys))
        if numbered or not across or not down:
            return cls(shape)
        return cls(shape, (across[0], 0.0, across[1], 0.0, down[0], down[1]), crs)


def axis_of(data: xr.DataArray, dimension: Any) -> str | None:
    """ "X" or "Y", if the dimension's name or attributes say which it is."""
    attributes = data[dimension].attrs if dimension in data.coords else {}
    names = {str(dimension).lower(), attributes.get("standard_name"), str(attributes.get("axis")).lower()}
    return next((axis for axis, known in _AXIS_NAMES.items() if names & set(known)), None)


def _apply(matrix: np.ndarray, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
    (a, b, c), (d, e, f), _ = matrix
    first, second = np.asarray(first), np.asarray(second)
    return a * first + b * second + c, d * first + e * second + f


def _implied_crs(x: xr.DataArray) -> str | None:
    units = str(x.attrs.get("units", "")).lower()
    if units in _METRES:
        return f'LOCAL_CS["an unnamed CRS",UNIT["{units}",{_METRES[units]}]]'
    return WGS84 if units.startswith("degree") or str(x.name).lower().startswith("lon") else None


def _axis(centres: np.ndarray, stated: tuple[float, float] | None) -> tuple[float, float] | None:
    """The step and first edge of evenly spaced cell centres: the stated ones if they fit."""
    candidates = [stated] if stated else []
    if len(centres) > 1 or (stated and len(centres)):
        step = float(np.diff(centres).mean()) if len(centres) > 1 else candidates[0][0]
        candidates.append((step, float(centres[0]) - step / 2))
    for step, edge in candidates:
        if np.abs(edge + step * (np.arange(len(centres)) + 0.5) - centres).max() < SAME_PLACE * abs(step):
            return step, edge
    return None
