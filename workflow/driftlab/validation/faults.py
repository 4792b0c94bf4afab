"""Planted faults, which show that the checks have the power to fail.

The engine has no switches for them. Each is a landscape that behaves as a faulty engine would on the case's.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from driftkernels.coalescence.landscape import KernelMap, MatrixMap, NonSpatial, Normal
from driftlab.validation import cases, checks, forecasts
from driftlab.validation.trial import Case, Check


class Fault(NamedTuple):
    case: Case
    check: Check  # one of the case's own
    simulated: Case


def _planted(name: str, case: Case, check: Check, **changes: Any) -> Fault:
    return Fault(case, check, replace(case, name=name, **changes))


def _truncated(landscape: Any) -> MatrixMap:
    """A wrapped map whose normal jumps are cut towards 0 where they should be rounded."""
    assert isinstance(landscape, KernelMap) and isinstance(landscape.kernel, Normal)
    steps = np.arange(-20, 21)
    near, far = (special.ndtr(-(abs(steps) + end) / landscape.kernel.sigma) for end in (0, 1))
    chances = (near - far) * np.where(steps == 0, 2, 1)
    down, across = (
        np.bincount(steps % size, chances)[np.arange(size) - np.arange(size)[:, None]]
        for size in landscape.demes.shape
    )
    return MatrixMap(landscape.demes, landscape.turnover, sparse.csr_array(np.kron(down, across)))


def _unweighted(landscape: Any) -> MatrixMap:
    """A matrix that undoes the weighting by the parent cell's deme."""
    return replace(landscape, matrix=sparse.csr_array(landscape.matrix / landscape.demes.ravel()))


FAULTS = [
    _planted("a new start for each time", forecasts.POND, forecasts.forward, reseeded=True),
    _planted("truncated jumps", cases.RING, checks.simpson, landscape=_truncated(cases.RING.landscape)),
    _planted(
        "no weighting by K", cases.ISLANDS, checks.simpson, landscape=_unweighted(cases.ISLANDS.landscape)
    ),
    _planted("J + 1 slots", cases.FOUR, checks.simpson, landscape=NonSpatial(5)),
    _planted("ν 2% too high", cases.HUNDREDS, checks.ewens, speciation=cases.HUNDREDS.speciation * 1.02),
]
