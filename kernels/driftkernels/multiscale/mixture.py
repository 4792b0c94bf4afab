"""Any dispersal kernel as a mixture of normal ones, which can each be handled at their own scale."""

import math
from typing import NamedTuple

import gmpy2
import numpy as np

from driftkernels.coalescence.jumps import FAR, REACH
from driftkernels.coalescence.landscape import Kernel, Normal


class Mixture(NamedTuple):
    shares: np.ndarray
    sigmas: np.ndarray  # by component, along x and y; narrow ones come first
    stays: tuple[float, float] = (0.5, 0.5)  # a step shorter than this is rounded to 0

    def steps(self, component: int, axis: int, reach: int) -> np.ndarray:
        """The chance of each rounded step along an axis, from -reach to reach."""
        sigma = float(self.sigmas[component, axis])
        side, stay = np.zeros(reach), 1.0
        if sigma:
            longest = min(reach, longest_step(REACH * sigma))
            with gmpy2.context(precision=100):  # SciPy's erfc would vary with the processor
                bounds = [self.stays[axis], *(step + 0.5 for step in range(1, longest + 1))]
                beyond = [gmpy2.erfc(bound / (gmpy2.sqrt(2) * sigma)) / 2 for bound in bounds]
                side[:longest] = [float(near - far) for near, far in zip(beyond, beyond[1:], strict=False)]
                stay = float(1 - 2 * beyond[0])
        return np.concatenate([side[::-1], [stay], side])


def longest_step(distance: float) -> int:
    """As in the exact engine."""
    return max(1, math.ceil(distance))


def mixture_of(kernel: Kernel) -> Mixture:
    """Clark's kernel is normal with the variance shape / 2g, where g has a gamma distribution.

    The trapezoidal rule in log g converges so fast that two or three components an octave are enough.
    """
    aspect = np.array([1.0, kernel.aspect])
    if isinstance(kernel, Normal):
        return Mixture(np.ones(1), kernel.sigma * aspect[None])
    shares: list[float] = []
    sigmas: list[float] = []
    tail, spacing = kernel.tail, 0.75 / math.sqrt(kernel.tail + 1)
    with gmpy2.context(precision=100):
        level = gmpy2.log(tail + 8 * math.sqrt(tail) + 16)
        scale = gmpy2.lgamma(tail)[0]
        while True:
            share = spacing * gmpy2.exp(tail * level - gmpy2.exp(level) - scale)
            sigma = float(gmpy2.sqrt(kernel.shape / 2 / gmpy2.exp(level)))
            if sigma > FAR:  # all wider ones land anywhere
                shares.append(float(share / -gmpy2.expm1(-tail * spacing)) if shares else 1.0)
                sigmas.append(FAR)
                break
            if share < 1e-20 and level < gmpy2.log(tail):
                break
            shares.append(float(share))
            sigmas.append(sigma)
            level -= spacing
    stays = kernel.stay_x, kernel.stay_y
    return Mixture(np.array(shares) / math.fsum(shares), np.array(sigmas)[:, None] * aspect, stays)
