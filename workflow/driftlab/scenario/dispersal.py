"""From a study's dispersal kernel to jumps between cells."""

import math
from dataclasses import replace

from driftkernels.coalescence import matching
from driftkernels.coalescence.landscape import Clark2Dt, Kernel, Normal
from driftlab.maps.grid import Grid
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.readings import say_read
from driftlab.study.names import number
from driftlab.study.scenario import LARGEST_SIGMA, ClarkDispersal, NormalDispersal

NARROW = 0.3  # cells; with a smaller sigma, `nearest` keeps ever more offspring at home
IN_DOUBT = 5  # a sigma from this up is as likely in metres as in cells


def kernel_of(
    dispersal: NormalDispersal | ClarkDispersal,
    cells: Grid | float | None = None,
    name: str = "the landscape",
) -> Kernel:
    """`cells` is a map's grid, or the side of a square cell in metres."""
    across, down = _spacing(dispersal, cells, name)
    sigma = typical_sigma(dispersal)
    kernel: Kernel
    if dispersal.kind == "normal":
        kernel = Normal(sigma / across)
        if sigma / min(across, down) > LARGEST_SIGMA:
            raise InputError(
                f"dispersal.sigma: {sigma:g} is {sigma / min(across, down):g} cells, and the limit is "
                f"{LARGEST_SIGMA:g}; check its units, or use a `non_spatial` scenario"
            )
    else:
        kernel = Clark2Dt(dispersal.shape / across**2, dispersal.tail)
    widest = max(across, down)
    if dispersal.rounding == "nearest" or not (dispersal.rounding or 0 < sigma < NARROW * widest):
        if 0 < sigma < NARROW * widest:
            log.warning(
                "dispersal: sigma is %s%.2g cells, so with `rounding: nearest` few offspring or none leave "
                "their cell, and the result depends on the cell size; write `rounding: matched`",
                "in effect " * (dispersal.kind != "normal"),
                sigma / widest,
            )
        return kernel
    if 0 < sigma < (least := math.sqrt(matching.LEAST_SQUARE)) * widest:
        size = f"{sigma / least:.3g} {'m' if dispersal.units == 'm' else 'of the present one'}"
        raise InputError(
            f"dispersal: jumps of about {sigma / widest:.2g} cells are too short for `rounding: matched`; "
            f"use a cell size of at most {size}"
        )
    return matching.matched(replace(kernel, aspect=round(across / down, 6)))


def typical_sigma(dispersal: NormalDispersal | ClarkDispersal) -> float:
    """That of the normal kernel with the same median jump."""
    if dispersal.kind == "normal":
        return dispersal.sigma
    return math.sqrt(dispersal.shape * math.expm1(min(math.log(2) / dispersal.tail, 100)) / math.log(4))


def _spacing(
    dispersal: NormalDispersal | ClarkDispersal, cells: Grid | float | None, name: str
) -> tuple[float, float]:
    """How far apart columns and rows are, in the dispersal's units."""
    if dispersal.units == "cells":
        _check_units_are_stated(dispersal, cells, name)
        return 1.0, 1.0
    if cells is None:
        raise InputError(
            "dispersal: `units: m` needs a georeferenced map, or the `cell_size` of an `infinite` scenario; "
            "add that, or give the distance in cells"
        )
    if not isinstance(cells, Grid):
        return cells, cells
    across, down = (
        cells.cell_spacing(name) if dispersal.rounding == "matched" else [cells.cell_size(name)] * 2
    )
    log.info("%s: distances in metres are converted at %.6g m by %.6g m a cell", name, across, down)
    return across, down


def _check_units_are_stated(
    dispersal: NormalDispersal | ClarkDispersal, cells: Grid | float | None, name: str
) -> None:
    """Refuse a distance with no `units` that could be meant in metres, and say how long any other is."""
    sigma = typical_sigma(dispersal)
    if "units" in dispersal.model_fields_set or cells is None:
        return
    if isinstance(cells, Grid) and cells.known_areas is None:
        return
    size = cells.middle_size if isinstance(cells, Grid) else cells
    if sigma < IN_DOUBT:
        say_read(
            "dispersal",
            f"with no `units`, a sigma of {sigma:.4g} is in cells, and so {number(sigma * size, 3)} m",
        )
        return
    raise InputError(
        f"dispersal: {name} has cells of {size:.4g} m, so a sigma of {sigma:.4g} could be {sigma:.4g} m or "
        f"{sigma * size:,.0f} m; add `units: m` or `units: cells`"
    )
