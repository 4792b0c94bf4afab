"""The features that a study chooses from a file, as polygons."""

import difflib
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.maps import projections
from driftlab.maps.polygons import COLLECTION, Shapes, check_crs
from driftlab.maps.vector_files import Table, read_tables
from driftlab.runtime.errors import InputError, log
from driftlab.study.maps import MapFile, Polygons
from driftlab.study.names import counted

VALUES_SHOWN = 30
REPORTED_AREA = "REP_AREA"  # in square kilometres, in the World Database on Protected Areas
POINTS, LINES = (0, 4), (1, 2, 5)  # shapely's numbers
CORNERS = 64  # of the polygon that stands for a circle
NO_AREA = "write `{file: ..., point_hectares: 0}` to leave them out"
# The World Database on Protected Areas has these, and one country's file seldom has them all.
STANDARD_VALUES = {
    "STATUS": ("Proposed", "Inscribed", "Adopted", "Designated", "Established"),
    "IUCN_CAT": ("Ia", "Ib", "II", "III", "IV", "V", "VI", "Not Applicable", "Not Assigned", "Not Reported"),
}


def read(
    source: MapFile | Polygons, paths: list[Path], name: str, as_labels: bool = False, by_row: bool = False
) -> Shapes:
    """The chosen features, repaired, with their `attribute` or 1. A point becomes a circle of its area.

    `as_labels` gives a name to each feature that lacks the attribute. `by_row` gives each its row among all
    the layers', from 1.
    """
    counts = Counter[str]()
    tables = [table for table in read_tables(source, paths, name) if _serves(table, source, name, counts)]
    chosen = _chosen(tables, source, name)
    values: np.ndarray = np.ones(len(chosen))
    if attribute := getattr(source, "attribute", None):
        values = _column(tables, attribute, name)
    if as_labels and not _given(values[chosen]).all():
        values = _named(values)
    if (blank := chosen & ~_given(values)).any():
        row = blank.argmax() + 1
        raise InputError(
            f"{name}: {blank.sum():,} features have no `{attribute}`, the first in row {row}; fill them in, "
            "or choose the others with `where`"
        )
    if by_row:
        values = np.arange(1, len(chosen) + 1)
    counts["that `where` does not choose"] = int(np.count_nonzero(~chosen))
    parts, first, crs = [], 0, tables[0].crs
    for table in tables:
        rows = slice(first, first + len(table.geometries))
        first = rows.stop
        part = _shapes(table, chosen[rows], values[rows], source.point_hectares, name, counts)
        if len(part.values):
            _check_position(part)
            check_crs(part, crs)
            parts.append(part.projected(crs))
    if not parts:
        raise InputError(f"{name} holds no polygons ({_contents(tables, counts)}); it should hold some")
    geometries = np.concatenate([part.geometries for part in parts])
    return Shapes(
        geometries, np.concatenate([part.values for part in parts]), crs, name, _contents(tables, counts)
    )


def _contents(tables: list[Table], counts: Counter[str]) -> str:
    layers = ", ".join(dict.fromkeys(table.layer for table in tables))
    system = projections.horizontal(tables[0].crs).name if tables[0].crs else "no CRS"
    words = counted(counts["polygons"], "polygon")
    if counts["circles"]:
        words += f" and {counted(counts['circles'], 'point')} (as circles of their area)"
    words += f" of the layer {layers:.200} in {system}"
    left_out = [
        f"{count:,} {why}" for why, count in counts.items() if count and why not in ("polygons", "circles")
    ]
    return f"{words}; left out: {', '.join(left_out)}" if left_out else words


def _serves(table: Table, source: MapFile | Polygons, name: str, counts: Counter[str]) -> bool:
    """Whether to read a layer. Points beside the polygons may be reserves too, or anything else."""
    if not table.extra_points or table.column(REPORTED_AREA) is not None or source.point_hectares:
        return bool(len(table.geometries)) or not table.extra_points
    if source.point_hectares is None and len(table.geometries):
        raise InputError(
            f"{name} has a layer of points, {table.layer}, with no `{REPORTED_AREA}`; {NO_AREA}, or give the "
            "hectares of each there, or choose a `layer`"
        )
    counts[f"points of {table.layer}"] += len(table.geometries)
    return False


def _chosen(tables: list[Table], source: MapFile | Polygons, name: str) -> np.ndarray:
    chosen = np.ones(sum(len(table.geometries) for table in tables), bool)
    for column, wanted in (source.where or {}).items():
        held = _column(tables, column, name)
        _check_wanted(held, chosen, column, wanted, name)
        chosen &= _among(held, wanted)
    return chosen


