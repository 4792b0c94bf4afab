"""Dispersal kernels as jumps between cells.

Each kernel draws any jump from two random words, or one of those that may leave the cell: all but the
share `1 - leaving` that certainly stays. Engines skip the rest.
"""

import math
from typing import NamedTuple

import gmpy2
import numpy as np
from numba import int64, uint32, uint64
from numba.extending import register_jitable

from driftkernels.coalescence.alias import alias_table, pick
from driftkernels.coalescence.dispatch import method
from driftkernels.coalescence.landscape import Clark2Dt, Kernel, Normal
from driftkernels.compiled import inlined
from driftkernels.portable import exp2, log2, product, rounded, sincos_turn
from driftkernels.random import high, unit

REACH = 6.5  # sigmas. Beyond lies 8e-11 of an axis's jumps, less than one step of a 32-bit draw.
FAR = (
    2.0**40
)  # cells. Longer jumps land anywhere: huge doubles are multiples of 2**32, and would land at home.

jump = method("jump")
jump_away = method("jump_away")


class NormalJumps(NamedTuple):
    any_step: np.ndarray  # alias tables of one axis, from -reach to reach
    nonzero_step: np.ndarray
    across: np.uint64  # of the jumps that leave, the share that changes x, out of 2**32
    leaving: float

    def jump(self, bits: int, more: int) -> tuple[int, int]:
        return _step(self.any_step, uint32(bits)), _step(self.any_step, high(bits))

    def jump_away(self, bits: int, more: int) -> tuple[int, int]:
        step = _step(self.nonzero_step, uint32(bits))
        return (step, _step(self.any_step, high(bits))) if high(more) < self.across else (int64(0), step)


@inlined
def _step(table: np.ndarray, bits: int) -> int:
    return int64(pick(table, bits)) - (len(table) >> 1)


class ClarkJumps(NamedTuple):
    shape: float
    tail: float
    leaving: float

    def jump(self, bits: int, more: int) -> tuple[int, int]:
        return offset_at(clark_radius(self.shape, self.tail, unit(bits)), more)

    def jump_away(self, bits: int, more: int) -> tuple[int, int]:
        return offset_at(clark_radius(self.shape, self.tail, product(unit(bits), self.leaving)), more)


@register_jitable
def clark_radius(shape: float, tail: float, beyond: float) -> float:
    """The radius that the share `beyond` of all jumps exceed, for `beyond` in (0, 1]."""
    doublings = min(-log2(max(beyond, 2.0**-1000)) / tail, 1000.0)
    return math.sqrt(product(shape, max(exp2(doublings) - 1.0, 0.0)))


@register_jitable
def offset_at(radius: float, bits: int) -> tuple[int, int]:
    """The cell at this distance, in the direction that 64 random bits choose."""
    if radius > FAR:
        return int64(uint32(bits)), int64(high(bits))
    sine, cosine = sincos_turn(uint64(bits))
    return rounded(product(radius, cosine)), rounded(product(radius, sine))


def normal_weights(sigma: float, limit: int = 2**31) -> np.ndarray:
    """The chance of each step along one axis, from -reach to reach, where the reach is at most `limit`."""
    if sigma == 0:
        return np.array([0.0, 1.0, 0.0])
    reach = max(1, min(math.ceil(REACH * sigma), limit))
    with gmpy2.context(precision=100):  # SciPy's erfc would vary with the processor
        width = gmpy2.sqrt(2) * sigma
        beyond = [gmpy2.erfc((step + 0.5) / width) / 2 for step in range(reach + 1)]
        side = [float(nearer - further) for nearer, further in zip(beyond, beyond[1:], strict=False)]
        return np.array([*side[::-1], float(1 - 2 * beyond[0]), *side])


def normal_jumps(weights: np.ndarray) -> NormalJumps:
    nonzero = np.where(np.arange(len(weights)) == len(weights) // 2, 0.0, weights)
    moving = math.fsum(nonzero) / math.fsum(weights)
    return NormalJumps(
        any_step=alias_table(weights),
        nonzero_step=alias_table(nonzero if moving else weights),
        across=np.uint64(2**32 / (2 - moving)),
        leaving=moving * (2 - moving),
    )


def clark_beyond(kernel: Clark2Dt, radius: float) -> float:
    """The share of jumps that are longer than `radius`."""
    with gmpy2.context(precision=100):
        return float(gmpy2.exp(-kernel.tail * gmpy2.log1p(gmpy2.mpfr(radius) ** 2 / kernel.shape)))


def tabulate(kernel: Kernel) -> NormalJumps | ClarkJumps:
    if isinstance(kernel, Normal):
        return normal_jumps(normal_weights(kernel.sigma))
    return ClarkJumps(float(kernel.shape), float(kernel.tail), leaving=clark_beyond(kernel, 0.5))
