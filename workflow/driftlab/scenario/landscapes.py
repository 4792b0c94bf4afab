"""From a study's scenario to the landscape that the engines simulate."""

import math
from dataclasses import replace

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence import landscape as plain
from driftlab.maps.around import read_around
from driftlab.maps.grid import Grid
from driftlab.maps.layers import Layer, noise_field, read_layer
from driftlab.maps.matrix import read_matrix
from driftlab.maps.raster import first_cells, row_blocks
from driftlab.maps.repair import repaired_demes, repaired_matrix
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.runtime.errors import InputError, log
from driftlab.scenario import own_scenario
from driftlab.scenario.dispersal import kernel_of, typical_sigma
from driftlab.scenario.own_scenario import Landscape
from driftlab.scenario.reproduction import with_reproduction
from driftlab.study.maps import LEAST, MOST, MapFile, NoiseMap
from driftlab.study.scenario import InfiniteScenario, MapScenario, Scenario

LARGEST_KERNEL_DEME = 2**32 - 1
LARGEST_MATRIX_DEME = 2**40
WIDEST_TURNOVER = 2**30  # the fastest habitat cell's over the slowest's
NOTABLE_ROUNDING = 0.01
JOINING, SCATTERED = 3, 0.25  # sigmas across a cell; and the share of it that is habitat
DITHER = 2447445414, 3242174889  # 2**32 over the plastic number's square, and over itself


def resolve(
    scenario: Scenario, backend: Backend = "cpu", onto: Grid | None = None
) -> tuple[Landscape, Grid | None]:
    """The landscape and, for a map, its grid. An older epoch's maps are brought `onto` the present grid."""
    match scenario.kind:
        case "non_spatial":
            return plain.NonSpatial(scenario.individuals), None
        case "spatially_implicit":
            return plain.SpatiallyImplicit(scenario.local, scenario.metacommunity, scenario.migration), None
        case "infinite":
            return plain.Infinite(
                kernel_of(scenario.dispersal, scenario.cell_size), _infinite_deme(scenario)
            ), None
        case "noise":
            return plain.Noise(kernel_of(scenario.dispersal), noise_field(scenario)), None
        case "map":
            return _map(scenario, backend, onto)
        case "own":
            return own_scenario.read(scenario), None


def _map(scenario: MapScenario, backend: Backend, onto: Grid | None) -> tuple[plain.Landscape, Grid]:
    habitat = read_layer(scenario.habitat, "habitat", onto, backend, scenario.grid)
    grid, dispersal = habitat.grid, scenario.dispersal
    largest = LARGEST_MATRIX_DEME if dispersal.kind == "matrix" else LARGEST_KERNEL_DEME
    demes = _without_small_patches(_demes(habitat, scenario.density, largest), scenario, habitat.name)
    turnover: float | np.ndarray
    if isinstance(scenario.turnover, float):
        rates, turnover = None, scenario.turnover
    else:
        rates = read_layer(scenario.turnover, "turnover", grid, backend)
        turnover = np.require(rates.values, np.float64, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])
    landscape: plain.KernelMap | plain.MatrixMap
    if dispersal.kind == "matrix":
        matrix, name = read_matrix(dispersal.file, grid)
        demes = repaired_demes(demes, turnover, matrix, scenario.repair)
        _check_habitat(demes, habitat, scenario.density)
        _check_turnover(rates, demes, "or write `repair: fix`")
        landscape = plain.MatrixMap(demes, turnover, repaired_matrix(matrix, demes, scenario.repair, name))
    else:
        _check_habitat(demes, habitat, scenario.density)
        _check_turnover(rates, demes, "or remove them from the habitat")
        landscape = plain.KernelMap(demes, turnover, kernel_of(dispersal, grid, habitat.name), scenario.edges)
        landscape = _with_outside(landscape, scenario, grid, backend)
    if scenario.reproduction:
        factors = read_layer(scenario.reproduction, "reproduction", grid, backend)
        landscape = with_reproduction(landscape, factors)
    if grid.chosen and not onto:
        _warn_of_joined_patches(demes, scenario, grid)
    try:
        grid.check_position(habitat.name)
    except InputError as doubt:
        log.warning("%s. The simulation counts in cells and is not affected", doubt)
    return landscape, grid


