"""The layers of shapefiles, GeoPackages, geodatabases and other files of features."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.maps import projections
from driftlab.maps.parts import POLYGONS, beside
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile, Polygons
from driftlab.study.paths import tiles_of


@dataclass(frozen=True)
class Table:
    """One layer of one file."""

    layer: str
    crs: str | None
    geometries: np.ndarray  # as WKB
    columns: dict[str, np.ndarray]
    extra_points: bool  # it was not asked for, but lies beside the polygons

    def column(self, wanted: str) -> np.ndarray | None:
        """In any letter case."""
        keys = [wanted, *(key for key in self.columns if key.casefold() == wanted.casefold())]
        return next((self.columns[key] for key in keys if key in self.columns), None)


def are_polygons(source: MapFile | Polygons, paths: list[Path], name: str) -> bool:
    """Whether the files, or the layer that is chosen in them, hold features and no raster."""
    if source.layer and (named := [path for path in paths if source.layer in (path.stem, path.name)]):
        paths = named
    if len(kinds := {_has_features(source, path, name) for path in paths}) > 1:
        held = ", ".join(path.name for path in paths)
        raise InputError(
            f"{name} mixes polygons and rasters ({held:.300}); name files of one kind, as in "
            "`download.zip/FILE` for one within an archive"
        )
    return kinds == {True}


def _has_features(source: MapFile | Polygons, path: Path, name: str) -> bool:
    import sqlite3

    if path.suffix.lower() != ".gpkg":
        return path.suffix.lower() in POLYGONS
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            kinds = dict(database.execute("SELECT table_name, data_type FROM gpkg_contents"))
    except sqlite3.Error:
        return True  # its reader says what is wrong
    rasters = [key for key, kind in kinds.items() if kind in ("tiles", "2d-gridded-coverage")]
    features = [key for key, kind in kinds.items() if kind == "features"]
    if source.layer in (*rasters, *features) or not rasters:
        return source.layer not in rasters
    if features and (isinstance(source, Polygons) or source.where or source.attribute):
        return True
    if source.layer or len(rasters) + len(features) > 1:
        raise InputError(
            f"{name} holds rasters ({', '.join(rasters)}) and features ({', '.join(features) or 'none'}); "
            "choose one with `{file: ..., layer: NAME}`"
        )
    return False


def read_tables(source: MapFile | Polygons, paths: list[Path], name: str) -> list[Table]:
    """The layers of the chosen name, or else the only one with areas and any with points."""
    layers = []
    for path in (path for path in paths if path.suffix.lower() in POLYGONS):
        with _reading(path, name) as pyogrio:
            layers += [(path, str(key), str(kind)) for key, kind in pyogrio.list_layers(path) if kind]
    names = ", ".join(dict.fromkeys(key for _, key, _ in layers)) or "none"
    if source.layer is not None:
        if chosen := [_table(source, path, key, name) for path, key, _ in layers if key == source.layer]:
            return chosen
        raise InputError(f"{name} has no layer {source.layer!r}; its layers are: {names:.600}")
    points = [layer for layer in layers if "Point" in layer[2]]
    main = [layer for layer in layers if layer not in points and "Line" not in layer[2]] or points or layers
    # A large download comes in parts that hold the same layer, at most with the part's number in its name.
    distinct = {re.sub(r"_\d(?!\d)", "", key) for _, key, _ in main}
    in_parts = len(distinct) == 1 and len({path.parent for path, _, _ in main}) == len(main)
    if not (in_parts or 0 < len(main) <= len(tiles_of(source.file))):
        raise InputError(
            f"{name} has {len(layers)} layers; choose with `{{file: ..., layer: NAME}}` among: {names:.600}"
        )
    return [
        _table(source, path, key, name, extra_points=(path, key, kind) not in main)
        for path, key, kind in dict.fromkeys(main + points)
    ]


def _table(
    source: MapFile | Polygons, path: Path, layer: str, name: str, extra_points: bool = False
) -> Table:
    with _reading(path, name) as pyogrio:
        meta, _, geometries, columns = pyogrio.raw.read(path, layer=layer, datetime_as_string=True)
    crs = source.crs or meta["crs"]
    by_name = dict(zip(meta["fields"], columns, strict=True))
    return Table(layer, crs and projections.stated(crs), geometries, by_name, extra_points)


@contextlib.contextmanager
def _reading(path: Path, name: str) -> Iterator[Any]:
    import pyogrio.raw

    if path.suffix.lower() == ".shp":
        found = [Path(other).suffix.lower() for other in beside(str(path))]
        if ".shx" not in found:
            raise InputError(
                f"{name} lacks {path.stem}.shx, which is part of a shapefile; copy all its files. Beside it "
                f"are: {', '.join(found) or 'none'}"
            )
        with path.open("rb") as file:  # GDAL takes the shapes beyond a file's end for empty ones
            if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                raise InputError(f"{name} is shorter than its header states; copy or download it again")
    try:
        with warnings.catch_warnings(action="ignore"):  # of rings that are repaired, and of heights
            yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeDecodeError) as error:
        reason = str(error).split(";")[0]
        raise InputError(f"{name} cannot be read as polygons ({reason}); check that it is whole") from None
