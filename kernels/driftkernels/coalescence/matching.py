"""Kernels whose rounded jumps spread lineages as fast as the unrounded ones do, in cells of any size.

A jump starts at its cell's centre. Rounding it adds 1/12 to the mean square along an axis where cells are
small, and takes nearly all of it away where they are large. Results have few digits, so that SciPy's last
bits, which vary with the processor, do not reach the random stream.
"""

import math

import numpy as np
from scipy import special

from driftkernels.coalescence.landscape import Clark2Dt, Kernel, Normal

# The least mean square in cells that 32 random bits resolve to 1%.
LEAST_SQUARE = 4e-8
WIDE = 3  # cells; from this sigma on, rounding adds 1/12 to all the digits of a float
SUMMED = 64  # steps; further ones are integrated
LONGEST_STAY = 1.5  # cells


def matched(kernel: Kernel) -> Kernel:
    """The kernel that, when rounded, has the mean square of this unrounded one along each axis.

    A normal kernel gets another sigma. Clark's keeps its shape and tail, and so all its long jumps. Only the
    distance changes at which a step leaves the cell, which also serves where the mean square is infinite.
    """
    if isinstance(kernel, Normal):
        across, down = (_sigma(kernel.sigma * stretch) for stretch in (1, kernel.aspect))
        return Normal(across, _short(down / across) if across else 1.0)
    stays = (_stay(kernel.shape * stretch**2, kernel.tail) for stretch in (1, kernel.aspect))
    return Clark2Dt(kernel.shape, kernel.tail, kernel.aspect, *stays)


def rounded_square(sigma: float) -> float:
    """The mean square of a normal step that is rounded to the nearest cell."""
    if not 0 < sigma < WIDE:
        return sigma and sigma**2 + 1 / 12
    edges = np.arange(SUMMED) + 0.5
    return float(2 * edges @ special.erfc(edges / (sigma * math.sqrt(2))))


def _short(value: float) -> float:
    return float(f"{value:.7g}")


def _sigma(true: float) -> float:
    if not 0 < true < WIDE:
        return true and _short(math.sqrt(true**2 - 1 / 12))
    low, high = 0.0, float(WIDE)
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if rounded_square(middle) < true**2 else (low, middle)
    return _short(high)


def _stay(shape: float, tail: float) -> float:
    """A step along an axis has Student's distribution, with 2 x tail degrees of freedom."""
    scale = math.sqrt(shape / (2 * tail))

    def beyond(x: np.ndarray | float) -> np.ndarray:
        return 2 * special.stdtr(2 * tail, -x / scale)

    # Either mean square is the integral of 2 x beyond(x): the rounded one by the midpoint rule.
    middles = np.arange(SUMMED) + 0.5
    nodes, weights = special.roots_legendre(12)
    ends = np.geomspace(1e-5 * min(scale, 1), SUMMED, 200)[:, None]
    x = ends[:-1] + np.diff(ends, axis=0) * (nodes + 1) / 2
    true = np.sum(np.diff(ends, axis=0) * weights * x * beyond(x))
    last = np.array([SUMMED - 0.5, SUMMED + 0.5])
    excess = 2 * middles @ beyond(middles) - true + np.diff(2 * last * beyond(last)).item() / 24
    leaving = float(beyond(0.5) - excess)
    # Where cells are that small, what remains is under 0.02% of the mean square.
    if leaving <= beyond(LONGEST_STAY):
        return LONGEST_STAY
    return _short(-scale * special.stdtrit(2 * tail, leaving / 2))
