"""All that needs rasterio, which is imported only when a file calls for it."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.maps import ascii_grid, projections
from driftlab.maps.grid import Grid
from driftlab.maps.parts import projection_file
from driftlab.maps.raster import Raster, band_index, equal, missing_in
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile

SETTINGS = {
    "GDAL_CACHEMAX": 64 << 20,  # the default, 5% of the memory, would keep all of a large matrix
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",  # a local file must not stand for a remote one
}
WEB_DRIVERS = {
    "DAAS",
    "EEDA",
    "EEDAI",
    "HTTP",
    "NGW",
    "OGCAPI",
    "PLMOSAIC",
    "STACIT",
    "STACTA",
    "WCS",
    "WMS",
    "WMTS",
}
NOT_GEOREFERENCED = (1, 0, 0, 0, 1, 0)


def _rasterio(name: str) -> Any:
    try:
        import rasterio.warp
    except ImportError:
        raise InputError(
            f"{name} needs rasterio, which is not installed; install it, or give the map as netCDF, .npy or "
            "CSV on the scenario's grid"
        ) from None
    return rasterio


@contextlib.contextmanager
def open_band(path: Path, source: MapFile, name: str) -> Iterator[Raster]:
    rasterio = _rasterio(name)
    options = {"TABLE": source.layer} if source.layer and path.suffix.lower() == ".gpkg" else {}
    with rasterio.Env(**SETTINGS) as environment:
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                dataset = rasterio.DatasetReader(
                    path, driver=[d for d in environment.drivers() if d not in WEB_DRIVERS], **options
                )
        except rasterio.errors.RasterioError as error:
            raise InputError(
                f"{name} cannot be read as a raster ({error}); use a whole GeoTIFF, netCDF, .npy or CSV "
                f"grid, or polygons as a shapefile, GeoPackage or GeoJSON"
            ) from None
        with dataset:
            yield (_all_bands if isinstance(source.band, str) else _band)(dataset, source, name)


def _crs(dataset: Any, name: str) -> str | None:
    """Its own, or else that of a `.prj` beside it, which GDAL reads for only some formats."""
    if dataset.crs:
        return dataset.crs.to_wkt()
    if not (file := projection_file(Path(dataset.name))):
        return None
    try:
        return projections.as_wkt(file.read_text("utf-8-sig", errors="replace"))
    except InputError:
        raise InputError(
            f"{name}: {file.name} holds no CRS that can be read; correct it, or write "
            "`{file: ..., crs: EPSG:CODE}`"
        ) from None


def _band(dataset: Any, source: MapFile, name: str) -> Raster:
    if absent := [file for file in dataset.files if not Path(file).exists()]:
        raise InputError(f"{name} refers to {absent[0]}, which is not a local file; put a copy beside it")
    if not dataset.count:
        raise InputError(f"{name} holds several datasets; extract one, as with `gdal_translate -sds`")
    index = band_index(source.band, dataset.count, name)
    scale, offset = dataset.scales[index], dataset.offsets[index]
    packed = (scale, offset) != (1, 0)
    # GDAL would read the band a second time for its mask.
    nodata, flags = dataset.nodatavals[index], [flag.name for flag in dataset.mask_flag_enums[index]]
    tagged, ignored = flags == ["nodata"], source.nodata == "ignore"
    small = dataset.dtypes[index] in ("uint8", "uint16", "int16")
    by_value = tagged and small and nodata % 1 == 0 and not ignored
    masked = not (by_value or (tagged and ignored))

    def read(rows: slice, columns: slice) -> np.ndarray:
        window = (rows.indices(dataset.height)[:2], columns.indices(dataset.width)[:2])
        try:
            values = dataset.read(index + 1, window=window, masked=masked)
        except OSError as error:
            raise InputError(
                f"{name} is damaged ({error.__cause__ or error}); copy or download it again"
            ) from None
        values = np.ma.masked_array(values, values == int(nodata)) if by_value else values
        return values.astype(np.float64) * scale + offset if packed else values

    transform = tuple(dataset.transform)[:6]
    grid = Grid(dataset.shape)
    if not dataset.transform.is_degenerate and (dataset.crs or transform != NOT_GEOREFERENCED):
        grid = Grid(dataset.shape, transform, None if source.crs else _crs(dataset, name))
    dtype = np.dtype(np.float64 if packed else dataset.dtypes[index].replace("complex_int16", "complex64"))
    rows, columns = dataset.block_shapes[index]
    raster = Raster(
        grid,
        dtype,
        read,
        tile_rows=rows,
        tile_columns=columns,
        unpack=lambda code: code * scale + offset,
        coded=dataset.colorinterp[index].name == "palette",
        tag=nodata * scale + offset if tagged and not ignored else None,
    )
    if dataset.driver != "AAIGrid":
        return raster
    text = functools.cache(
        lambda: ascii_grid.read(Path(dataset.name), dataset.shape, name, ignored) * scale + offset
    )
    return replace(raster, dtype=np.dtype(np.float64), read=lambda *window: text()[window])


def _all_bands(dataset: Any, source: MapFile, name: str) -> Raster:
    """The largest of the bands' values or, for `band: which`, the first band that has it above 0."""
    numbers = range(1, max(dataset.count, 1) + 1)
    bands = [_band(dataset, source.model_copy(update={"band": number}), name) for number in numbers]

    def read(rows: slice, columns: slice) -> np.ndarray:
        largest, which = np.array(-np.inf), np.array(0)
        for number, band in enumerate(bands, 1):
            stored = band.read(rows, columns)
            known = ~missing_in(stored)
            if source.nodata_value is not None:
                known &= ~equal(np.ma.getdata(stored), source.nodata_value)
            values = np.where(known, np.ma.getdata(stored), -np.inf)
            largest, which = (
                np.maximum(largest, values),
                np.where(values > np.maximum(largest, 0), number, which),
            )
        return np.ma.masked_array(largest if source.band == "any" else which, largest == -np.inf)

    raster = Raster(
        bands[0].grid, np.dtype(float), read, bands[0].tile_rows, tile_columns=bands[0].tile_columns
    )
    if source.band == "any":
        return raster
    names = [text or f"band {number}" for number, text in enumerate(dataset.descriptions, 1)]
    distinct = len(set(names)) == len(names)
    return replace(raster, dtype=np.dtype(int), names=tuple(names) if distinct else ())


def warp(
    values: np.ndarray, source: Grid, target: Grid, method: str, skip_zeros: bool, name: str
) -> np.ndarray:
    """The values on another grid, with 0 where they do not reach."""
    rasterio = _rasterio(name)
    # Integers are only ever picked, and labels must keep all their digits.
    picks = method in ("nearest", "mode", "min", "max") and values.dtype.kind != "f"
    values = values.view(np.uint8) if values.dtype == bool else values
    warped = np.zeros(target.shape, values.dtype if picks else np.float64)
    with rasterio.Env(**SETTINGS):
        rasterio.warp.reproject(
            values if picks else values.astype(np.float64, copy=False),
            warped,
            src_transform=rasterio.Affine(*source.affine[:2].flat),
            src_crs=rasterio.CRS.from_user_input(source.crs),
            src_nodata=0 if skip_zeros else None,
            dst_transform=rasterio.Affine(*target.affine[:2].flat),
            dst_crs=rasterio.CRS.from_user_input(target.crs),
            resampling=rasterio.enums.Resampling[method],
        )
    return warped
