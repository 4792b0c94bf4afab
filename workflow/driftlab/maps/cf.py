"""The georeferencing of netCDF variables and DataArrays, by the CF conventions."""

import functools
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from driftlab.maps import projections
from driftlab.runtime.errors import InputError, about

Transform = tuple[float, float, float, float, float, float]

SAME_PLACE = 0.05  # cells; files often round their corner and cell size
MARKS = {"GeoTransform", "crs_wkt", "spatial_ref", "grid_mapping_name"}  # of a grid mapping
# Attributes that hold a CRS as text or as a code, in the files of GDAL, ArcGIS and other programs.
CRS_KEYS = ("crs_wkt", "spatial_ref", "esri_pe_string", "crs", "proj4", "proj4text", "epsg_code", "epsg")
GIVE_CRS = "write `{file: ..., crs: EPSG:CODE}`"
AXIS_NAMES = {
    "X": {"x", "lon", "long", "longitude", "easting", "projection_x_coordinate", "degrees_east"},
    "Y": {"y", "lat", "latitude", "northing", "projection_y_coordinate", "degrees_north"},
}


def axis_of(data: xr.DataArray, dimension: Any) -> str | None:
    """ "X" or "Y", if the dimension's name or attributes say which it is."""
    attributes = data[dimension].attrs if dimension in data.coords else {}
    names = {
        str(name).lower() for name in (dimension, *map(attributes.get, ("standard_name", "axis", "units")))
    }
    return next((axis for axis, known in AXIS_NAMES.items() if names & known), None)


def axis_attributes(axis: str, crs: str | None) -> dict[str, str]:
    """Those of the coordinate along "X" or "Y"."""
    if projections.in_degrees(crs):
        name, units = ("longitude", "degrees_east") if axis == "X" else ("latitude", "degrees_north")
        return {"axis": axis, "standard_name": name, "units": units}
    found, metres = (
        {"axis": axis, "standard_name": f"projection_{axis.lower()}_coordinate"},
        projections.unit(crs),
    )
    return found | ({"units": "m" if metres == 1 else f"{metres!r} m"} if crs else {})


@functools.cache
def grid_mapping(crs: str) -> dict[str, Any]:
    """The attributes of a CRS: its text, and its parameters if CF has a name for its projection."""
    text = {"crs_wkt": crs, "spatial_ref": crs}
    if crs == projections.WGS84:
        return {"grid_mapping_name": "latitude_longitude"} | text
    with warnings.catch_warnings(record=True) as losses:
        warnings.simplefilter("always", UserWarning)
        parameters = projections.horizontal(crs).to_cf()
    return text if losses else parameters | text


