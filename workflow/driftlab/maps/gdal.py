"""All that needs rasterio, which is imported only when a file calls for it."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, band_index
from driftlab.runtime.errors import InputError

SETTINGS = {
    "GDAL_CACHEMAX": 64 << 20,  # the default, 5% of the memory, would keep all of a large matrix
    "AAIGRID_DATATYPE": "Float64",  # the default rounds the text to float32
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
def open_band(path: Path, band: int | None, name: str) -> Iterator[Raster]:
    rasterio = _rasterio(name)
    with rasterio.Env(**SETTINGS) as environment:
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                dataset = rasterio.DatasetReader(
                    path, driver=[d for d in environment.drivers() if d not in WEB_DRIVERS]
                )
        except rasterio.errors.RasterioError as error:
            raise InputError(
                f"{name} cannot be read as a raster ({error}); use a whole, unpacked GeoTIFF, netCDF, .npy "
                "or CSV grid, and rasterise polygons first, as with `gdal_rasterize`"
            ) from None
        with dataset:
            yield _band(dataset, band, name)


def _band(dataset: Any, band: int | None, name: str) -> Raster:
    if absent := [file for file in dataset.files if not Path(file).exists()]:
        raise InputError(f"{name} refers to {absent[0]}, which is not a local file; put a copy beside it")
    if not dataset.count:
        raise InputError(f"{name} holds several datasets; extract one, as with `gdal_translate -sds`")
    index = band_index(band, dataset.count, name)
    scale, offset = dataset.scales[index], dataset.offsets[index]
    packed = (scale, offset) != (1, 0)

    def read(rows: slice, columns: slice) -> np.ndarray:
        window = (rows.indices(dataset.height)[:2], columns.indices(dataset.width)[:2])
        try:
            values = dataset.read(index + 1, window=window, masked=True)
        except OSError as error:
            raise InputError(
                f"{name} is damaged ({error.__cause__ or error}); copy or download it again"
            ) from None
        return values.astype(np.float64) * scale + offset if packed else values

    transform = tuple(dataset.transform)[:6]
    grid = Grid(dataset.shape)
    if not dataset.transform.is_degenerate and (dataset.crs or transform != NOT_GEOREFERENCED):
        grid = Grid(dataset.shape, transform, dataset.crs.to_wkt() if dataset.crs else None)
    dtype = np.dtype(np.float64 if packed else dataset.dtypes[index].replace("complex_int16", "complex64"))
    return Raster(grid, dtype, read, dataset.block_shapes[index][0])


def project(x: np.ndarray, y: np.ndarray, source: str, target: str, name: str) -> np.ndarray:
    """Points of one CRS in another, as rows of x and y. Those that it cannot hold are infinite."""
    rasterio = _rasterio(name)
    points = np.full((2, len(x)), np.inf)
    with rasterio.Env(**SETTINGS):
        systems = rasterio.CRS.from_wkt(source), rasterio.CRS.from_wkt(target)
        for at in range(len(x)):  # one point outside a projection's domain fails a whole call
            with contextlib.suppress(rasterio._err.CPLE_BaseError):
                points[:, at] = np.ravel(rasterio.warp.transform(*systems, [x[at]], [y[at]]))
    return points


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
            src_crs=rasterio.CRS.from_wkt(source.crs),
            src_nodata=0 if skip_zeros else None,
            dst_transform=rasterio.Affine(*target.affine[:2].flat),
            dst_crs=rasterio.CRS.from_wkt(target.crs),
            resampling=rasterio.enums.Resampling[method],
        )
    return warped
