"""A map of how many offspring individuals send out."""

from dataclasses import replace

import numpy as np
import scipy

from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftlab.maps.layers import Layer
from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError
from driftlab.scenario.isolation import radius_beyond

RARE = 1e-3  # a parent that only so few jumps could reach is out of reach


def with_reproduction(landscape: KernelMap | MatrixMap, layer: Layer) -> KernelMap | MatrixMap:
    demes = landscape.demes
    factors = np.array(layer.values, np.float64)
    if not factors[demes > 0].any():
        raise InputError(
            f"{layer.name} is 0, or has no data, on all the habitat; give some cells a positive value"
        )
    factors /= factors.max()  # only their ratios count
    if isinstance(landscape, MatrixMap):
        landscape = landscape.with_reproduction(factors)
    else:
        landscape = replace(landscape, reproduction=factors)
    check_parents(landscape)
    return landscape


def check_parents(landscape: KernelMap | MatrixMap) -> None:
    """Refuse habitat that nobody's offspring reach."""
    habitat = landscape.demes > 0
    if isinstance(landscape, MatrixMap):
        reached = np.diff(landscape.matrix.indptr).reshape(habitat.shape) > 0
    elif landscape.reproduction is None:
        return
    else:
        reach = round(min(radius_beyond(landscape.kernel, RARE), max(habitat.shape)))
        reached = scipy.ndimage.maximum_filter(
            habitat & (landscape.reproduction > 0),
            2 * reach + 1,
            mode="wrap" if landscape.edges in ("wrap", "tile") else "constant",
            cval=landscape.outside_deme > 0 and not landscape.surroundings,
        )
    if (orphans := habitat & ~reached).any():
        raise InputError(
            f"`reproduction` is 0 in all the habitat within reach of {first_cells(orphans)}, so nobody could "
            "be a parent there; give those cells a positive value, or remove them from the habitat"
        )
