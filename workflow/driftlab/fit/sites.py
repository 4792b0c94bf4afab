"""The cells of a landscape that a census's sites cover."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from driftlab.census.places import MOST_CELLS, sites_of
from driftlab.maps.projections import in_local_metres, project
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.scenario.scenario_file import Setup
from driftlab.study.census import Observed
from driftlab.study.experiment import Experiment

MOST_SITES = 3000


def cell_size(settings: Observed, setup: Setup) -> float | None:
    grid = setup.grid
    return settings.cell_size or (grid.cell_size() if grid and grid.transform else setup.cell_size)


def site_cells(
    individuals: pd.Series, counted: np.ndarray, experiment: Experiment, setup: Setup
) -> tuple[pd.DataFrame, np.ndarray]:
    """The x, y and site of each cell, and the sites' centres in metres. `individuals` is by site's name.

    A site has the cells whose centres lie in it, or else the one that holds its own centre.
    """
    settings, grid = experiment.observed, setup.grid
    assert settings
    if len(individuals) > MOST_SITES:
        raise InputError(f"{settings.sites} has over {MOST_SITES:,} sites; join neighbouring ones")
    sites, crs = sites_of(settings, individuals.index, counted)
    if grid and grid.transform:
        if grid.in_degrees or settings.cell_size or any([*settings.corner, *settings.origin]):
            raise InputError(
                "observed: on a georeferenced map, sites lie at their own coordinates; use a projected map "
                "or `grid`, and no `cell_size`, `corner` or `origin`"
            )
        side = np.sqrt(abs(np.linalg.det(grid.affine)))  # of a cell, in the map's units
        size = grid.square_size or side
        low = project(sites["x"], sites["y"], crs or grid.source_crs or grid.crs, grid.crs).T * size / side
        sides = _sides(sites, individuals, size, experiment, setup)
        corners = np.array([np.column_stack(grid.to_cells(*(x * side / size).T)) for x in (low, low + sides)])
    elif stated := cell_size(settings, setup):
        low = in_local_metres(sites["x"], sites["y"], crs) if crs else sites[["x", "y"]].to_numpy()
        sides = _sides(sites, individuals, stated, experiment, setup)
        # The open plane is the same everywhere, so the sites may as well start at a cell's corner.
        anywhere = experiment.scenario.kind == "infinite" and not any(settings.corner)
        corner = low.min(axis=0) if anywhere else settings.corner
        corners = (np.array([low, low + sides]) - corner) / stated + settings.origin
    else:
        raise InputError("observed.sites is in metres, so cells need a size; give the scenario's `cell_size`")
    if not np.abs(corners).max() < 2**31 or np.prod(np.ptp(corners, axis=0), axis=1).sum() > MOST_CELLS:
        raise InputError(f"{settings.sites}: the sites are too large or too far apart; check their units")
    if not crs:
        _check_apart(low, sides, settings)
    first, end = np.asarray(np.ceil(np.sort(corners, axis=0) - 0.5), np.int64)
    first = np.where(end > first, first, np.floor(corners.mean(axis=0)).astype(np.int64))
    cells = [
        np.column_stack([start + np.indices(shape).reshape(2, -1).T, np.full(shape.prod(), site)])
        for site, (start, shape) in enumerate(zip(first, np.maximum(end - first, 1), strict=True))
    ]
    return pd.DataFrame(np.concatenate(cells), columns=["x", "y", "site"]), low + sides / 2


def _sides(
    sites: pd.DataFrame, individuals: pd.Series, size: float, experiment: Experiment, setup: Setup
) -> np.ndarray:
    """Each site's width and height. Where none are given, it is the square that holds its individuals."""
    settings, fraction = experiment.observed, experiment.sample.fraction
    assert settings
    if settings.extent:
        return np.tile(settings.extent, (len(sites), 1))
    if "width" in sites:
        if (flat := (sites[["width", "height"]] <= 0).any(axis=1)).any():
            raise InputError(
                f"{settings.sites}, line {flat.idxmax()}: `width` and `height` should be above 0"
            )
        return sites[["width", "height"]].to_numpy()
    deme = setup.sample.size / setup.sample.lengths.sum() / (fraction if isinstance(fraction, float) else 1)
    sides = size * np.ceil(np.sqrt(individuals.to_numpy().clip(1) / deme))
    say_read(
        str(settings.sites),
        f"no sizes, so each plot is the square that holds its individuals at the scenario's density, "
        f"{sides.min():,.0f} to {sides.max():,.0f} m wide",
    )
    return np.column_stack([sides, sides])


def _check_apart(low: np.ndarray, sides: np.ndarray, settings: Observed) -> None:
    """Degrees or kilometres that pass for metres pile the sites up. Repeated visits share one place."""
    places, first = np.unique(low, axis=0, return_index=True)
    nearest = KDTree(places).query(places, k=2, p=np.inf)[0][:, 1]
    if (nearest < sides[first].min(axis=1) / 2).mean() > 0.5:
        raise InputError(
            f"{settings.sites}: most sites overlap, so `{settings.x}` and `{settings.y}` may not be metres. "
            "If they are degrees of longitude and latitude, add `crs: EPSG:4326` to `observed`"
        )
