"""Polygons from a user's file, and how much of each cell they cover."""

import contextlib
import difflib
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.maps import projections
from driftlab.maps.grid import Grid
from driftlab.maps.parts import POLYGONS, beside
from driftlab.runtime.errors import InputError, log
from driftlab.study.maps import MapFile, Polygons, tiles_of

VALUES_SHOWN = 30
STRAIGHT_METRES = 1000  # longer edges are cut up before they are projected, since they bend
POLYGON, MULTIPOLYGON, COLLECTION = 3, 6, 7  # shapely's numbers


@dataclass(frozen=True)
class Shapes:
    geometries: np.ndarray  # shapely's polygons
    values: np.ndarray  # one for each
    crs: str | None
    name: str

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

        values = np.unique(self.values)
        unions = np.array([shapely.union_all(self.geometries[self.values == value]) for value in values])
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
            f"{shapes.name} has no CRS, so it cannot be placed on the map. It has {shapes}; give it a CRS, "
            f"as with a .prj file"
        )
    if projections.in_degrees(shapes.crs) and not projections.on_earth(crs):
        raise InputError(
            f"{shapes.name} is in degrees, and the map has no CRS, so they cannot be matched; give the map "
            "one, as with a .prj file or `gdal_edit -a_srs`"
        )


def are_polygons(paths: list[Path], name: str) -> bool:
    """Whether these files hold vector data. A GeoPackage may hold a raster."""
    import sqlite3

    def vector(path: Path) -> bool:
        if path.suffix.lower() != ".gpkg":
            return path.suffix.lower() in POLYGONS
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database,
        ):
            kinds = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
            return "features" in kinds or not kinds & {"tiles", "2d-gridded-coverage"}
        return True

    if len(kinds := set(map(vector, paths))) > 1:
        held = ", ".join(path.name for path in paths)
        raise InputError(f"{name} mixes polygons and rasters ({held:.300}); name files of one kind")
    return kinds == {True}


def read(source: MapFile | Polygons, paths: list[Path], name: str, as_labels: bool = False) -> Shapes:
    """The chosen polygons, repaired, with their `attribute` or 1. `as_labels` names those that lack it."""
    import shapely

    attribute = getattr(source, "attribute", None)
    tables = [_table(path, layer, name) for path, layer in _layers(source, paths, name)]
    crs = tables[0][0]
    chosen = [np.ones(len(geometries), bool) for _, geometries, _ in tables]
    for column, wanted in (source.where or {}).items():
        held = [_column(columns, column, name) for _, _, columns in tables]
        _check_wanted(np.concatenate(held), np.concatenate(chosen), column, wanted, name)
        chosen = [kept & _among(each, wanted) for kept, each in zip(chosen, held, strict=True)]
    held = [_column(each, attribute, name) if attribute else np.ones(len(rows)) for _, rows, each in tables]
    if as_labels and not _given(np.concatenate(held))[np.concatenate(chosen)].all():
        held = np.split(_named(np.concatenate(held)), np.cumsum([len(each) for each in held[:-1]], dtype=int))
    parts, kinds = [], set()
    for (own_crs, geometries, _), values, kept in zip(tables, held, chosen, strict=True):
        kept = kept & _given(values)
        with np.errstate(invalid="ignore"):
            shapes = shapely.force_2d(shapely.from_wkb(geometries[kept], on_invalid="fix"))
        if not np.isfinite(shapely.get_coordinates(shapes)).all():
            raise InputError(f"{name} has coordinates that are not numbers; correct them")
        if lost := np.count_nonzero(shapely.is_missing(shapes)):
            log.warning("%s: %d features have no readable geometry, and are left out", name, lost)
        kinds |= {shape.geom_type for shape in shapes if shape is not None}
        part = _repaired(Shapes(shapes, values[kept], own_crs, name))
        if len(part.values):
            _check_position(part)
            check_crs(part, crs)
            parts.append(part.projected(crs))
    if not parts:
        found = f"only {' and '.join(sorted(kinds))} features, with no area" if kinds else "no features"
        raise InputError(f"{name} holds {found}; it should hold polygons")
    if others := kinds - {"Polygon", "MultiPolygon", "GeometryCollection"}:
        log.warning("%s: its %s features have no area, and are left out", name, " and ".join(sorted(others)))
    geometries, values = (
        np.concatenate([getattr(part, key) for part in parts]) for key in ("geometries", "values")
    )
    return Shapes(geometries, values, crs, name)


def _repaired(shapes: Shapes) -> Shapes:
    import shapely

    shapes = shapes.with_geometries(shapes.geometries, shapes.values)
    if not (broken := ~shapely.is_valid(shapes.geometries)).any():
        return shapes
    log.info("%s: %d invalid polygons were repaired", shapes.name, np.count_nonzero(broken))
    shapes.geometries[broken] = shapely.make_valid(shapes.geometries[broken], method="structure")
    return shapes.with_geometries(shapes.geometries, shapes.values)


