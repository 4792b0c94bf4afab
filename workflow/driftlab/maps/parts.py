"""The files that make up a user's input. The plan reads this at every start, so it imports little."""

from pathlib import Path

from driftlab.study.paths import ARCHIVES

POLYGONS = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".fgb", ".gdb")
SELF_CONTAINED = (
    ".npy",
    ".npz",
    ".csv",
    ".tsv",
    ".nc",
    ".py",
    ".gdbtable",
    ".gdbtablx",
    *ARCHIVES,
    *POLYGONS,
)
# What may lie beside a file in place of its suffix, or after it. Asking GDAL would cost a third of a second.
BESIDE = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".gpkg": (".gpkg-wal",),
    ".tif": (".prj", ".tfw", ".tifw", ".wld", ".tab", ".tif.aux.xml", ".tif.msk"),
    ".tiff": (".prj", ".tfw", ".tiffw", ".wld", ".tab", ".tiff.aux.xml", ".tiff.msk"),
    ".asc": (".prj", ".asc.aux.xml"),
    ".txt": (".prj", ".txt.aux.xml"),
}


def parts_of(path: str) -> list[str]:
    """The file, and all that are read with it, such as a `.prj` beside it or the tiles of a `.vrt`."""
    found = [path]
    for part in found:
        found += [other for other in _read_with(part) if other not in found]
    return found


def beside(path: str) -> list[str]:
    """The files of the same name that belong to a map, which may be gzipped."""
    file = Path(path).with_suffix("") if path.lower().endswith(".gz") else Path(path)
    endings = BESIDE.get(file.suffix.lower(), ())
    others = [file.with_name(file.stem + case) for ending in endings for case in (ending, ending.upper())]
    return [str(other) for other in others if other.is_file()]


def projection_file(path: Path) -> Path | None:
    """The `.prj` beside a map, if there is one."""
    return next((each for each in map(path.with_suffix, (".prj", ".PRJ")) if each.is_file()), None)


def _read_with(path: str) -> list[str]:
    suffix = Path(path).suffix.lower()
    if suffix in (*BESIDE, ".gz"):
        return beside(path)
    known = {ending[ending.rindex(".") :] for endings in BESIDE.values() for ending in endings}
    if suffix in (*SELF_CONTAINED, *known) or not Path(path).is_file():
        return []
    import warnings

    import rasterio

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
            return [*raster.files, *map(str, filter(None, [projection_file(Path(path))]))]
    except rasterio.RasterioIOError:
        return []  # the step that reads it says what is wrong
