"""What the path of a map stands for: tiles, a file within an archive, or the files of a geodatabase."""

import glob
from pathlib import Path
from typing import Any

ARCHIVES = (".zip", ".kmz", ".tar", ".tgz", ".tar.gz")
# A pattern matches no such file.
SIDE_FILES = (".xml", ".prj", ".tfw", ".ovr", ".msk", ".shx", ".dbf", ".cpg")


def split_at_archive(path: str) -> tuple[str, str]:
    """`a.zip/b/c.tif` as `a.zip` and `b/c.tif`. The second part is empty if no archive is on the way."""
    for parent in reversed(Path(path).parents):
        if parent.name.lower().endswith(ARCHIVES) and not parent.is_dir():
            return str(parent), str(Path(path).relative_to(parent))
    return path, ""


def tiles_of(file: Any) -> list[str]:
    """The paths that a path, a pattern or a list of them stands for. A pattern that matches none stays."""
    if not isinstance(file, str):
        return [path for each in file for path in tiles_of(each)] if isinstance(file, list) else []
    outer, member = split_at_archive(file)
    if member:
        return [str(Path(each, member)) for each in tiles_of(outer)]
    path = Path(file)
    if not set(file) & set("*?[") or path.exists():
        return [file]
    folder = next(parent for parent in path.parents if parent.exists())  # its name may hold brackets
    found = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    return sorted(str(folder / each) for each in found if not each.lower().endswith(SIDE_FILES)) or [file]


def geodatabase_of(path: Path) -> Path | None:
    """The folder of the File Geodatabase that the path names, or names a file of."""
    return next((each for each in (path, path.parent) if (each / "a00000001.gdbtable").is_file()), None)


def files_on_disk(file: Any) -> list[str]:
    """The files whose contents decide what is read from a path, a pattern or a list of them."""
    found = []
    for tile in tiles_of(file):
        outer, _ = split_at_archive(tile)
        if folder := geodatabase_of(Path(outer)):
            found += sorted(map(str, folder.glob("*.gdbtabl[ex]")))
        else:
            found.append(outer)
    return found
