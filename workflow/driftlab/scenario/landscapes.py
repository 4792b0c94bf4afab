"""From a study's scenario to the landscape that the engines simulate."""

import math
from dataclasses import replace

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence import landscape as plain
from driftlab.maps.around import read_around
from driftlab.maps.gaps import without_data
from driftlab.maps.grid import Grid
from driftlab.maps.layers import Layer, noise_field, read_layer
from driftlab.maps.matrix import read_matrix
from driftlab.maps.raster import first_cells
from driftlab.maps.repair import repaired_demes, repaired_matrix
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.runtime.readings import say_read
from driftlab.scenario import own_scenario
from driftlab.scenario.dispersal import kernel_of, typical_sigma
from driftlab.scenario.habitat import Land
from driftlab.scenario.individuals import NOTABLE_ROUNDING, demes_of, empty_small_patches, rounded
from driftlab.scenario.own_scenario import Landscape
from driftlab.scenario.reproduction import with_reproduction
from driftlab.study.maps import LEAST, MOST, MapFile, NoiseMap
from driftlab.study.names import number
from driftlab.study.scenario import InfiniteScenario, MapScenario, Scenario

LARGEST_KERNEL_DEME = 2**32 - 1
LARGEST_MATRIX_DEME = 2**40
WIDEST_TURNOVER = 2**30  # the fastest habitat cell's over the slowest's
JOINING, SCATTERED = 3, 0.25  # sigmas across a cell; and the share of it that is habitat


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
            habitat = read_layer(scenario.habitat, "habitat", onto, backend, scenario.grid)
            landscape = on_habitat(scenario, habitat, backend)
            if habitat.grid.chosen and not onto:
                warn_of_joined_patches(landscape.demes, scenario, habitat.grid)
            return landscape, habitat.grid
        case "own":
            return own_scenario.read(scenario), None


def on_habitat(scenario: MapScenario, habitat: Layer, backend: Backend) -> plain.KernelMap | plain.MatrixMap:
    """The landscape of a map scenario whose habitat has been read."""
    grid, dispersal = habitat.grid, scenario.dispersal
    largest = LARGEST_MATRIX_DEME if dispersal.kind == "matrix" else LARGEST_KERNEL_DEME
    demes = demes_of(habitat, scenario.density, largest)
    in_specks = empty_small_patches(demes, habitat, scenario)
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
        barren = (demes > 0) & (factors.values == 0)
        if barren.any() and (unknown := barren & without_data(scenario.reproduction, grid)).any():
            raise InputError(
                f"{factors.name} has no data for the habitat in {first_cells(unknown)}; fill them, with 0 "
                "where there are no offspring, or write `nodata: ignore` if the file tags 0 as nodata"
            )
        landscape = with_reproduction(landscape, factors)
    say_read(habitat.name, _contents(habitat, demes, in_specks, scenario))
    return landscape


def _contents(habitat: Layer, demes: np.ndarray, in_specks: int, scenario: MapScenario) -> str:
    """What was read, with the area and density of the habitat."""
    total, cells, areas = int(demes.sum()), np.count_nonzero(demes), habitat.grid.known_areas
    per_hectare = getattr(scenario.habitat, "per_hectare", None)
    if areas is None:
        held = f"{total:,} individuals in {cells:,} cells, {number(total / cells, 3)} a cell"
    else:
        if isinstance(per_hectare, float) and getattr(scenario.habitat, "values", None) != "counts":
            hectares = total / (per_hectare * scenario.density)
        else:
            hectares = np.broadcast_to(areas, demes.shape).sum(where=demes > 0) / SQUARE_METRES_PER_HECTARE
        held = f"{total:,} individuals on {number(hectares, 4)} ha, {number(total / hectares, 3)} a hectare"
    if in_specks:
        held += f", without {in_specks:,} ({in_specks / (total + in_specks):.1%}) under `smallest_patch`"
    return f"{held}; from {habitat.contents}"


def _with_outside(
    landscape: plain.KernelMap, scenario: MapScenario, grid: Grid, backend: Backend
) -> plain.KernelMap:
    if scenario.outside == 0:
        return replace(landscape, edges="closed")
    if scenario.outside is None or isinstance(scenario.outside, int):
        return replace(landscape, outside=scenario.outside)
    layer, *place = read_around(scenario.outside, grid, backend)
    coarse = demes_of(layer, scenario.density, LARGEST_KERNEL_DEME)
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
        raise InputError(f"{found}, and rounding would change that by {deme / exact - 1:+.1%}; {remedy}")
    return deme


def individuals_in(
    mask: MapFile | NoiseMap, scenario: MapScenario, grid: Grid, backend: Backend
) -> np.ndarray:
    """The habitat's individuals that lie in a mask, which may cut through the grid's cells."""
    with unsaid():
        inside = read_layer(scenario.habitat, "habitat", grid, backend, scenario.grid, mask)
        values = inside.values
        if scenario.edge_effect:
            today = Land(scenario, grid).today
            trees = today.degraded() * today.cells.land.read(mask, "mask").ravel()[today.places]
            values = today.origin.scaled(today.cells.weights @ trees).reshape(grid.shape)
    return rounded(values, scenario.density, evenly=grid.chosen or inside.by_area)[0]


def warn_of_joined_patches(demes: np.ndarray, scenario: MapScenario, grid: Grid) -> None:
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
    if demes.any():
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
