"""Maps and dense matrices in any format, opened so that their size is known before their values are read."""

import contextlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftlab.maps import archives, csv_grid, gdal, netcdf, projections, tiles
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, band_of, check_dimensions, chosen_variable, equal
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.study.maps import MapFile
from driftlab.study.paths import geodatabase_of, split_at_archive, tiles_of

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
    if folder := geodatabase_of(path):
        return folder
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
        paths = []
        for tile in tiles_of(file):
            outer, member = split_at_archive(tile)
            path = local_file(outer, name if tile == file else f"{tile}, a tile of {name},")
            # A file within an archive may be gzipped in its turn.
            for each in stack.enter_context(archives.unpacked(path, member, name)):
                paths += stack.enter_context(archives.unpacked(each, "", name)) if each.is_file() else [each]
        yield paths


@contextlib.contextmanager
def open_rasters(source: MapFile, paths: list[Path], name: str) -> Iterator[list[Raster]]:
    """One raster, unless the paths are tiles whose cells do not all line up."""
    if source.layer and not all(path.suffix.lower() == ".gpkg" for path in paths or [Path()]):
        held, paths = paths, [path for path in paths if source.layer in (path.stem, path.name)]
        if not paths:
            names = ", ".join(path.stem for path in held) or "none"
            raise InputError(
                f"{name} has no layer {source.layer!r}; remove `layer`, or choose from: {names:.600}"
            )
    if len(paths) > 1:
        # Only in a list has the user said which comes first.
        ordered = isinstance(source.file, list) and len(source.file) == len(paths)
        yield tiles.mosaics(
            list(map(str, paths)),
            lambda tile: _open(source, Path(tile), f"{Path(tile).name}, a tile of {name},"),
            name,
            ordered,
        )
    else:
        with _open(source, paths[0] if paths else None, name) as raster:
            yield [raster]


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
            raster = _of_array(source.file, source, name)
        elif suffix in NETCDF:
            variable = stack.enter_context(netcdf.open_variable(path, source.variable, name))
            raster = _of_array(variable, source, name)
        elif suffix in (".npy", ".npz"):
            raster = _of_array(_load_numpy(path, source.variable, name), source, name)
        elif is_table(path):
            raster = _of_array(csv_grid.read(str(path)), source, name)
        else:
            raster = stack.enter_context(gdal.open_band(path, source, name))
        if raster.dtype.kind not in "biuf":
            raise InputError(f"{name} holds values of type {raster.dtype}; it should hold real numbers")
        if not raster.grid.cells:
            raise InputError(f"{name} has no cells ({raster.grid}); give it at least one")
        if source.crs:
            if raster.grid.transform is None:
                raise InputError(f"{name} has no coordinates for `crs` to apply to; georeference it")
            raster = replace(raster, grid=replace(raster.grid, crs=projections.stated(source.crs)))
        if source.nodata_value is not None and source.band != "which":  # there it is no band's number
            raster = _with_nodata(raster, source.nodata_value, name)
        yield raster


def _with_nodata(raster: Raster, code: float, name: str) -> Raster:
    """With no data wherever it holds the code, which in a packed file may be a stored number or a value."""
    met: set[float] = set()

    def read(rows: slice, columns: slice) -> np.ndarray:
        values = raster.read(rows, columns)
        missing = np.ma.getmaskarray(values)
        for value in {code, raster.unpack(code)}:
            if (marked := equal(np.ma.getdata(values), value, raster.slack(value))).any():
                missing = missing | marked
                met.add(value)
        if len(met) > 1:
            raise InputError(
                f"{name} is packed, and `nodata_value: {code:g}` matches both a stored number and a scaled "
                f"one; for the stored number write its scaled value, {raster.unpack(code):g}, and otherwise "
                "write the number that is stored for it"
            )
        return np.ma.masked_array(np.ma.getdata(values), missing)

    return replace(raster, read=read)


def _of_array(array: Any, source: MapFile, name: str) -> Raster:
    if isinstance(array, xr.DataArray):
        return netcdf.of_data_array(array, source, name)
    if sparse.issparse(array):
        check_dimensions(array.shape, name)
        return Raster(
            Grid(array.shape),
            array.dtype,
            lambda *window: array.tocsr()[window].toarray(),
            sparse=array,
            plain=True,
        )
    values = band_of(array if np.ma.isMaskedArray(array) else np.asarray(array), source.band, name)
    return Raster(Grid(values.shape), values.dtype, lambda *window: values[window], plain=True)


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
