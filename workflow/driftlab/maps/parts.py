"""The files that make up a user's input. The plan reads this at every start, so it imports little."""

from pathlib import Path

SELF_CONTAINED = (".npy", ".npz", ".csv", ".tsv", ".nc", ".py")


def parts_of(path: str) -> list[str]:
    """The file, and all that are read with it, such as a `.prj` beside it or the tiles of a `.vrt`."""
    found = [path]
    for part in found:
        found += [other for other in _read_with(part) if other not in found]
    return found


def _read_with(path: str) -> list[str]:
    if Path(path).suffix.lower() in SELF_CONTAINED or not Path(path).is_file():
        return []
    import warnings

    import rasterio

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
            return raster.files
    except rasterio.RasterioIOError:
        return []  # the step that reads it says what is wrong
