"""Coordinate reference systems, as pyproj reads them. It is imported only for maps that name one."""

import functools
import math
from typing import Any

import numpy as np

from driftlab.runtime.errors import InputError

WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],'
    'AUTHORITY["EPSG","6326"]],PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],'
    'UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],'
    'AUTHORITY["EPSG","4326"]]'
)
PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'
PACE = 100.0  # metres; a projection's scale is measured over this distance


@functools.cache
def _parsed(crs: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(f"{crs!r:.80} is not a known CRS; write one as in EPSG:32620, or as WKT") from None


def as_wkt(crs: str) -> str:
    return _parsed(crs).to_wkt()


def stated(crs: str) -> str:
    """The WKT of a map's `crs`."""
    return PLANE if crs.lower() in ("m", "metres", "meters") else as_wkt(crs)


@functools.cache
def horizontal(crs: str) -> Any:
    """The pyproj CRS of x and y, without a height or a datum shift around it."""
    system = _parsed(crs)
    while system.is_bound or system.is_compound:
        system = system.source_crs if system.is_bound else system.sub_crs_list[0]
    return system


def in_degrees(crs: str | None) -> bool:
    return crs == WGS84 or bool(crs and horizontal(crs).is_geographic)


def on_earth(crs: str | None) -> bool:
    """Whether the CRS says where a map is, and not only how large."""
    return crs == WGS84 or bool(crs and not horizontal(crs).is_engineering)


def unit(crs: str | None) -> float:
    """In metres, or in radians for longitude and latitude."""
    return horizontal(crs).axis_info[0].unit_conversion_factor if crs else 1.0


def rough_metres(crs: str | None) -> float:
    """About how long a unit is, at the most."""
    return 111_320.0 if in_degrees(crs) else unit(crs)


def length_unit(name: str) -> float | None:
    """The metres in a unit such as `km` or `meters`."""
    from pyproj.database import get_units_map

    name = name.lower().replace("meter", "metre").replace("feet", "foot").replace("_", " ").removesuffix("s")
    units = get_units_map(category="linear").values()
    return next((u.conv_factor for u in units if name in (u.name.lower(), u.proj_short_name)), None)


@functools.cache
def _transformer(source: str, target: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(_parsed(source), _parsed(target), always_xy=True)
    except pyproj.exceptions.ProjError:
        names = " and ".join(repr(horizontal(crs).name) for crs in (source, target))
        raise InputError(f"no transformation joins the CRSs {names}; check those of the maps") from None


def project(x: Any, y: Any, source: str | None, target: str | None) -> np.ndarray:
    """Points of one CRS in another, as x and y. Those that it cannot hold are NaN.

    Coordinates that do not say where on Earth they are stay as they are.
    """
    points = np.array([x, y], float)
    if source == target or not (on_earth(source) and on_earth(target)):
        return points
    moved = np.reshape(_transformer(source, target).transform(*points.reshape(2, -1).tolist()), points.shape)
    return np.where(np.isfinite(moved), moved, np.nan)


def near_longitude(x: Any, longitude: Any) -> np.ndarray:
    """The same meridians, within 180 degrees of this one."""
    return x - 360 * np.round((x - longitude) / 360)


def equal_area(longitude: float, latitude: float) -> str:
    """Lambert's azimuthal projection around a place. It is true to 1% within 1,800 km."""
    from pyproj.crs import ProjectedCRS, coordinate_operation

    longitude, latitude = round(float(near_longitude(longitude, 0)), 2), round(float(latitude), 2)
    conversion = coordinate_operation.LambertAzimuthalEqualAreaConversion(latitude, longitude)
    name = f"Equal area around {longitude:g}, {latitude:g}"
    return ProjectedCRS(conversion, name, geodetic_crs=_parsed(WGS84)).to_wkt()


def in_local_metres(x: Any, y: Any, crs: str) -> np.ndarray:
    """Rows of metres east and north of the lowest of these points, on a projection that is true near them."""
    longitude, latitude = project(x, y, crs, WGS84)
    first = np.isfinite(longitude).argmax()
    if np.isnan(longitude[first]) or np.nanmax(np.abs(latitude)) > 90:
        raise InputError(f"positions are no places in {horizontal(crs).name}; check their columns and `crs`")
    found = project(x, y, crs, equal_area(longitude[first], latitude[first])).T
    return found - np.nanmin(found, axis=0)


def metric(crs: str | None, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At each point, the 2 x 2 matrix M by which a short step s in map units is sqrt(s M s) metres long."""
    if not crs or not on_earth(crs):
        return np.broadcast_to(np.eye(2) * unit(crs) ** 2, (*x.shape, 2, 2))
    import pyproj

    earth = pyproj.Geod(ellps="WGS84")
    if in_degrees(crs):
        latitude = y * unit(crs)
        flattening = 1 - earth.es * np.sin(latitude) ** 2
        length = unit(crs) * earth.a / np.sqrt(flattening)
        east, north = (length * np.cos(latitude)) ** 2, (length * (1 - earth.es) / flattening) ** 2
        return _symmetric(east, np.zeros_like(east), north)
    angles, step = horizontal(crs).geodetic_crs.to_wkt(), PACE / unit(crs)

    def square(dx: float, dy: float) -> np.ndarray:
        ends = [project(x + half * dx, y + half * dy, crs, angles) for half in (-step / 2, step / 2)]
        degrees = np.reshape(ends, (4, -1)) * math.degrees(unit(angles))
        return (np.reshape(earth.inv(*degrees.tolist())[2], x.shape) / step) ** 2

    return _symmetric(square(1, 0), (square(1, 1) - square(1, -1)) / 4, square(0, 1))


def _symmetric(first: np.ndarray, both: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, both, both, second], axis=-1).reshape(*first.shape, 2, 2)
