"""Maps as they are downloaded: gzipped, or in a zip file."""

import contextlib
import gzip
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from driftlab.maps.parts import POLYGONS, beside
from driftlab.runtime.errors import InputError

RASTERS = (".tif", ".tiff", ".asc", ".img", ".bil", ".nc")


@contextlib.contextmanager
def unpacked(path: Path, name: str) -> Iterator[list[Path]]:
    """The maps in an archive, in a temporary folder, or else the file itself."""
    if path.suffix.lower() not in (".gz", ".zip"):
        yield [path]
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            maps = (_gunzipped if path.suffix.lower() == ".gz" else _unzipped)(path, Path(folder), name)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{name} cannot be unpacked ({error}); check that it is whole") from None
        yield maps


def _gunzipped(path: Path, folder: Path, name: str) -> list[Path]:
    with gzip.open(path) as packed, (folder / path.stem).open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    for other in beside(str(path)):
        shutil.copy(other, folder)
    return [folder / path.stem]


def _unzipped(path: Path, folder: Path, name: str) -> list[Path]:
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
        held = archive.namelist()
    files = sorted(file for file in folder.rglob("[!.]*") if file.is_file())
    # A .json beside other maps describes them.
    for suffixes in (*RASTERS, *(set(POLYGONS) - {".json"})), (".json",):
        if maps := [file for file in files if file.suffix.lower() in suffixes]:
            return maps
    raise InputError(
        f"{name} holds no map, but {', '.join(held) or 'nothing':.300}; unpack it and name the map"
    )
