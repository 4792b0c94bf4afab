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
offset_beyond = method("offset_beyond")
weight_down = method("weight_down")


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

    def weight_down(self, weights: np.ndarray, at: int) -> float:
        """The chance of a step along y, where `weights` has those along x."""
        return weights[at]


class OblongJumps(NamedTuple):
    """Normal jumps with another sigma along each axis."""

    along_x: NormalJumps
    along_y: NormalJumps
    weights_down: np.ndarray
    across: np.uint64
    leaving: float

    def jump(self, bits: int, more: int) -> tuple[int, int]:
        return _step(self.along_x.any_step, uint32(bits)), _step(self.along_y.any_step, high(bits))

    def jump_away(self, bits: int, more: int) -> tuple[int, int]:
        if high(more) < self.across:
            return _step(self.along_x.nonzero_step, uint32(bits)), _step(self.along_y.any_step, high(bits))
        return int64(0), _step(self.along_y.nonzero_step, uint32(bits))

    def weight_down(self, weights: np.ndarray, at: int) -> float:
        return self.weights_down[at]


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


class Clark(NamedTuple):
    """Clark's kernel, for a scenario that chooses among its distances itself."""

    shape: float
    tail: float

    def offset_beyond(self, beyond: float, bits: int) -> tuple[int, int]:
        return offset_at(clark_radius(self.shape, self.tail, beyond), bits)


class MatchedClarkJumps(NamedTuple):
    shape: float
    tail: float
    aspect: float
    stay_x: float
    stay_y: float
    leaving: float

    def jump(self, bits: int, more: int) -> tuple[int, int]:
        return offset_beyond(self, unit(bits), more)

    def jump_away(self, bits: int, more: int) -> tuple[int, int]:
        return offset_beyond(self, product(unit(bits), self.leaving), more)

    def offset_beyond(self, beyond: float, bits: int) -> tuple[int, int]:
        radius = clark_radius(self.shape, self.tail, beyond)
        if radius > FAR:
            return int64(uint32(bits)), int64(high(bits))
        sine, cosine = sincos_turn(uint64(bits))
        x, y = product(radius, cosine), product(product(radius, sine), self.aspect)
        return whole_step(x, self.stay_x), whole_step(y, self.stay_y)


@inlined
def whole_step(step: float, stay: float) -> int:
    cells = max(rounded(abs(step)), int64(1)) if abs(step) >= stay else int64(0)
    return -cells if step < 0 else cells


Jumps = NormalJumps | OblongJumps | ClarkJumps | MatchedClarkJumps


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
    moving = _moving(weights)
    return NormalJumps(
        any_step=alias_table(weights),
        nonzero_step=alias_table(nonzero if moving else weights),
        across=np.uint64(2**32 / (2 - moving)),
        leaving=moving * (2 - moving),
    )


def one_reach(across: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights along x and along y, padded to one length."""
    longest = max(len(across), len(down))
    return np.pad(across, (longest - len(across)) // 2), np.pad(down, (longest - len(down)) // 2)


def oblong_jumps(across: np.ndarray, down: np.ndarray) -> OblongJumps:
    x, y = _moving(across), _moving(down)
    leaving = x + y - x * y
    return OblongJumps(
        normal_jumps(across), normal_jumps(down), down, np.uint64(2**32 * x / (leaving or 1)), leaving
    )


def _moving(weights: np.ndarray) -> float:
    return math.fsum(np.delete(weights, len(weights) // 2)) / math.fsum(weights)


def clark_beyond(kernel: Clark2Dt, radius: float) -> float:
    """The share of jumps that are longer than `radius`."""
    with gmpy2.context(precision=100):
        return float(gmpy2.exp(-kernel.tail * gmpy2.log1p(gmpy2.mpfr(radius) ** 2 / kernel.shape)))


def tabulate(kernel: Kernel) -> Jumps:
    if isinstance(kernel, Normal):
        if kernel.aspect == 1:
            return normal_jumps(normal_weights(kernel.sigma))
        return oblong_jumps(
            *one_reach(normal_weights(kernel.sigma), normal_weights(kernel.sigma * kernel.aspect))
        )
    if kernel != Clark2Dt(kernel.shape, kernel.tail):
        settings = {name: float(value) for name, value in vars(kernel).items()}
        return MatchedClarkJumps(**settings, leaving=clark_beyond(kernel, kernel.staying_radius))
    return ClarkJumps(float(kernel.shape), float(kernel.tail), leaving=clark_beyond(kernel, 0.5))
