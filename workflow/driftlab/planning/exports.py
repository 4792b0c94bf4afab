"""A plan for a GIS: a GeoTIFF on the habitat map's own cells, and a GeoPackage of its units."""

import warnings
from dataclasses import asdict

import numpy as np
import pandas as pd

from driftlab.maps.geotiff import write_bands
from driftlab.planning.parcels import holds_polygons, read_polygons
from driftlab.planning.summary import MEANINGS, worth_of
from driftlab.planning.units import Units, read
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike, atomic
from driftlab.study.maps import MapFile
from driftlab.study.plans import LandPlan

LAYER = "units"


def export_plan(
    units: PathLike, chosen: PathLike, plan: LandPlan, geotiff: PathLike, geopackage: PathLike
) -> None:
    land, choice = read(units), artefacts.read(chosen)
    maps = {"chosen": choice["chosen"].values.astype(np.int32), "rank": choice["rank"].values}
    for gain in choice["gain"].transpose("speciation", "unit"):
        setting = f", speciation {gain['speciation'].item()!r}" if choice.sizes["speciation"] > 1 else ""
        maps[f"worth{setting}"] = worth_of(gain.values, land.hectares)
    bands = {name: np.append(values, np.nan).astype(np.float32)[land.place] for name, values in maps.items()}
    meanings = {name: MEANINGS[name] for name in ("chosen", "rank", "worth")}
    write_bands(bands, asdict(land.grid), (0, 0), geotiff, **meanings)
    own = maps | {key: getattr(land, key) for key in ("hectares", "cost", "locked_in", "locked_out")}
    _write_units(land, plan, pd.DataFrame({"unit": land.name, **own}), geopackage)


def _write_units(land: Units, plan: LandPlan, results: pd.DataFrame, path: PathLike) -> None:
    """The user's polygons keep their own columns and CRS. Where a name is taken, ours starts with `plan_`."""
    import pyogrio.raw
    import shapely

    if isinstance(plan.units, MapFile) and holds_polygons(plan.units, "units"):
        shapes, table, names = read_polygons(plan.units)
        parts, owners, crs = shapes.geometries, np.searchsorted(table.index, shapes.values), shapes.crs
        unit = pd.Index(land.name).get_indexer(names)
    else:
        (parts, owners), crs = _outlines(land), land.grid.crs
        unit = np.arange(len(land.name))
        table = pd.DataFrame(index=unit)
    order, kept = np.argsort(owners, kind="stable"), unit >= 0
    geometries = shapely.multipolygons(parts[order], indices=owners[order])[kept]
    columns: dict[str, np.ndarray] = {}
    for name, values in [*table[kept].items(), *results.iloc[unit[kept]].items()]:
        if not pd.api.types.is_numeric_dtype(values):
            values = (
                values.astype(object).map(str, na_action="ignore").astype(object).where(values.notna(), None)
            )
        columns[_unused(str(name), columns)] = values.to_numpy()
    with warnings.catch_warnings(action="ignore"), atomic(path) as temporary:  # of a map with no CRS
        pyogrio.raw.write(
            str(temporary),
            shapely.to_wkb(geometries),
            list(columns.values()),
            list(columns),
            layer=LAYER,
            driver="GPKG",
            geometry_type="MultiPolygon",
            crs=crs,
            dataset_options={"VERSION": "1.2"},  # older programs warn of later ones
            layer_options={"FID": _unused("fid", columns), "GEOMETRY_NAME": _unused("geom", columns)},
        )


def _unused(name: str, columns: dict[str, np.ndarray]) -> str:
    while name.casefold() in map(str.casefold, columns):
        name = f"plan_{name}"
    return name


def _outlines(land: Units) -> tuple[np.ndarray, np.ndarray]:
    """The polygons of the cells of all units, and the unit of each."""
    import shapely.geometry
    from rasterio import Affine, features

    found = features.shapes(land.place, land.place >= 0, transform=Affine(*land.grid.affine[:2].flat))
    parts, owners = zip(
        *((shapely.geometry.shape(outline), int(unit)) for outline, unit in found), strict=True
    )
    return np.array(parts), np.array(owners)