def _shapes(
    table: Table,
    chosen: np.ndarray,
    values: np.ndarray,
    hectares: float | None,
    name: str,
    counts: Counter[str],
) -> Shapes:
    """The chosen rows of one layer. `hectares` is the area of points that report none."""
    import shapely

    stored, values = table.geometries[chosen], values[chosen]
    with np.errstate(invalid="ignore"):
        shapes = shapely.force_2d(shapely.from_wkb(stored, on_invalid="fix"))
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(f"{name} has coordinates that are not numbers; correct them")
    empty = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    kinds = np.where(empty, -1, shapely.get_type_id(shapes))
    points = np.isin(kinds, POINTS)
    lines = np.isin(kinds, LINES) | ((kinds == COLLECTION) & (shapely.get_dimensions(shapes) < 2))
    areas = _repaired(Shapes(shapes, values, table.crs, name))
    reported = table.column(REPORTED_AREA)
    if hectares is None:
        if empty.any():
            row = np.flatnonzero(chosen)[empty.argmax()] + 1
            raise InputError(
                f"{name} has {counted(int(empty.sum()), 'feature')} with no geometry that can be read, the "
                f"first in row {row} of the layer {table.layer}; correct them, or {NO_AREA}"
            )
        _check_all_have_areas(shapes[lines | (points & (reported is None))], areas)
    sizes = np.full(len(shapes), hectares or 0.0)
    if reported is not None and points.any():
        own = _hectares(reported[chosen], name)
        sizes = np.where(own > 0, own, sizes)
    sized = points & (sizes > 0)
    counts["polygons"] += int(np.count_nonzero(~(empty | points | lines)))
    counts["circles"] += int(np.count_nonzero(sized))
    counts["points and lines with no area"] += int(np.count_nonzero((points | lines) & ~sized))
    counts["features with no geometry"] += int(np.count_nonzero(empty))
    if not sized.any():
        return areas
    centres = Shapes(shapes[sized], values[sized], table.crs, name)
    circles = _circles(centres, sizes[sized])
    return areas.with_geometries(
        np.append(areas.geometries, circles), np.append(areas.values, centres.values)
    )


def _check_all_have_areas(others: np.ndarray, areas: Shapes) -> None:
    """Refuse points and lines, unless they only mark or outline the polygons."""
    import shapely

    if not len(others):
        return
    touching = shapely.STRtree(areas.geometries).query(others, "covered_by")[0]
    if len(apart := np.delete(others, touching)):
        kinds = " and ".join(sorted({shape.geom_type for shape in apart}))
        if not len(areas.values) and "Point" not in kinds:
            raise InputError(
                f"{areas.name} holds only {kinds} features, with no area; it should hold polygons"
            )
        raise InputError(
            f"{areas.name} has {len(apart):,} {kinds} features, with no area; {NO_AREA}, or give the "
            "hectares of each point there"
        )


def _hectares(square_kilometres: np.ndarray, name: str) -> np.ndarray:
    try:
        return 100 * np.where(_given(square_kilometres), square_kilometres, 0).astype(float)
    except ValueError as error:
        raise InputError(f"{name}: `{REPORTED_AREA}` should be square kilometres ({error})") from None


def _circles(centres: Shapes, hectares: np.ndarray) -> np.ndarray:
    """Of these areas on the ground. The points of one feature share its area."""
    import pyproj
    import shapely

    _check_position(centres)
    check_crs(centres, projections.WGS84)
    points, feature = shapely.get_coordinates(centres.geometries, return_index=True)
    areas = 1e4 * hectares[feature] / np.bincount(feature)[feature]
    radii = np.sqrt(2 * areas / (CORNERS * np.sin(2 * np.pi / CORNERS)))
    longitudes, latitudes = projections.project(points[:, 0], points[:, 1], centres.crs, projections.WGS84)
    x, y, bearings, lengths = np.broadcast_arrays(
        longitudes[:, None], latitudes[:, None], np.arange(CORNERS) * 360 / CORNERS, radii[:, None]
    )
    x, y, _ = pyproj.Geod(ellps="WGS84").fwd(x.copy(), y.copy(), bearings.copy(), lengths.copy())
    x, y = projections.project(x, y, projections.WGS84, centres.crs)
    if projections.in_degrees(centres.crs):
        x = projections.near_longitude(x, points[:, :1])
    return shapely.multipolygons(shapely.polygons(np.stack([x, y], axis=-1)), indices=feature)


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
            "latitude; give its true CRS with `{file: ..., crs: EPSG:CODE}`"
        )


def _column(tables: list[Table], column: str, name: str) -> np.ndarray:
    """Its values in all the layers."""
    found = []
    for table in tables:
        if (values := table.column(column)) is None:
            held = ", ".join(table.columns) or "none (a shapefile keeps them in its .dbf)"
            where = f" in the layer {table.layer}" if len(tables) > 1 else ""
            raise InputError(f"{name} has no column `{column}`{where}; its columns are: {held}")
        found.append(values)
    return np.concatenate(found)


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
    """Refuse a choice that keeps nothing, or that names an absent value, which may well be misspelt."""
    absent = [value for value in wanted if not _among(values, [value]).any()]
    doubtful = [value for value in absent if value not in STANDARD_VALUES.get(column.upper(), ())]
    if not _among(values[chosen], wanted).any():
        among = "" if chosen.all() else " among those that the other columns choose"
        raise InputError(_lacking(values[chosen], column, wanted, name, among))
    if doubtful:
        raise InputError(_lacking(values, column, doubtful, name))
    if absent:
        log.warning("%s has no feature whose `%s` is %s", name, column, " or ".join(map(repr, absent)))


def _lacking(values: np.ndarray, column: str, wanted: list[Any], name: str, among: str = "") -> str:
    held = sorted(set(map(text_of, values[_given(values)])))
    spellings = {text.casefold(): text for text in held}
    close = difflib.get_close_matches(text_of(wanted[0]).casefold(), spellings, n=1)
    shown = held if len(held) <= VALUES_SHOWN else [*held[:VALUES_SHOWN], "..."]
    return (
        f"{name} has no feature whose `{column}` is {' or '.join(map(repr, wanted))}{among}"
        + (f"; did you mean {spellings[close[0]]!r}? It has: " if close else "; it has: ")
        + ("; ".join(shown) or "no values")
    )