def _with_outside(
    landscape: plain.KernelMap, scenario: MapScenario, grid: Grid, backend: Backend
) -> plain.KernelMap:
    if scenario.outside == 0:
        return replace(landscape, edges="closed")
    if scenario.outside is None or isinstance(scenario.outside, int):
        return replace(landscape, outside=scenario.outside)
    layer, *place = read_around(scenario.outside, grid, backend)
    coarse = _demes(layer, scenario.density, LARGEST_KERNEL_DEME)
    _check_habitat(coarse, layer, scenario.density)
    beyond = plain.mean_deme(coarse) if scenario.beyond is None else scenario.beyond
    return replace(landscape, outside=beyond, surroundings=plain.Surroundings(coarse, *place))


def _infinite_deme(scenario: InfiniteScenario) -> int:
    if not (scenario.per_hectare and scenario.cell_size):
        return scenario.deme
    exact = scenario.per_hectare * scenario.cell_size**2 / SQUARE_METRES_PER_HECTARE
    found = f"`per_hectare` gives {exact:.4g} individuals in a cell of {scenario.cell_size:g} m"
    deme = min(max(math.floor(exact + 0.5), 1), LARGEST_KERNEL_DEME)
    remedy = f"`cell_size: {scenario.cell_size * math.sqrt(deme / exact):.6g}` would give {deme:,} exactly"
    if not 0.5 <= exact <= LARGEST_KERNEL_DEME:
        raise InputError(f"{found}, which holds from 1 to {LARGEST_KERNEL_DEME:,}; {remedy}")
    if abs(deme - exact) > NOTABLE_ROUNDING * exact:
        log.warning("%s, and rounding changes that by %+.1f%%; %s", found, 100 * (deme / exact - 1), remedy)
    return deme


def _demes(habitat: Layer, density: float, largest: int) -> np.ndarray:
    values = habitat.values
    if float(values.max()) * density + (1 if habitat.grid.chosen else 0.5) >= largest + 1:
        crowded = values.astype(np.float64) >= (largest + 0.5) / density
        raise InputError(
            f"{habitat.name} with `density: {density:g}` gives more than the limit of {largest:,} "
            f"individuals a cell in {first_cells(crowded | (values == values.max()), values)}; lower "
            "`density` or, if that value marks cells with no data, name it with `nodata_value`"
        )
    demes = np.empty(values.shape, np.int64)
    exact = 0.0
    for rows in row_blocks(values.shape):
        block = np.multiply(values[rows], density, dtype=np.float64)
        exact += float(block.sum())
        demes[rows] = _whole(block, rows.start, habitat.grid)
    total = demes.sum(dtype=np.float64)
    if total >= 2.0**63:
        raise InputError(
            f"{habitat.name} gives {total:.3g} individuals, and the limit is 2^63; lower `density`"
        )
    if total and abs(total - exact) > NOTABLE_ROUNDING * exact and not habitat.grid.chosen:
        log.warning(
            "%s: rounding to whole individuals changes the total from %.1f to %d (%+.1f%%), and empties %d "
            "of %d cells; add `grid: {}` to the scenario, which keeps the total",
            habitat.name,
            exact,
            total,
            100 * (total / exact - 1),
            np.count_nonzero(values) - np.count_nonzero(demes),
            np.count_nonzero(values),
        )
    return demes


def _whole(individuals: np.ndarray, first_row: int, grid: Grid) -> np.ndarray:
    """Rounded half up or, on a chosen grid, at a threshold that differs from cell to cell.

    The thresholds are spread evenly over every neighbourhood, so totals survive. Each belongs to its cell,
    so less habitat never gives a cell more individuals, and the same habitat gives it the same.
    """
    return individuals + (thresholds(individuals.shape, first_row) if grid.chosen else 0.5)


def thresholds(shape: tuple[int, ...], first_row: int = 0) -> np.ndarray:
    rows, columns = np.ogrid[first_row : first_row + shape[0], : shape[1]]
    steps = (rows * DITHER[0] + columns * DITHER[1] + 2**31) % 2**32 >> 16
    return (steps + 0.5) / 2**16


