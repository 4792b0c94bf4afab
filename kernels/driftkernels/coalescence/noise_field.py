"""Multi-octave gradient noise (after Perlin) in 32-bit integers, for the CPU and CUDA alike."""

from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint32, uint64
from numba.extending import register_jitable

from driftkernels.random import high

ONE = 1 << 15  # positions within a lattice square, and weights, are out of this
FREQUENCY, SHIFT_X, SHIFT_Y, AMPLITUDE = range(4)


class NoiseTables(NamedTuple):
    octaves: np.ndarray  # a row each. Frequencies and shifts have 32 bits behind the point.
    threshold: np.int64


@register_jitable
def _times(a: int, b: int) -> int:
    return int32(int32(int32(a) * int32(b)) >> 15)


@register_jitable
def _slope(column: int, row: int, dx: int, dy: int) -> int:
    """The height, at (dx, dy) from a lattice point, of that point's random plane."""
    bits = uint32(uint32(column * uint32(0x9E3779B1)) ^ uint32(row * uint32(0x85EBCA77)))
    bits = uint32(uint32(bits ^ bits >> uint32(16)) * uint32(0x7FEB352D))
    bits = uint32(uint32(bits ^ bits >> uint32(15)) * uint32(0x846CA68B))
    bits = uint32(bits ^ bits >> uint32(16))
    return int32(_times(int32(bits) >> 17, dx) + _times(int32(bits << uint32(16)) >> 17, dy))


@register_jitable
def _eased(fraction: int) -> int:
    return _times(_times(fraction, fraction), 3 * ONE - 2 * fraction)


@register_jitable
def _between(start: int, end: int, weight: int) -> int:
    return int32(start + _times(end - start, weight))


@register_jitable
def noise_at(octaves: np.ndarray, x: int, y: int) -> int:
    """The field at a cell, from `NoiseTables.octaves`."""
    total = int64(0)
    for octave in range(len(octaves)):
        across = uint64(x) * octaves[octave, FREQUENCY] + octaves[octave, SHIFT_X]
        down = uint64(y) * octaves[octave, FREQUENCY] + octaves[octave, SHIFT_Y]
        left, right, dx = high(across), uint32(high(across) + uint32(1)), int32(uint32(across) >> uint32(17))
        top, bottom, dy = high(down), uint32(high(down) + uint32(1)), int32(uint32(down) >> uint32(17))
        upper = _between(_slope(left, top, dx, dy), _slope(right, top, dx - ONE, dy), _eased(dx))
        lower = _between(
            _slope(left, bottom, dx, dy - ONE), _slope(right, bottom, dx - ONE, dy - ONE), _eased(dx)
        )
        total += int64(_between(upper, lower, _eased(dy))) * int64(int32(octaves[octave, AMPLITUDE]))
    return total


@register_jitable
def is_habitat(tables: NoiseTables, x: int, y: int) -> bool:
    return noise_at(tables.octaves, x, y) <= tables.threshold
