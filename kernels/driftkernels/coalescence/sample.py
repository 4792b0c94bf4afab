"""Which individuals are traced. They are numbered row by row, and start on their cell's lowest levels."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels.coalescence.cells import cells_at, positions, shifted
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.portable import high_product
from driftkernels.random import hashed


class Sample(NamedTuple):
    """Strips of neighbouring cells in a row, with equally many individuals in each cell of a strip."""

    before: np.ndarray  # individuals before each strip, and lastly all
    origin: np.ndarray  # a strip's first cell
    each: np.ndarray

    @property
    def size(self) -> int:
        return int(self.before[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.before) // self.each

    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The x, y and individuals of every sampled cell."""
        lengths, (x, y) = self.lengths, positions(self.origin)
        x = np.repeat(x - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        return x, np.repeat(y.astype(np.int64), lengths), np.repeat(self.each, lengths)

    def cell_words(self) -> np.ndarray:
        """Every sampled cell, as one word each."""
        return cells_at(*self.cells()[:2])


def strips(x: np.ndarray, y: np.ndarray, lengths: np.ndarray | int, each: np.ndarray | int) -> Sample:
    each = np.broadcast_to(each, len(x)).astype(np.int64)
    return Sample(np.concatenate([[0], np.cumsum(each * lengths)]), cells_at(x, y), each)


def rectangle(width: int, height: int, deme: int = 1) -> Sample:
    return strips(np.zeros(height, np.int64), np.arange(height), width, deme)


def circle(radius: float, deme: int = 1) -> Sample:
    square, reach = math.floor(Fraction(radius) ** 2), math.floor(radius)
    half = np.array([math.isqrt(square - y * y) for y in range(-reach, reach + 1)])
    return strips(-half, np.arange(-reach, reach + 1), 2 * half + 1, deme)


def from_grid(demes: np.ndarray, x0: int = 0, y0: int = 0) -> Sample:
    """Everybody on a map whose first cell is at (x0, y0)."""
    habitat, breaks = demes > 0, np.pad(demes[:, 1:] != demes[:, :-1], [(0, 0), (1, 1)], constant_values=True)
    first, last = np.flatnonzero(habitat & breaks[:, :-1]), np.flatnonzero(habitat & breaks[:, 1:])
    y, x = np.divmod(first, demes.shape[1])
    return strips(x0 + x, y0 + y, last - first + 1, demes[y, x])


@inlined
def locate(sample: Sample, individual: int, hint: int) -> tuple[int, int, int]:
    """An individual's cell, level and strip. It is quickest when the strip is at or just after `hint`."""
    strip, step = int64(hint) if sample.before[hint] <= individual else 0, 1
    while strip + step < len(sample.each) and sample.before[strip + step] <= individual:
        strip, step = strip + step, 2 * step
    while step > 1:
        step >>= 1
        if strip + step < len(sample.each) and sample.before[strip + step] <= individual:
            strip += step
    offset, each = uint64(individual - sample.before[strip]), uint64(sample.each[strip])
    along = offset if each == 1 else uint64(0) if offset < each else offset // each
    return shifted(sample.origin[strip], int64(along), 0), offset - along * each, strip


def thinned(candidates: Sample, fraction: float) -> Sample:
    """A fraction of the candidates, each with the same chance, and the same ones on every call.

    This is Chromy's sequential selection. The number taken from the first k candidates is
    floor(k * fraction + phase), so no stretch of cells is off its share by more than two. The phase is drawn
    anew after each unit of expected sample, without changing the number so far, so no pattern repeats.
    """
    if fraction == 1:
        return candidates
    room = min(int(candidates.lengths.sum()), math.ceil(candidates.size * fraction) + 2)
    share = np.uint64(max(1, round(fraction * 2**64)))
    return Sample(*_thin(candidates, share, min(math.ceil(1 / fraction) * 2, candidates.size), room))


@inlined
def _taken(candidates: int, share: int, phase: int) -> int:
    carry = uint64(candidates) * share + phase < phase
    return int64(high_product(uint64(candidates), share)) + carry


@inlined
def _next_taken(start: int, gap: int, share: int, phase: int) -> int:
    """The first candidate from `start` on that is taken, which is less than `gap` further."""
    so_far, end = _taken(start, share, phase), start + gap
    while start < end:
        middle = start + (end - start) // 2
        start, end = (start, middle) if _taken(middle + 1, share, phase) > so_far else (middle + 1, end)
    return start


@cpu_kernel
def _thin(candidates: Sample, share: int, gap: int, room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    before, origin, each = np.zeros(room + 1, np.int64), np.empty(room, np.uint64), np.empty(room, np.int64)
    size, start, strip, count = candidates.before[-1], 0, 0, 0
    while start < size:
        bits, owed = hashed(uint64(start), uint64(0), uint64(0))[0], uint64(start) * share
        if before[count] > _taken(start, share, uint64(0)):
            phase = high_product(bits, owed) - owed
        else:
            phase = high_product(bits, ~owed)
        last = min(_next_taken(start, gap, share, uint64(0)), size - 1)
        _, level, last_strip = locate(candidates, last, strip)
        end = last - int64(level) + candidates.each[last_strip]
        while True:
            chosen = _next_taken(start, gap, share, phase)
            if chosen >= end:
                break
            origin[count], level, strip = locate(candidates, chosen, strip)
            start = chosen - int64(level) + candidates.each[strip]
            before[count + 1] = _taken(start, share, phase)
            each[count] = before[count + 1] - before[count]
            count += 1
        start = end
    return before[: count + 1], origin[:count], each[:count]
