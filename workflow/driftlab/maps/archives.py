"""Maps as they are downloaded: gzipped, in an archive, or in an archive of archives."""

import contextlib
import gzip
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from driftlab.maps.parts import POLYGONS, beside
from driftlab.runtime.errors import InputError
from driftlab.study.paths import ARCHIVES, SIDE_FILES, geodatabase_of

RASTERS = (".tif", ".tiff", ".asc", ".img", ".bil", ".nc")
MOST_NESTED = 3  # archives within one another
FAULTS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


@contextlib.contextmanager
def unpacked(path: Path, member: str, name: str) -> Iterator[list[Path]]:
    """The maps in an archive, in a temporary folder, or else the file itself.

    `member` is a path or a pattern within the archive. If it is empty, all the maps there are meant.
    """
    if not path.name.lower().endswith((*ARCHIVES, ".gz")):
        yield [path]
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, path.name)
        try:
            _unpack(path, folder, name)
        except FAULTS as error:
            raise InputError(f"{name} cannot be unpacked ({error}); check that it is whole") from None
        if not path.name.lower().endswith(ARCHIVES):
            for other in beside(str(path)):
                shutil.copy(other, folder)
            yield [folder / path.stem]
        else:
            yield _named(folder, member, name) if member else _maps_in(folder, name)


def _unpack(path: Path, folder: Path, name: str, depth: int = 1) -> None:
    """Each archive within it becomes a folder of the same name."""
    folder.mkdir()
    if path.name.lower().endswith((".zip", ".kmz")):
        with zipfile.ZipFile(path) as archive:
            _check_room(sum(each.file_size for each in archive.infolist()), folder, name)
            archive.extractall(folder)
    elif path.name.lower().endswith(ARCHIVES):
        with tarfile.open(path) as tape:
            _check_room(sum(each.size for each in tape), folder, name)
            tape.extractall(folder, filter="data")
    else:
        with gzip.open(path) as packed, (folder / path.stem).open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    for inner in _files(folder):
        if inner.name.lower().endswith(ARCHIVES):
            if depth == MOST_NESTED:
                raise InputError(f"{name} has archives nested over {MOST_NESTED} deep; unpack it first")
            moved = inner.rename(inner.with_name(f".{inner.name}"))
            _unpack(moved, inner, name, depth + 1)
            moved.unlink()


def _check_room(size: int, folder: Path, name: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{name} unpacks to {size / 1e9:.3g} GB, and the temporary folder has {free / 1e9:.3g} GB free; "
            "set TMPDIR to a larger one, or unpack only the map"
        )


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("[!.]*") if file.is_file())


def _whole(files: list[Path]) -> list[Path]:
    """With a geodatabase in place of its files. GDAL knows one only by the ending of its folder's name."""
    found = list(dict.fromkeys(geodatabase_of(file) or file for file in files))
    for at, each in enumerate(found):
        if each.is_dir() and each.suffix.lower() != ".gdb":
            found[at] = each.with_name(f"{each.name}.gdb")
            found[at].symlink_to(each)
    return found


def _maps_in(folder: Path, name: str, top: Path | None = None) -> list[Path]:
    files = _whole(_files(folder))
    kinds: list[tuple[str, ...]] = [(*RASTERS, *(set(POLYGONS) - {".json"}))]
    if folder.suffix.lower() == ".kmz":  # its images are overlays
        kinds = [(".kml",)]
    # A .json beside other maps describes them.
    for suffixes in *kinds, (".json",):
        if maps := [file for file in files if file.suffix.lower() in suffixes]:
            return maps
    raise InputError(f"{name} holds no file that is known for a map; {_choice(top or folder)}")


def _named(folder: Path, member: str, name: str) -> list[Path]:
    """The member may leave out the folders that it lies in."""
    found = [folder / member]
    if ".." in Path(member).parts:
        found = []
    elif not found[0].exists():
        found = [each for each in sorted(folder.rglob("[!.]*")) if each.relative_to(folder).match(member)]
        found = [each for each in found if not each.name.lower().endswith(SIDE_FILES)]
    if not found:
        raise InputError(f"{name} is not in the archive; {_choice(folder)}")
    return [
        map for each in found for map in (_maps_in(each, name, folder) if each.is_dir() else _whole([each]))
    ]


def _choice(folder: Path) -> str:
    files = dict.fromkeys(geodatabase_of(file) or file for file in _files(folder))
    held = [str(file.relative_to(folder)) for file in files if not file.name.lower().endswith(SIDE_FILES)]
    return f"write `{folder.name}/NAME` with one of its files: {', '.join(held) or 'it has none':.600}"
