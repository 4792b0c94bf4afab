"""Maps and dense matrices in any format, opened so that their size is known before their values are read."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftlab.maps import archives, csv_grid, gdal, netcdf, tiles
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, band_of, check_dimensions, chosen_variable
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.study.maps import MapFile, tiles_of

NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
TEXT = (".csv", ".tsv", ".txt")
NUMPY_FAULTS = (OSError, ValueError, EOFError, zipfile.BadZipFile)


def name_of(file: Any, key: str) -> str:
    """What messages call a file or array that the study gives under `key`."""
    if isinstance(file, list):
        file = file[0] + f" and {len(file) - 1} more" * (len(file) > 1)
    return f"{file} ({key})" if isinstance(file, str) else f"the {key} array"


def local_file(file: str, name: str) -> Path:
    """The absolute path, which neither GDAL nor netCDF can take for a URL."""
    path = Path(file).absolute()
    if path.is_dir():
        raise InputError(f"{name} is a folder; name the file in it, such as an ESRI grid's hdr.adf")
    if not path.is_file() and "*" in file:
        raise InputError(f"{name} matches no file; check the folder and the pattern")
    if not path.is_file():
        raise InputError(f"{name} does not exist; check the path, and download a remote map first")
    return path


def is_table(path: Path) -> bool:
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in TEXT
    with path.open("rb") as file:
        return b"ncols" not in file.read(64).lower()  # ArcGIS saves its ASCII grids as .txt


@contextlib.contextmanager
def local_files(file: Any, name: str) -> Iterator[list[Path]]:
    """The maps that a path, a list or a pattern stands for, out of their archives. An array has none."""
    with contextlib.ExitStack() as stack:
        packed = [
            local_file(each, name if each == file else f"{each}, a tile of {name},")
            for each in tiles_of(file)
        ]
        yield [path for each in packed for path in stack.enter_context(archives.unpacked(each, name))]


@contextlib.contextmanager
def open_rasters(source: MapFile, paths: list[Path], name: str) -> Iterator[list[Raster]]:
    """One raster, unless the paths are tiles whose cells do not all line up."""
    if len(paths) > 1:
        yield tiles.mosaics(
            list(map(str, paths)), lambda tile: _open(source, Path(tile), f"{tile}, a tile of {name},"), name
        )
    else:
        with _open(source, paths[0] if paths else None, name) as raster:
            yield [raster]


@contextlib.contextmanager
def open_raster(source: MapFile, name: str) -> Iterator[Raster]:
    with local_files(source.file, name) as paths, open_rasters(source, paths, name) as rasters:
        yield single(rasters, name)


def single(rasters: list[Raster], name: str) -> Raster:
    if len(rasters) > 1:
        raise InputError(
            f"{name} has tiles whose cells do not line up: {rasters[0].grid}, and {rasters[1].grid}. Add "
            "`grid: {}` to the scenario and leave out `resample`, which brings them all onto one"
        )
    return rasters[0]


@contextlib.contextmanager
def _open(source: MapFile, path: Path | None, name: str) -> Iterator[Raster]:
    suffix = path.suffix.lower() if path else ""
    if source.variable and suffix not in (*NETCDF, ".npz"):
        raise InputError(f"{name} is not netCDF, so `variable: {source.variable}` names nothing; remove it")
    with contextlib.ExitStack() as stack:
        if path is None:
            raster = _of_array(source.file, source.band, name)
        elif suffix in NETCDF:
            variable = stack.enter_context(netcdf.open_variable(path, source.variable, name))
            raster = _of_array(variable, source.band, name)
        elif suffix in (".npy", ".npz"):
            raster = _of_array(_load_numpy(path, source.variable, name), source.band, name)
        elif is_table(path):
            raster = _of_array(csv_grid.read(str(path)), source.band, name)
        else:
            raster = stack.enter_context(gdal.open_band(path, source.band, name))
        if raster.dtype.kind not in "biuf":
            raise InputError(f"{name} holds values of type {raster.dtype}; it should hold real numbers")
        if not raster.grid.cells:
            raise InputError(f"{name} has no cells ({raster.grid}); give it at least one")
        yield raster


def _of_array(array: Any, band: int | None, name: str) -> Raster:
    if isinstance(array, xr.DataArray):
        return netcdf.of_data_array(array, band, name)
    if sparse.issparse(array):
        check_dimensions(array.shape, name)
        return Raster(
            Grid(array.shape), array.dtype, lambda *window: array.tocsr()[window].toarray(), sparse=array
        )
    values = band_of(array if np.ma.isMaskedArray(array) else np.asarray(array), band, name)
    return Raster(Grid(values.shape), values.dtype, lambda *window: values[window])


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
            return stored[chosen_variable(stored.files, variable, name)]
    except InputError:
        raise
    except NUMPY_FAULTS:
        raise InputError(
            f"{name} is damaged or holds no array of numbers; write it with numpy.save or "
            "scipy.sparse.save_npz"
        ) from None