def _check_position(shapes: Shapes) -> None:
    if projections.in_degrees(shapes.crs) and (np.abs(shapes.bounds) > (361, 90.001, 361, 90.001)).any():
        raise InputError(
            f"{shapes.name} is tagged as being in degrees, but has {shapes}, which cannot be longitude and "
            "latitude; save it with its true CRS"
        )


@contextlib.contextmanager
def _reading(path: Path, name: str) -> Iterator[Any]:
    import pyogrio.raw

    if path.suffix.lower() == ".shp":
        found = [Path(other).suffix.lower() for other in beside(str(path))]
        if ".shx" not in found:
            raise InputError(
                f"{name} lacks {path.stem}.shx, which is part of a shapefile; copy all its files. Beside it "
                f"are: {', '.join(found) or 'none'}"
            )
        with path.open("rb") as file:  # GDAL takes the shapes beyond a file's end for empty ones
            if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                raise InputError(f"{name} is shorter than its header states; copy or download it again")
    try:
        with warnings.catch_warnings(action="ignore"):  # of rings that are repaired, and of heights
            yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeDecodeError) as error:
        reason = str(error).split(";")[0]
        raise InputError(f"{name} cannot be read as polygons ({reason}); check that it is whole") from None


def _layers(source: MapFile | Polygons, paths: list[Path], name: str) -> list[tuple[Path, str]]:
    """The layers to read: those of the chosen name, or else the only one with areas in each file."""
    layers = []
    for path in paths:
        with _reading(path, name) as pyogrio:
            layers += [(path, str(key), str(kind)) for key, kind in pyogrio.list_layers(path) if kind]
    names = ", ".join(dict.fromkeys(key for _, key, _ in layers)) or "none"
    if source.layer is not None:
        if chosen := [(path, key) for path, key, _ in layers if key == source.layer]:
            return chosen
        raise InputError(f"{name} has no layer {source.layer!r}; its layers are: {names:.600}")
    areas = [layer for layer in layers if "Point" not in layer[2] and "Line" not in layer[2]] or layers
    if not 0 < len(areas) <= len(tiles_of(source.file)):
        raise InputError(
            f"{name} has {len(layers)} layers; choose with `{{file: ..., layer: NAME}}` among: {names:.600}"
        )
    return [(path, key) for path, key, _ in areas]


def _table(path: Path, layer: str, name: str) -> tuple[str | None, np.ndarray, dict[str, np.ndarray]]:
    with _reading(path, name) as pyogrio:
        meta, _, geometries, columns = pyogrio.raw.read(path, layer=layer, datetime_as_string=True)
    crs = meta["crs"] and projections.as_wkt(meta["crs"])
    return crs, geometries, dict(zip(meta["fields"], columns, strict=True))


def _column(columns: dict[str, np.ndarray], column: str, name: str) -> np.ndarray:
    for key in (column, *(key for key in columns if key.casefold() == column.casefold())):
        if key in columns:
            return columns[key]
    held = ", ".join(columns) or "none (a shapefile keeps them in its .dbf)"
    raise InputError(f"{name} has no column `{column}`; its columns are: {held}")


def _given(values: np.ndarray) -> np.ndarray:
    return np.array([value is not None and value == value and text_of(value) != "" for value in values], bool)


def _named(values: np.ndarray) -> np.ndarray:
    """As text. A feature with no value is called by its row in the file, counting from 1."""
    rows = enumerate(zip(values, _given(values), strict=True), 1)
    return np.array([text_of(value) if given else f"unnamed {row}" for row, (value, given) in rows], object)


def text_of(value: Any) -> str:
    """A value as one would write it, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value)).strip()
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def _among(values: np.ndarray, wanted: list[Any]) -> np.ndarray:
    texts = set(map(text_of, wanted))
    return np.array([text_of(value) in texts for value in values], bool) & _given(values)


def _check_wanted(values: np.ndarray, chosen: np.ndarray, column: str, wanted: list[Any], name: str) -> None:
    if not _among(values[chosen], wanted).any():
        held = sorted(set(map(text_of, values[chosen & _given(values)])))
        close = difflib.get_close_matches(text_of(wanted[0]), held, n=1)
        raise InputError(
            f"{name} has no feature whose `{column}` is {' or '.join(map(repr, wanted))}"
            + " among those that the other columns choose" * (not chosen.all())
            + (f"; did you mean {close[0]!r}? It has: " if close else "; it has: ")
            + ("; ".join(held[:VALUES_SHOWN]) or "no values")
            + "; ..." * (len(held) > VALUES_SHOWN)
        )
    if absent := [value for value in wanted if not _among(values, [value]).any()]:
        log.warning("%s has no feature whose `%s` is %s", name, column, " or ".join(map(repr, absent)))
