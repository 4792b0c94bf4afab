"""Maps and dense matrices in any format, opened so that their size is known before their values are read."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftlab.maps import csv_grid, gdal
from driftlab.maps.grid import Grid, axis_of
from driftlab.maps.raster import Raster, band_index
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.study.scenario import MapFile

NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
TEXT = (".csv", ".tsv", ".txt")
NUMPY_FAULTS = (OSError, ValueError, EOFError, zipfile.BadZipFile)


def name_of(file: Any, key: str) -> str:
    """What messages call a file or array that the study gives under `key`."""
    return f"{file} ({key})" if isinstance(file, str) else f"the {key} array"


def local_file(file: str, name: str) -> Path:
    """The absolute path, which neither GDAL nor netCDF can take for a URL."""
    path = Path(file).absolute()
    if path.is_dir():
        raise InputError(f"{name} is a folder; name the file in it, such as an ESRI grid's hdr.adf")
    if not path.is_file():
        raise InputError(f"{name} does not exist; check the path, and download a remote map first")
    return path


def is_table(path: Path) -> bool:
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in TEXT
    with path.open("rb") as file:
        return b"ncols" not in file.read(64).lower()  # ArcGIS saves its ASCII grids as .txt


@contextlib.contextmanager
def open_raster(source: MapFile, name: str) -> Iterator[Raster]:
    path = local_file(source.file, name) if isinstance(source.file, str) else None
    suffix = path.suffix.lower() if path else ""
    if source.variable and suffix not in (*NETCDF, ".npz"):
        raise InputError(f"{name} is not netCDF, so `variable: {source.variable}` names nothing; remove it")
    with contextlib.ExitStack() as stack:
        if path is None:
            raster = _of_array(source.file, source.band, name)
        elif suffix in NETCDF:
            raster = _of_netcdf(stack.enter_context(_open_netcdf(path, name)), source, name)
        elif suffix in (".npy", ".npz"):
            raster = _of_array(_load_numpy(path, source.variable, name), source.band, name)
        elif is_table(path):
            raster = _of_array(csv_grid.read(source.file), source.band, name)
        else:
            raster = stack.enter_context(gdal.open_band(path, source.band, name))
        if raster.dtype.kind not in "biuf":
            raise InputError(f"{name} holds values of type {raster.dtype}; it should hold real numbers")
        if not raster.grid.cells:
            raise InputError(f"{name} has no cells ({raster.grid}); give it at least one")
        yield raster


def _check_dimensions(shape: tuple[int, ...], name: str) -> None:
    if len(shape) < 2 or sum(size > 1 for size in shape[:-2]) > 1:
        raise InputError(
            f"{name} has the shape {shape}; it should be rows x columns, or bands x rows x columns"
        )


def _band(array: Any, band: int | None, name: str) -> Any:
    _check_dimensions(array.shape, name)
    index = band_index(band, math.prod(array.shape[:-2]), name)
    return array[tuple(index if size > 1 else 0 for size in array.shape[:-2])]


def _of_array(array: Any, band: int | None, name: str) -> Raster:
    if isinstance(array, xr.DataArray):
        return _of_data_array(array, band, name)
    if sparse.issparse(array):
        _check_dimensions(array.shape, name)
        return Raster(
            Grid(array.shape), array.dtype, lambda *window: array.tocsr()[window].toarray(), sparse=array
        )
    values = _band(array if np.ma.isMaskedArray(array) else np.asarray(array), band, name)
    return Raster(Grid(values.shape), values.dtype, lambda *window: values[window])


def _of_data_array(array: xr.DataArray, band: int | None, name: str) -> Raster:
    axes = {axis_of(array, dimension): dimension for dimension in array.dims}
    if "X" in axes and "Y" in axes:
        array = array.transpose(..., axes["Y"], axes["X"])
    array = _band(array, band, name)
    fill = array.attrs.get("_FillValue")  # still there if the array was opened without masking

    def read(rows: slice, columns: slice) -> np.ndarray:
        try:
            values = array[rows, columns].to_numpy()
        except (OSError, RuntimeError) as error:
            raise InputError(f"{name} is damaged ({error}); copy or download it again") from None
        return values if fill is None else np.ma.masked_equal(values, fill)

    return Raster(Grid.of(array, *array.dims), array.dtype, read)


def _open_netcdf(path: Path, name: str) -> xr.Dataset:
    try:
        return xr.open_dataset(
            path, engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{name} cannot be read as netCDF ({reason}); check that it is whole") from None


def _of_netcdf(dataset: xr.Dataset, source: MapFile, name: str) -> Raster:
    bounds = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
    maps = [str(key) for key, array in dataset.data_vars.items() if array.ndim >= 2 and key not in bounds]
    array = dataset[_chosen(maps, source.variable, name)]
    mapping = array.attrs.get("grid_mapping")
    if mapping in dataset.variables:
        array = array.assign_coords({mapping: ((), 0, dataset[mapping].attrs)})
    return _of_data_array(array, source.band, name)


def _chosen(maps: list[str], variable: str | None, name: str) -> str:
    if not maps:
        raise InputError(f"{name} holds no variable with rows and columns; choose a file with a map")
    if variable in maps or (variable is None and len(maps) == 1):
        return variable or maps[0]
    problem = "holds several maps" if variable is None else f"has no map called {variable!r}"
    raise InputError(
        f"{name} {problem}; write `{{file: ..., variable: NAME}}` with one of: {', '.join(maps)}"
    )


def _load_numpy(path: Path, variable: str | None, name: str) -> Any:
    try:
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            size = sum(member.file_size for member in stored.zip.infolist())
            require_memory(3 * size, name, "use a smaller one")
            if "format" in stored.files:
                return sparse.load_npz(path)
            return stored[_chosen(stored.files, variable, name)]
    except InputError:
        raise
    except NUMPY_FAULTS:
        raise InputError(
            f"{name} is damaged or holds no array of numbers; write it with numpy.save or "
            "scipy.sparse.save_npz"
        ) from None
