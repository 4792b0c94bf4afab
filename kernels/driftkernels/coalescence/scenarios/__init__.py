"""From a landscape to the tables that the engine reads. See interface.py for what they offer."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np

from driftkernels.coalescence.jumps import one_reach
from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    KernelMap,
    MatrixMap,
    Noise,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftkernels.coalescence.scenarios import (
    clark_map,
    infinite,
    network,
    normal_map,
    patches,
    reproduction,
    separable,
)
from driftkernels.coalescence.scenarios.interface import Scenario

# Part of the random stream: a map with more pairs of cells in reach draws its parents by rejection.
MOST_TABULATED = 1 << 21
MOST_SEPARABLE = 1 << 22  # likewise, for the entries in a table of separable.py
_rejecting = ContextVar("rejecting", default=False)


@contextlib.contextmanager
def by_rejection() -> Iterator[None]:
    """Within the block, a small map draws its parents as a large one does, so that theory can check that."""
    token = _rejecting.set(True)
    try:
        yield
    finally:
        _rejecting.reset(token)


@functools.singledispatch
def tabulate(landscape: Any) -> Scenario:
    """A landscape's scenario. `tabulate.register` adds a new kind of landscape."""
    raise TypeError(f"no scenario is registered for a {type(landscape).__name__}")


def _kernel_map(landscape: KernelMap) -> Scenario:
    if isinstance(landscape.kernel, Normal) and not _rejecting.get():
        weights, down = _normal_weights(landscape, landscape.kernel)
        pairs = max(int(np.count_nonzero(landscape.demes)) * len(weights) ** 2, landscape.demes.size)
        can_list = landscape.edges in ("closed", "wrap") and pairs <= MOST_TABULATED
        # Listing pairs skips the jumps that stay, which pays only for a narrow kernel.
        if can_list and (landscape.is_plain or landscape.kernel.sigma < 1):
            listed = normal_map.as_matrix(landscape, weights, down).with_reproduction(landscape.reproduction)
            return replace(network.tabulate(listed), wraps=landscape.edges == "wrap")
        if not landscape.is_plain and separable.entries(landscape, len(weights)) <= MOST_SEPARABLE:
            return separable.tabulate(landscape, weights, down)
    return _drawn(landscape) if landscape.reproduction is None else reproduction.tabulate(landscape, _drawn)


def _drawn(landscape: KernelMap) -> Scenario:
    if isinstance(landscape.kernel, Clark2Dt):
        return clark_map.tabulate(landscape, landscape.kernel)
    return normal_map.tabulate(landscape, *_normal_weights(landscape, landscape.kernel))


def _normal_weights(landscape: KernelMap, kernel: Normal) -> tuple[np.ndarray, np.ndarray | None]:
    """Across the map and, if they differ, down it."""
    weights = normal_map.weights_on(landscape, kernel.sigma)
    if kernel.aspect == 1:
        return weights, None
    return one_reach(weights, normal_map.weights_on(landscape, kernel.sigma * kernel.aspect))


tabulate.register(NonSpatial, network.non_spatial)
tabulate.register(SpatiallyImplicit, network.spatially_implicit)
tabulate.register(MatrixMap, network.tabulate)
tabulate.register(Infinite, infinite.tabulate)
tabulate.register(Noise, patches.tabulate)
tabulate.register(KernelMap, _kernel_map)
