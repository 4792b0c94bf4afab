"""Coarsening and cropping a generated tile that is laid out like ESA WorldCover's."""

import functools
import importlib.util
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.timing import peaks
from driftlab.maps.grid import WGS84, Grid
from driftlab.scenario.landscapes import resolve
from driftlab.study.benchmarks.maps import MapsSuite
from driftlab.study.scenario import MapScenario

STEP, WEST, NORTH = 1 / 12_000, 21.0, 48.0  # degrees
BLOCK = 1024
FOREST, PER_HECTARE = 10, 500
TOLERANCE = 1e-3


def run(bench: Bench, settings: MapsSuite) -> None:
    case = {"side": settings.side, "cell_size": settings.cell_size}
    if absent := [name for name in ("rasterio", "pyproj", "shapely") if not importlib.util.find_spec(name)]:
        bench.not_run("coarsen", case, f"{absent[0]} is not installed", backend="cpu")
        return
    tile = Grid((settings.side,) * 2, (STEP, 0, WEST, 0, -STEP, NORTH), WGS84)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cover.tif")
        _write(path, tile)

        def gridded(**keys: Any) -> Any:
            habitat = {"file": path, "classes": FOREST, "per_hectare": PER_HECTARE}
            grid = {"cell_size": settings.cell_size, **keys}
            scenario = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}}
            return resolve(MapScenario.model_validate(scenario | {"grid": grid}))

        def holds(cells: range) -> Callable[[Any], bool]:
            return lambda found: abs(found[0].demes.sum() / _trees(tile, cells) - 1) < TOLERANCE

        timed = functools.partial(
            bench.time, case=case, backend="cpu", warm_up=False, processed=tile.cells, unit="cells"
        )
        middle = range(settings.side * 9 // 20, settings.side * 11 // 20)  # 1% of the tile
        west, north = tile.to_map(middle.start, middle.start)
        east, south = tile.to_map(middle.stop, middle.stop)
        region = [west, south, east, north]
        gridded(region=region)  # compiles
        (_, target), most = peaks(gridded)
        note = f"the process held at most {most['peak_bytes'] / 1e9:.2f} GB"
        timed("coarsen", call=gridded, check=holds(range(settings.side)), note=note)
        timed("crop", call=lambda: gridded(region=region), check=holds(middle), processed=tile.cells / 100)
        mean = _cover(np.arange(settings.side), np.arange(min(settings.side, 4 * BLOCK))[::7]).mean()
        timed(
            "coarsen",
            call=lambda: _averaged(path, target),
            check=lambda found: abs(np.nanmean(found) / mean - 1) < 0.02,
            implementation="gdal",
        )


def _pattern() -> np.ndarray:
    """Fields of six classes. One cell in twenty is stray, so hardly a coarse cell is of one class."""
    random = np.random.default_rng(0)
    fields = random.integers(1, 7, (BLOCK // 32,) * 2).repeat(32, 0).repeat(32, 1)
    stray = random.random(fields.shape) < 0.05
    return 10 * np.where(stray, random.integers(1, 7, fields.shape), fields).astype(np.uint8)


def _cover(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return _pattern()[np.ix_(rows % BLOCK, columns % BLOCK)]


def _trees(tile: Grid, cells: range) -> float:
    """In the square of these rows and columns, counted in the tile's own cells."""
    places = np.array(cells)
    by_row = (_pattern() == FOREST) @ np.bincount(places % BLOCK, minlength=BLOCK)
    return float(by_row[places % BLOCK] @ tile.cell_areas()[places, 0]) * PER_HECTARE / 1e4


def _write(path: Path, tile: Grid) -> None:
    import rasterio

    pattern, place = _pattern(), {"crs": tile.crs, "transform": rasterio.Affine(*tile.affine[:2].flat)}
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "compress": "deflate", "zlevel": 1}
    with (
        rasterio.Env(GDAL_CACHEMAX=64 << 20),
        rasterio.open(path, "w", "GTiff", *tile.shape, 1, dtype="uint8", nodata=0, **place, **layout) as file,
    ):
        for _, window in file.block_windows():
            file.write(pattern[: window.height, : window.width], 1, window=window)


def _averaged(path: Path, target: Grid) -> np.ndarray:
    """What `gdalwarp -r average` does. It averages the codes, and so is spared picking a class."""
    import rasterio.warp

    found = np.empty(target.shape, np.float32)
    with rasterio.open(path) as file:
        rasterio.warp.reproject(
            rasterio.band(file, 1),
            found,
            dst_transform=rasterio.Affine(*target.affine[:2].flat),
            dst_crs=target.crs,
            dst_nodata=np.nan,
            resampling=rasterio.enums.Resampling.average,
        )
    return found