def mapping_name(array: xr.DataArray) -> str | None:
    """The variable that `grid_mapping` names. In the form `crs: x y`, it is the one for the array's axes."""
    text = str(array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping") or "").strip()
    first, *rest = re.split(r"(\S+?)\s*:", text)
    axes = dict(zip(rest[::2], rest[1::2], strict=True))
    own = [key for key, names in axes.items() if set(names.split()) & set(array.dims)]
    return next(iter(own or axes), first) or None


def of_users_map(array: xr.DataArray, crs: str | None, name: str) -> tuple[Transform | None, str | None]:
    """The transform and the CRS of a map of rows and columns. `crs` overrules whatever it points to."""
    mapping, pointer = _first_mapping(array), mapping_name(array)
    if pointer:
        mapping = array[pointer].attrs if pointer in array.coords else {}
    coordinates = {key: array[key].item() for key in CRS_KEYS if key in array.coords and not array[key].ndim}
    texts = [held[key] for held in (mapping, array.attrs, coordinates) for key in CRS_KEYS if held.get(key)]
    if crs or (texts and "grid_mapping_name" not in mapping):
        mapping = {**mapping, "crs_wkt": crs or texts[0]}
    elif pointer and not MARKS & set(mapping):
        raise InputError(
            f"{name} says that its CRS is in `{pointer}`, which it lacks or which names none; {GIVE_CRS}, "
            'or in Python open the file with `decode_coords="all"`'
        )
    with about(name):
        return georeferencing(array, array.dims[0], array.dims[1], mapping)


def _first_mapping(data: xr.Dataset | xr.DataArray) -> Mapping[Any, Any]:
    variables = data.variables if isinstance(data, xr.Dataset) else data.coords
    return next((each.attrs for each in variables.values() if MARKS & set(each.attrs)), {})


def georeferencing(
    data: xr.Dataset | xr.DataArray, y: Any, x: Any, mapping: Mapping[Any, Any] | None = None
) -> tuple[Transform | None, str | None]:
    """The transform and the CRS of two dimensions. `mapping` has the attributes of their grid mapping."""
    if mapping is None:
        mapping = _first_mapping(data)
    stated = None
    if "GeoTransform" in mapping:
        c, a, b, f, d, e = map(float, mapping["GeoTransform"].split())
        stated = (a, b, c, d, e, f)
    if not all(name in data.coords and data[name].dtype.kind in "iuf" for name in (y, x)):
        return stated, _stated_crs(mapping, None) if stated else None
    units = str(data[x].attrs.get("units", "")).lower()
    metres = projections.length_unit(units) if units and not units.startswith("degree") else None
    crs = _stated_crs(mapping, metres)
    if not crs and metres:
        crs = f'LOCAL_CS["an unnamed CRS",UNIT["{units}",{metres}]]'
    elif not crs and (units.startswith("degree") or str(x).lower().startswith("lon")):
        crs = projections.WGS84
    if not (crs or stated) and all((data[name] == np.arange(data.sizes[name])).all() for name in (x, y)):
        return None, None
    scale = metres / projections.unit(crs) if metres and not projections.in_degrees(crs) else 1.0
    # Slicing or flipping a dataset leaves its stated transform behind, so the coordinates decide.
    across = _axis(data[x], scale, stated and (stated[0], stated[2]))
    down = _axis(data[y], scale, stated and (stated[4], stated[5]))
    if not across or not down:
        uneven = [name for name, axis in ((x, across), (y, down)) if not axis and data.sizes[name] > 1]
        if crs and uneven:
            raise InputError(
                f"its coordinate `{uneven[0]}` is not evenly spaced, so its cells cannot be placed; regrid "
                "it, as with gdalwarp, or give its bare values to count in cells"
            )
        return None, None
    return (across[0], 0.0, across[1], 0.0, down[0], down[1]), crs


def _stated_crs(mapping: Mapping[Any, Any], metres: float | None) -> str | None:
    text = mapping.get("crs_wkt") or mapping.get("spatial_ref")
    if text == projections.WGS84 or not (text or "grid_mapping_name" in mapping):
        return text
    import pyproj

    # CF gives these in the coordinates' unit, and pyproj takes metres.
    offsets = {
        key: mapping[key] * (metres or 1) for key in ("false_easting", "false_northing") if key in mapping
    }
    try:
        system = pyproj.CRS(_without_init(text)) if text else pyproj.CRS.from_cf({**mapping, **offsets})
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise InputError(f"its CRS cannot be read ({error!s:.100}); correct it, or {GIVE_CRS}") from None
    return text if isinstance(text, str) and "[" in text else system.to_wkt()


def _without_init(crs: Any) -> str:
    """`+init=epsg:4326` is an old spelling of a code, which pyproj warns of."""
    return str(crs).removeprefix("+init=")


def _axis(
    coordinate: xr.DataArray, scale: float, stated: tuple[float, float] | None
) -> tuple[float, float] | None:
    """The step and first edge of evenly spaced cell centres: the stated ones if they fit."""
    stored = coordinate.to_numpy()
    centres, places = stored.astype(float) * scale, np.arange(len(stored)) + 0.5
    if len(centres) < 2 - bool(stated) or not np.isfinite(centres).all():
        return None
    step = float(np.diff(centres).mean()) if len(centres) > 1 else (stated or (0, 0))[0]

    def fits(step: float, edge: float, slack: float = 0) -> bool:
        return bool(
            step and np.abs(edge + step * places - centres).max() < max(SAME_PLACE * abs(step), slack)
        )

    if stated and fits(*stated):
        return stated
    # float32 holds a longitude only to some metres, so one centre does not say where the rest are.
    blur = float(np.spacing(np.abs(stored).max())) * scale if stored.dtype.kind == "f" else 0.0
    if blur > SAME_PLACE / 10 * abs(step) and len(centres) > 1:
        step, edge = map(float, np.polyfit(places, centres, 1))
    else:
        edge = float(centres[0]) - step / 2
    return (step, edge) if fits(step, edge, blur) else None
