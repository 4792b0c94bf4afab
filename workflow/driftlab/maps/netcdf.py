"""A map in a netCDF file or a DataArray."""

import contextlib
import functools
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from driftlab.maps import cf, projections
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, band_of, chosen_variable
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile

PACKING = ("scale_factor", "add_offset", "_Unsigned")
LIMITS = ("valid_min", "valid_max")


@contextlib.contextmanager
def open_variable(path: Path, variable: str | None, name: str) -> Iterator[xr.DataArray]:
    """The variable as it is stored, neither masked nor unpacked."""
    try:
        dataset = xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{name} cannot be read as netCDF ({reason}); check that it is whole") from None
    with dataset:
        _check_whole(path, dataset, name)
        others = {
            other
            for each in dataset.variables.values()
            for key in ("bounds", "coordinates")
            for other in str(each.attrs.get(key, "")).split()
        }
        maps = [str(key) for key, array in dataset.data_vars.items() if array.ndim >= 2 and key not in others]
        array = dataset[chosen_variable(maps, variable, name)]
        array = array.assign_coords(_decoded(array.coords.to_dataset()).coords)
        if (mapping := cf.mapping_name(array)) in dataset.variables:
            array = array.assign_coords({mapping: ((), 0, dataset[mapping].attrs)})
        elif not mapping:
            # Many files have the variable, or a global attribute, and do not point to it.
            marked = {key: each for key, each in dataset.variables.items() if cf.MARKS & set(each.attrs)}
            array = array.assign_coords(
                {key: ((), 0, each.attrs) for key, each in marked.items() if each.ndim < 2}
            )
            array.attrs = {
                key: dataset.attrs[key] for key in cf.CRS_KEYS if key in dataset.attrs
            } | array.attrs
        yield array


def _check_whole(path: Path, dataset: xr.Dataset, name: str) -> None:
    """netCDF-3 reads zeros beyond the end of a file, so its length is checked against its header."""
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return

    def entry(key: Any, size: int) -> int:
        return 4 + sum(-(-part // 4) * 4 for part in (len(str(key).encode()), size))

    def attributes(held: Mapping[Any, Any]) -> int:
        sizes = (
            len(value) if isinstance(value, str) else np.asarray(value).nbytes for value in held.values()
        )
        return sum(entry(key, 8 + size) for key, size in zip(held, sizes, strict=True))

    needed = 32 + attributes(dataset.attrs) + sum(entry(key, 4) for key in dataset.dims)
    for key, each in dataset.variables.items():
        needed += entry(key, 24 + 4 * each.ndim) + attributes(each.attrs) + each.nbytes
    if (size := path.stat().st_size) < needed:
        raise InputError(f"{name} is damaged: it has {size:,} of {needed:,} bytes; copy or download it again")


def _decoded(dataset: xr.Dataset) -> xr.Dataset:
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        return xr.decode_cf(dataset, decode_times=False, decode_timedelta=False, decode_coords=False)


def _unpacked(values: np.ndarray, attributes: Mapping[Any, Any]) -> np.ndarray:
    return _decoded(xr.Dataset({"map": ("cell", values.ravel(), attributes)}))["map"].values.reshape(
        values.shape
    )


def of_data_array(array: xr.DataArray, source: MapFile, name: str) -> Raster:
    """What its attributes still say of packing and nodata is applied. Its encoding has been already."""
    axes = {cf.axis_of(array, dimension): dimension for dimension in array.dims}
    if "X" in axes and "Y" in axes:
        array = array.transpose(..., axes["Y"], axes["X"])
    array = band_of(array, source.band, name)
    crs = source.crs and projections.stated(source.crs)
    grid = Grid(array.shape, *cf.of_users_map(_with_mapping(array), crs, name))
    if array.dtype.kind not in "iuf":
        return Raster(grid, array.dtype, lambda *window: array[window].to_numpy())
    packing = {key: array.attrs[key] for key in PACKING if key in array.attrs}
    fills, (low, high) = _fill_values(array), _valid_range(array)
    if source.nodata == "ignore":
        fills = fills[:0]

    def read(rows: slice, columns: slice) -> np.ndarray:
        try:
            stored = array[rows, columns].to_numpy()
        except (OSError, RuntimeError) as error:
            raise InputError(f"{name} is damaged ({error}); copy or download it again") from None
        values = _unpacked(stored, packing)
        return np.ma.masked_array(values, np.isin(stored, fills) | (values < low) | (values > high))

    dtype = _unpacked(np.zeros(1, array.dtype), packing).dtype
    return Raster(
        grid,
        dtype,
        read,
        unpack=functools.cache(lambda code: _of_code(array, code)),
        coded="flag_meanings" in array.attrs,
        tag=_of_code(array, float(fills[0])) if len(fills) and np.isfinite(fills[0]) else None,
        plain=grid.transform is None,
    )


def _with_mapping(array: xr.DataArray) -> xr.DataArray:
    """With its grid mapping from the file that it was read from, since `dataset[name]` leaves that behind."""
    mapping, file = cf.mapping_name(array), array.encoding.get("source")
    if not mapping or mapping in array.coords or not (file and Path(file).is_file()):
        return array
    try:
        with xr.open_dataset(file, engine="netcdf4", decode_cf=False) as dataset:
            return array.assign_coords({mapping: ((), 0, dataset[mapping].attrs)})
    except (OSError, ValueError, KeyError):
        return array  # the user will be asked for the CRS


def _of_code(array: xr.DataArray, code: float) -> float:
    """The value that a stored number stands for."""
    packing = {key: held[key] for held in (array.encoding, array.attrs) for key in PACKING if key in held}
    stored = np.dtype(array.encoding.get("dtype", array.dtype))
    with np.errstate(all="ignore"):
        held = np.array([code]).astype(stored)
    unsigned = "_Unsigned" in packing and held.view(f"u{stored.itemsize}")[0] == code
    return float(_unpacked(held, packing)[0]) if stored.kind == "f" or held[0] == code or unsigned else code


def _fill_values(array: xr.DataArray) -> np.ndarray:
    from netCDF4 import default_fillvals

    keys = "_FillValue", "missing_value", "nodata", "nodatavals"
    fills = [fill for key in keys for fill in np.ravel(array.attrs.get(key, [])) if np.isreal(fill)]
    fills = [fill for fill in fills if fill is not None and not isinstance(fill, str)]
    if "source" in array.encoding and "_FillValue" not in array.attrs and array.dtype.itemsize > 1:
        fills.append(default_fillvals[array.dtype.str[1:]])  # what was never written
    with np.errstate(over="ignore"):
        return np.array(fills, array.dtype if array.dtype.kind == "f" else None)


def _valid_range(array: xr.DataArray) -> list[float]:
    """In unpacked values. CF states it in stored ones, but a fraction cannot be a stored whole number."""
    limits = [array.attrs.get(key) for key in LIMITS]
    if np.size(array.attrs.get("valid_range", ())) == 2:
        limits = list(array.attrs["valid_range"])
    stored = np.dtype(array.encoding.get("dtype", array.dtype))

    def unpacked(limit: Any, default: float) -> float:
        kind = np.asarray(limit).dtype.kind
        if kind not in "iuf":
            return default
        return float(limit) if kind == "f" and stored.kind != "f" else _of_code(array, float(limit))

    sign = -1 if {**array.encoding, **array.attrs}.get("scale_factor", 1) < 0 else 1
    return [unpacked(limits[0], -sign * np.inf), unpacked(limits[1], sign * np.inf)][::sign]
