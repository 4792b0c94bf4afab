"""The habitat that a noise field defines: its tables, and maps cut out of it."""

import functools
from fractions import Fraction

import numpy as np
from numba import uint64

from driftkernels import threads
from driftkernels.backend import resolve
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.landscape import NoiseField
from driftkernels.coalescence.noise_field import NoiseTables, is_habitat, noise_at
from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.random import hashed, mix

__all__ = ["NoiseTables", "cut_out", "is_habitat", "noise_at", "tabulate"]

PROBES = 1 << 20  # cells that the coverage quantile is taken from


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
