"""Polygons, and how much of each cell they cover."""

from dataclasses import dataclass, replace

import numpy as np

from driftlab.maps import projections
from driftlab.maps.grid import Grid
from driftlab.runtime.errors import InputError

STRAIGHT_METRES = 1000  # longer edges are cut up before they are projected, since they bend
POLYGON, MULTIPOLYGON, COLLECTION = 3, 6, 7  # shapely's numbers


@dataclass(frozen=True)
class Shapes:
    geometries: np.ndarray  # shapely's polygons
    values: np.ndarray  # one for each
    crs: str | None
    name: str
    contents: str = ""  # what was read and left out, in words

    def __str__(self) -> str:
        west, south, east, north = self.bounds
        system = projections.horizontal(self.crs).name if self.crs else "no CRS"
        return f"x from {west:.7g} to {east:.7g} and y from {south:.7g} to {north:.7g} in {system}"

    @property
    def bounds(self) -> np.ndarray:
        import shapely

        return shapely.total_bounds(self.geometries)

    def merged(self) -> "Shapes":
        """With no overlaps among the polygons of one value."""
        import shapely

        order = np.argsort(self.values, kind="stable")
        values, starts = np.unique(self.values[order], return_index=True)
        groups = np.split(self.geometries[order], starts[1:]) if len(values) else []
        unions = np.array([each[0] if len(each) == 1 else shapely.union_all(each) for each in groups])
        return self.with_geometries(unions, values)

    def with_geometries(self, geometries: np.ndarray, values: np.ndarray) -> "Shapes":
        """With the polygons among these, each on its own."""
        import shapely

        while np.isin(shapely.get_type_id(geometries), (MULTIPOLYGON, COLLECTION)).any():
            geometries, whole = shapely.get_parts(geometries, return_index=True)
            values = values[whole]
        kept = (shapely.get_type_id(geometries) == POLYGON) & ~shapely.is_empty(geometries)
        return replace(self, geometries=geometries[kept], values=values[kept])

    def near(self, grid: Grid) -> "Shapes":
        """What lies on the grid or close to it. The rest may be beyond the reach of the grid's CRS."""
        import shapely

        x, y = grid.window(-1, -1, (grid.shape[0] + 2, grid.shape[1] + 2)).lattice(33, self.crs)
        if np.isnan(x).any():
            return self
        turns = (0, -360, 360) if projections.in_degrees(self.crs) else (0,)
        if len(turns) > 1:
            x = projections.near_longitude(x, x[16, 16])
        margin = max(np.ptp(x), np.ptp(y)) / 16
        boxes = [
            shapely.box(x.min() - margin + turn, y.min() - margin, x.max() + margin + turn, y.max() + margin)
            for turn in turns
        ]
        frame = shapely.union_all(boxes)
        return self.with_geometries(shapely.intersection(self.geometries, frame), self.values)

    def projected(self, crs: str | None) -> "Shapes":
        import shapely

        if crs == self.crs or not len(self.geometries):
            return replace(self, crs=crs)

        def moved(points: np.ndarray) -> np.ndarray:
            x, y = projections.project(points[:, 0], points[:, 1], self.crs, crs)
            if np.isnan(x).any():
                raise InputError(f"{self.name} reaches beyond the range of the map's CRS. It has {self}")
            if projections.in_degrees(crs):  # no edge may jump from 180 to -180
                x = projections.near_longitude(x, points[:, 0] if projections.in_degrees(self.crs) else x[0])
            return np.column_stack([x, y])

        pieces = shapely.segmentize(self.geometries, STRAIGHT_METRES / projections.rough_metres(self.crs))
        return replace(self, geometries=shapely.transform(pieces, moved), crs=crs)

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of x0, y0, x1 and y1, with outer rings one way round and holes the other; and their values."""
        import shapely

        rings, polygon = shapely.get_rings(shapely.orient_polygons(self.geometries), return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        joined = ring[:-1] == ring[1:]
        return np.hstack([points[:-1], points[1:]])[joined], self.values[polygon[ring[1:][joined]]]


class Outlines:
    """Shapes as a map, for a grid and for any window of another that lies within it."""

    def __init__(self, shapes: Shapes, grid: Grid) -> None:
        check_placeable(shapes, grid)
        self.shapes = shapes.near(grid).merged()
        self._edges: dict[str | None, tuple[np.ndarray, np.ndarray]] = {}

    def shares(self, grid: Grid) -> np.ndarray:
        """The polygons' values, each times the share of the cell that it covers."""
        from driftkernels.overlap import covered

        if grid.crs not in self._edges:
            self._edges[grid.crs] = self.shapes.projected(grid.crs).edges()
        edges, values = self._edges[grid.crs]
        turns = _turns(grid)
        ends = [
            np.column_stack([*grid.to_cells(x0 + turn, y0), *grid.to_cells(x1 + turn, y1)])
            for x0, y0, x1, y1 in [edges.T]
            for turn in turns
        ]
        shares = covered(np.vstack(ends), np.tile(values.astype(float), len(turns)), *grid.shape)
        return np.minimum(shares, values.max(initial=0), out=shares)

    def labels(self, grid: Grid) -> np.ndarray:
        """The value at each cell's centre. Where polygons overlap, it is the highest."""
        import shapely
        from rasterio import Affine, features

        shapes = self.shapes.projected(grid.crs)
        labels = np.zeros(grid.shape, np.int64)
        for turn in _turns(grid) if len(shapes.values) else ():
            moved = shapely.transform(shapes.geometries, lambda points, turn=turn: points + (turn, 0))
            places = zip(moved, range(1, len(moved) + 1), strict=True)
            found = features.rasterize(
                places, grid.shape, transform=Affine(*grid.affine[:2].flat), dtype="int32"
            )
            labels = np.where(found, shapes.values[found - 1], labels)
        return labels


def _turns(grid: Grid) -> tuple[int, ...]:
    return (0, -360, 360) if grid.in_degrees else (0,)


def check_placeable(shapes: Shapes, grid: Grid) -> None:
    if grid.transform is None:
        raise InputError(f"{shapes.name} holds polygons, which have no place on a map with no georeferencing")
    check_crs(shapes, grid.crs)


def check_crs(shapes: Shapes, crs: str | None) -> None:
    if projections.on_earth(crs) and not projections.on_earth(shapes.crs):
        raise InputError(
            f"{shapes.name} has no CRS, so it cannot be placed on the map. It has {shapes}; write "
            "`{file: ..., crs: EPSG:CODE}`, or put its .prj file beside it"
        )
    if projections.in_degrees(shapes.crs) and not projections.on_earth(crs):
        raise InputError(
            f"{shapes.name} is in degrees, and the map has no CRS, so they cannot be matched; give the map "
            "one, with `{file: ..., crs: EPSG:CODE}`"
        )
