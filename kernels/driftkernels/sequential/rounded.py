"""The chance of each whole-cell offset under a dispersal kernel.

Clark's 2Dt kernel is a normal one whose variance is shape / 2G, with G from a gamma distribution. So both
kernels are mixtures of normals, and each of those is a product of its two axes.
"""

import math

import numpy as np
from scipy import special

from driftkernels.coalescence.landscape import Kernel, Normal

FARTHEST = 2.0**40  # a longer jump lands uniformly on the torus
SIGMAS = 10  # a normal's mass beyond this is 1e-23
NEGLIGIBLE = 1e-30


def mixture(kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviations and weights of the normals that make up the kernel."""
    if isinstance(kernel, Normal):
        return np.array([float(kernel.sigma)]), np.ones(1)
    # The trapezoid rule in log G converges exponentially.
    step = min(0.25, 0.4 / math.sqrt(kernel.tail))
    widest = min(kernel.shape / (2 * FARTHEST**2), 1e-20)
    low = max(special.gammaincinv(kernel.tail, NEGLIGIBLE), widest)
    high = special.gammainccinv(kernel.tail, NEGLIGIBLE)
    logs = np.arange(math.log(low), math.log(high) + step, step)
    weights = step * np.exp(kernel.tail * logs - np.exp(logs) - special.gammaln(kernel.tail))
    if low == widest:
        weights[0] += max(0.0, 1 - weights.sum())  # all the wider normals, which are as good as uniform
    return np.sqrt(kernel.shape / 2) * np.exp(-logs / 2), weights / weights.sum()


def reach(kernel: Kernel) -> int:
    """The longest offset along an axis that has any weight."""
    return math.ceil(SIGMAS * mixture(kernel)[0].max() * max(kernel.aspect, 1))


def axes(kernel: Kernel) -> list[tuple[np.ndarray, float]]:
    """Along y and x, the normals' standard deviations and the shortest step that is not rounded to 0."""
    sigmas = mixture(kernel)[0]
    stay_y, stay_x = (0.5, 0.5) if isinstance(kernel, Normal) else (kernel.stay_y, kernel.stay_x)
    return [(sigmas * kernel.aspect, stay_y), (sigmas, stay_x)]


def axis(sigma: float, offsets: np.ndarray, stay: float = 0.5) -> np.ndarray:
    """The chance that a normal variate rounds to each offset."""
    if sigma == 0:
        return (offsets == 0).astype(float)
    edges = (np.abs(offsets) + half for half in (-0.5, 0.5))
    near, far = (np.where(np.abs(edge) < 1, 2 * stay * edge, edge) / (sigma * math.sqrt(2)) for edge in edges)
    # Each form keeps its digits where the other cancels.
    return (
        np.where(near > 1, special.erfc(near) - special.erfc(far), special.erf(far) - special.erf(near)) / 2
    )


def wrapped_axis(sigma: float, size: int, stay: float = 0.5) -> np.ndarray:
    """The same on a ring, for the offsets 0 to size - 1."""
    if sigma > 2 * size:  # uniform to within exp(-8 pi^2)
        near = np.arange(-1, 2)
        return 1 / size + np.bincount(near % size, axis(sigma, near, stay) - axis(sigma, near), size)
    offsets = np.arange(-math.ceil(SIGMAS * sigma), math.ceil(SIGMAS * sigma) + 1)
    return np.bincount(offsets % size, axis(sigma, offsets, stay), size)


def chances(kernel: Kernel, dy: np.ndarray, dx: np.ndarray) -> np.ndarray:
    """The chance of each offset on the plane, by `dy` and `dx`."""
    rows, columns = (
        np.array([axis(sigma, offsets, stay) for sigma in sigmas])
        for (sigmas, stay), offsets in zip(axes(kernel), (dy, dx), strict=True)
    )
    return (rows.T * mixture(kernel)[1]) @ columns


def wrapped_chances(kernel: Kernel, height: int, width: int) -> np.ndarray:
    """The chance of each offset on a torus, by dy and dx from 0 up."""
    rows, columns = (
        np.array([wrapped_axis(sigma, size, stay) for sigma in sigmas])
        for (sigmas, stay), size in zip(axes(kernel), (height, width), strict=True)
    )
    return (rows.T * mixture(kernel)[1]) @ columns
