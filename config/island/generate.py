"""Invents the default study's island: `python generate.py FOLDER` writes cover.tif and reserves.geojson."""

import json
import sys
from pathlib import Path

import numpy as np
import rasterio.features
import rasterio.warp
import shapely
from scipy import ndimage, optimize

SHAPE, CELL = (450, 660), 10.0  # rows and columns, and metres
CELL_HECTARES = CELL**2 / 1e4
CRS, TRANSFORM = "EPSG:32711", rasterio.Affine(CELL, 0, 497_000, 0, -CELL, 8_675_000)  # in the open Pacific
SEA, COASTAL_FOREST, LOWLAND_FOREST, UPLAND_FOREST, FARMLAND, VILLAGE = range(6)
COLOURS = {
    COASTAL_FOREST: (150, 200, 120),
    LOWLAND_FOREST: (90, 170, 80),
    UPLAND_FOREST: (20, 90, 50),
    FARMLAND: (235, 215, 140),
    VILLAGE: (190, 60, 50),
}
LAND_HECTARES, UPLAND_HECTARES, FARMED_HECTARES, RESERVED_HECTARES = 1400, 160, 400, 160
SMALL_RESERVES, FIELDS = 16, 2500
ROWS, COLUMNS = np.indices(SHAPE)


def roughness(random: np.random.Generator, largest: float) -> np.ndarray:
    """Noise with features of all sizes up to so many metres, and a standard deviation of 1."""
    waves = np.hypot(np.fft.fftfreq(SHAPE[0], CELL)[:, None], np.fft.rfftfreq(SHAPE[1], CELL))
    noise = np.fft.irfft2(np.fft.rfft2(random.normal(size=SHAPE)) / np.hypot(waves, 1 / largest) ** 2, SHAPE)
    return (noise - noise.mean()) / noise.std()


def highest(values: np.ndarray, hectares: float) -> np.ndarray:
    return values >= np.sort(values, axis=None)[-round(hectares / CELL_HECTARES)]


def largest_patch(cells: np.ndarray) -> np.ndarray:
    labels = ndimage.label(cells)[0]
    return labels == np.bincount(labels[cells]).argmax()


def metres_from(row: float, column: float) -> np.ndarray:
    return CELL * np.hypot(ROWS - row, COLUMNS - column)


def land_cover(random: np.random.Generator) -> np.ndarray:
    """A volcano in the west and a plain in the east. Fields spread from villages, along the low ground."""
    dome = -(((ROWS / SHAPE[0] - 0.5) * 2) ** 2 + ((COLUMNS / SHAPE[1] - 0.5) * 2) ** 2)
    height = dome + 1.2 * np.exp(-((metres_from(215, 210) / 800) ** 2)) + 0.2 * roughness(random, 2500)
    land = ndimage.binary_fill_holes(largest_patch(highest(height, LAND_HECTARES)))
    cover = np.where(land, LOWLAND_FOREST, SEA).astype(np.uint8)
    cover[highest(height, UPLAND_HECTARES)] = UPLAND_FOREST

    inland = ndimage.distance_transform_edt(land) * CELL
    shore = np.argwhere(np.abs(inland - 120) < CELL)
    harbours = (
        shore[np.hypot(*(shore - towards).T).argmin()] for towards in [(450, 380), (0, 330), (330, 60)]
    )
    walk = np.min([metres_from(*harbour) for harbour in harbours], axis=0)
    appeal = -walk / 1000 - 0.8 * height + 0.35 * roughness(random, 900)
    # Whole fields are cleared, each of which is the land nearest to one of some random points.
    between = np.ones(SHAPE, bool)
    between.flat[random.choice(between.size, FIELDS, replace=False)] = False
    field = tuple(ndimage.distance_transform_edt(between, return_distances=False, return_indices=True))
    cover[highest(np.where(cover == LOWLAND_FOREST, appeal[field], -np.inf), FARMED_HECTARES)] = FARMLAND
    cover[(cover == LOWLAND_FOREST) & (inland < 250 + 70 * height)] = COASTAL_FOREST
    cover[land & (walk[field] < 170)] = VILLAGE
    return cover


def reserve(
    random: np.random.Generator, free: np.ndarray, room: np.ndarray, hectares: float
) -> shapely.Polygon:
    """An uneven polygon where there is most `room`, around so many hectares of the `free` forest."""
    row, column = np.unravel_index(room.argmax(), SHAPE)
    angles = (np.arange(7) + random.uniform(0, 0.6, 7)) * 2 * np.pi / 7
    corners = np.transpose([np.cos(angles), np.sin(angles)]) * random.uniform(0.85, 1.15, (7, 1))

    def of_radius(metres: float) -> shapely.Polygon:
        return shapely.Polygon(np.array(rasterio.transform.xy(TRANSFORM, row, column)) + metres * corners)

    def surplus(metres: float) -> float:
        return (free & inside(of_radius(metres))).sum() * CELL_HECTARES - hectares

    return of_radius(optimize.bisect(surplus, CELL, 2000, xtol=0.1))


def inside(polygon: shapely.Polygon) -> np.ndarray:
    return rasterio.features.geometry_mask([polygon], SHAPE, TRANSFORM, invert=True)


def reserves(random: np.random.Generator, lowland: np.ndarray) -> list[tuple[str, str, shapely.Polygon]]:
    """The name, plan and outline of each. Both plans protect the same area of the `lowland` forest."""
    room = ndimage.gaussian_filter(lowland.astype(float), 500 / CELL)
    found = [("Eastern Plain", "one large", reserve(random, lowland, room, RESERVED_HECTARES))]
    wooded, free = ndimage.uniform_filter(lowland.astype(float), 30) > 0.9, lowland
    apart = np.full(SHAPE, 1e4) + COLUMNS
    for number in range(1, SMALL_RESERVES + 1):
        grove = reserve(random, free, apart * wooded, RESERVED_HECTARES / SMALL_RESERVES)
        found.append((f"Grove {number}", "many small", grove))
        free = free & ~inside(grove)
        apart = np.minimum(apart, ndimage.distance_transform_edt(~inside(grove)))
    return found


def write(folder: Path) -> None:
    random = np.random.default_rng(1)
    cover = land_cover(random)
    place = {"crs": CRS, "transform": TRANSFORM, "nodata": SEA, "compress": "deflate", "tiled": True}
    with rasterio.open(folder / "cover.tif", "w", "GTiff", *SHAPE[::-1], 1, dtype="uint8", **place) as file:
        file.write_colormap(1, COLOURS)
        file.write(cover, 1)
    features = (
        {
            "type": "Feature",
            "properties": {"NAME": name, "PLAN": plan},
            "geometry": rasterio.warp.transform_geom(CRS, "EPSG:4326", outline, precision=6),
        }
        for name, plan, outline in reserves(random, np.isin(cover, [COASTAL_FOREST, LOWLAND_FOREST]))
    )
    lines = ",\n".join(map(json.dumps, features))
    (folder / "reserves.geojson").write_text(f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    write(Path(sys.argv[1]))
