"""From a habitat map's values to whole individuals in each cell."""

import numpy as np

from driftlab.maps.layers import Layer
from driftlab.maps.raster import first_cells, row_blocks
from driftlab.runtime.errors import InputError
from driftlab.study.scenario import MapScenario

NOTABLE_ROUNDING = 0.01  # of the total
DITHER = 2447445414, 3242174889  # 2**32 over the plastic number's square, and over itself
SPARSE = 4  # individuals in a cell; among cells with fewer, rounding leaves holes in unbroken habitat


def demes_of(habitat: Layer, density: float, largest: int) -> np.ndarray:
    """Counts are rounded half up where that keeps their total, and all else evenly."""
    values, evenly = habitat.values, habitat.grid.chosen or habitat.by_area
    if float(values.max()) * density + (1 if evenly else 0.5) >= largest + 1:
        crowded = values.astype(np.float64) >= (largest + 0.5) / density
        raise InputError(
            f"{habitat.name} with `density: {density:g}` gives more than the limit of {largest:,} "
            f"individuals a cell in {first_cells(crowded | (values == values.max()), values)}; lower "
            "`density` or, if that value marks cells with no data, name it with `nodata_value`"
        )
    demes, exact = rounded(values, density, evenly)
    total = demes.sum(dtype=np.float64)
    if total >= 2.0**63:
        raise InputError(
            f"{habitat.name} gives {total:.3g} individuals, and the limit is 2^63; lower `density`"
        )
    # Errors that cancel stay below the root of the number of cells.
    error = abs(total - exact)
    if not evenly and error > NOTABLE_ROUNDING * exact and error**2 > np.count_nonzero(values):
        return np.minimum(rounded(values, density, evenly=True)[0], largest)
    return demes


def rounded(values: np.ndarray, density: float, evenly: bool) -> tuple[np.ndarray, float]:
    """The values times the density as whole numbers, and their sum before rounding.

    They are rounded half up or, `evenly`, at a threshold that differs from cell to cell. Those thresholds are
    spread over every neighbourhood, so totals survive. Each belongs to its cell, so less habitat never gives
    a cell more individuals, and the same habitat gives it the same.
    """
    demes, exact = np.empty(values.shape, np.int64), 0.0
    for rows in row_blocks(values.shape):
        block = np.multiply(values[rows], density, dtype=np.float64)
        exact += float(block.sum())
        demes[rows] = block + (thresholds(block.shape, rows.start) if evenly else 0.5)
    return demes, exact


def thresholds(shape: tuple[int, ...], first_row: int = 0) -> np.ndarray:
    """Numbers from 0 to 1, one for each cell, that are spread evenly over every neighbourhood."""
    rows, columns = np.ogrid[first_row : first_row + shape[0], : shape[1]]
    steps = (rows * DITHER[0] + columns * DITHER[1] + 2**31) % 2**32 >> 16
    return (steps + 0.5) / 2**16


def empty_small_patches(demes: np.ndarray, habitat: Layer, scenario: MapScenario) -> int:
    """Empty the patches that are under the scenario's `smallest_patch`, and return their individuals."""
    if not scenario.smallest_patch or not demes.any():
        return 0
    small = small_patches(demes, habitat.values, scenario)
    lost, total = demes[small].sum(), demes.sum()
    if lost == total:
        raise InputError(
            f"{habitat.name} has no habitat: none of its patches reaches `smallest_patch: "
            f"{scenario.smallest_patch}`, of {total:,} individuals in all; lower it"
        )
    demes[small] = 0
    return int(lost)


def small_patches(demes: np.ndarray, values: np.ndarray, scenario: MapScenario) -> np.ndarray:
    """The cells of the patches under `smallest_patch`. The demes were rounded from the habitat's `values`."""
    from scipy import ndimage

    from driftlab.maps.patches import in_small_patches

    joined = demes > 0
    if np.count_nonzero(values) > np.count_nonzero(joined):
        # A cell that rounding emptied is still habitat, unless it is a sliver at the edge of denser cells.
        dense = values >= SPARSE / scenario.density
        joined |= (values > 0) & ~ndimage.maximum_filter(dense, 3)
    return in_small_patches(demes, joined, scenario.smallest_patch or 0, scenario.edges)