def individuals_in(
    mask: MapFile | NoiseMap, scenario: MapScenario, grid: Grid, backend: Backend
) -> np.ndarray:
    """The habitat's individuals that lie in a mask, which may cut through the grid's cells."""
    inside = read_layer(scenario.habitat, "habitat", grid, backend, scenario.grid, mask)
    return _whole(inside.values * scenario.density, 0, grid).astype(np.int64)


def _without_small_patches(demes: np.ndarray, scenario: MapScenario, name: str) -> np.ndarray:
    if not scenario.smallest_patch or not demes.any():
        return demes
    from driftlab.maps.patches import in_small_patches

    small = in_small_patches(demes, scenario.smallest_patch, scenario.edges)
    lost, total = demes[small].sum(), demes.sum()
    if lost == total:
        raise InputError(
            f"{name} has no habitat: none of its patches reaches `smallest_patch: "
            f"{scenario.smallest_patch}`, of {total:,} individuals in all; lower it"
        )
    log.info("%s: `smallest_patch` leaves out %d individuals (%.2g%%)", name, lost, 100 * lost / total)
    demes[small] = 0
    return demes


def _warn_of_joined_patches(demes: np.ndarray, scenario: MapScenario, grid: Grid) -> None:
    """A cell is well mixed, so one that is mostly empty and wider than a jump hides isolated patches."""
    density, dispersal = getattr(scenario.habitat, "per_hectare", None), scenario.dispersal
    if not isinstance(density, float) or dispersal.kind == "matrix" or dispersal.units != "m":
        return
    size, sigma = grid.middle_size, typical_sigma(dispersal)
    full = density * scenario.density * size**2 / SQUARE_METRES_PER_HECTARE
    scattered = demes[demes < SCATTERED * full].sum() / demes.sum()
    if size > JOINING * sigma > 0 and scattered > SCATTERED:
        log.warning(
            "%.0f%% of the individuals are in cells of %.4g m that are mostly not habitat. A cell joins the "
            "patches in it, which jumps of about %.3g m would keep apart, so richness may come out too low; "
            "compare with a smaller `grid.cell_size`",
            100 * scattered,
            size,
            sigma,
        )


def _check_habitat(demes: np.ndarray, habitat: Layer, density: float) -> None:
    if cells := np.count_nonzero(demes):
        log.info(
            "%s: %d individuals, %d habitat cells, %d nodata cells; %s",
            habitat.name,
            demes.sum(),
            cells,
            habitat.nodata,
            habitat.grid,
        )
        return
    highest = float(habitat.values.max())
    if not highest:
        cause = (
            f"{habitat.nodata:,} cells are nodata and the rest are 0; check its band and nodata value, and "
            "what `within`, `without` and `grid.region` leave"
        )
    elif highest * density < 0.5:
        cause = f"its largest value, {highest:g}, times `density: {density:g}` rounds to 0; raise `density`"
    else:
        cause = "`repair` removed it all, for want of dispersal or turnover; check those maps"
    raise InputError(f"{habitat.name} has no habitat: {cause}")


def _check_turnover(turnover: Layer | None, demes: np.ndarray, remedy: str) -> None:
    if turnover is None:
        return
    habitat = demes > 0
    rates = turnover.values[habitat]
    slowest, fastest = float(rates.min()), float(rates.max())
    if not slowest:
        raise InputError(
            f"{turnover.name} gives zero turnover, or none, to habitat in "
            f"{first_cells(habitat & (turnover.values == 0))}; give them a positive rate, {remedy}"
        )
    if slowest < LEAST or fastest > MOST:
        raise InputError(
            f"{turnover.name} runs from {slowest:g} to {fastest:g} over the habitat, and the limits are "
            f"{LEAST:g} and {MOST:g}; check its units and its nodata value"
        )
    if fastest > slowest * WIDEST_TURNOVER:
        slow = habitat & (turnover.values < np.float64(fastest / WIDEST_TURNOVER))
        raise InputError(
            f"{turnover.name} reaches {fastest:g}, over 2^30 times the turnover in "
            f"{first_cells(slow, turnover.values)}; keep the habitat's rates within that factor"
        )
    log.info(
        "%s: %g to %g over the habitat, %d nodata cells", turnover.name, slowest, fastest, turnover.nodata
    )
