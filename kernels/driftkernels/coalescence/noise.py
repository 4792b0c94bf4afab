"""Multi-octave gradient noise (after Perlin) in 32-bit integers, and the habitat that it defines."""

import functools
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint32, uint64
from numba.extending import register_jitable

from driftkernels import threads
from driftkernels.backend import resolve
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.landscape import NoiseField
from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.random import hashed, high, mix

ONE = 1 << 15  # positions within a lattice square, and weights, are out of this
PROBES = 1 << 20  # cells that the coverage quantile is taken from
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


@cpu_kernel
def _shifts(seed: int, octave: int) -> tuple[int, int]:
    return hashed(uint64(octave), uint64(0), uint64(seed))


@cpu_loop
def _probe(octaves: np.ndarray, heights: np.ndarray) -> None:
    for probe in range(len(heights)):
        x, y = position(mix(probe))
        heights[probe] = noise_at(octaves, x, y)


@functools.lru_cache(maxsize=16)
def tabulate(field: NoiseField) -> NoiseTables:
    octaves = np.empty((field.octaves, 4), np.uint64)
    for octave in range(field.octaves):
        frequency = round(field.scale * 2**32) << octave
        amplitude = round(Fraction(field.persistence) ** octave * 2**24)
        octaves[octave] = np.array([frequency, *_shifts(field.seed, octave), amplitude], np.uint64)
    if field.coverage == 1:
        return NoiseTables(octaves, np.int64(np.iinfo(np.int64).max))
    heights, rank = np.empty(PROBES, np.int64), int(field.coverage * PROBES)
    _probe(octaves, heights)
    return NoiseTables(octaves, np.partition(heights, rank)[rank])


@cpu_loop
def _fill(tables: NoiseTables, x0: int, y0: int, habitat: np.ndarray) -> None:
    for row in range(habitat.shape[0]):
        for column in range(habitat.shape[1]):
            habitat[row, column] = is_habitat(tables, x0 + column, y0 + row)


def cut_out(field: NoiseField, x0: int, y0: int, width: int, height: int, backend: str = "cpu") -> np.ndarray:
    """Which cells of a rectangle are habitat, by row and column."""
    tables = tabulate(field)
    if resolve(backend) == "cuda":
        from driftkernels.coalescence.noise_cuda import fill

        return fill(tables, x0, y0, width, height)
    habitat = np.empty((height, width), np.bool_)
    threads.each(lambda rows: _fill(tables, x0, y0 + rows.start, habitat[rows]), threads.spans(height, 64))
    return habitat
