"""Small maps for tests."""

import numpy as np
import pytest

from driftlab.maps.grid import Grid
from driftlab.scenario.landscapes import resolve
from driftlab.study.mistakes import validated
from driftlab.study.scenario import MapScenario

UTM = "EPSG:32618"
CORNER = (500_000, 4_000_000)


def transform(size=30, column=0, row=0):
    """North up, starting so many 30 m cells from the corner."""
    return (size, 0, CORNER[0] + 30 * column, 0, -size, CORNER[1] - 30 * row)


def grid(shape, affine, crs=UTM):
    return Grid(shape, affine, pytest.importorskip("rasterio").CRS.from_user_input(crs).to_wkt())


def tiff(path, values, affine=None, crs=UTM, driver="GTiff", **options):
    rasterio = pytest.importorskip("rasterio")
    bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    count, height, width = bands.shape
    affine = rasterio.Affine(*(affine or transform()))
    with rasterio.open(path, "w", driver, width, height, count, crs, affine, bands.dtype, **options) as file:
        file.write(bands)
    return str(path)


def resolved(habitat, onto=None, **keys):
    keys = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}, **keys}
    return resolve(validated(MapScenario, keys), onto=onto)


def demes(habitat, **keys):
    return resolved(habitat, **keys)[0].demes.tolist()


def box(left, top, right, bottom):
    """A polygon, by metres east and south of the corner."""
    x, y = CORNER
    return pytest.importorskip("shapely").box(x + left, y - bottom, x + right, y - top)


def polygons(path, shapes, crs=UTM, layer=None, **columns):
    raw, shapely = pytest.importorskip("pyogrio.raw"), pytest.importorskip("shapely")
    values = [np.array(each, object if isinstance(each[0], str) else None) for each in columns.values()]
    raw.write(
        str(path),
        shapely.to_wkb(shapes),
        values,
        list(columns),
        layer=layer,
        crs=crs,
        geometry_type="Unknown",
    )
    return str(path)


def moved(shape, crs):
    """A polygon of the tests' CRS in another."""
    pyproj, shapely = pytest.importorskip("pyproj"), pytest.importorskip("shapely")
    there = pyproj.Transformer.from_crs(UTM, crs, always_xy=True)
    return shapely.transform(shape, there.transform, interleaved=False)
