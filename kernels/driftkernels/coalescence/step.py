"""The step of a lineage, in stages that the CPU and CUDA drivers both compose.

A slot's time is cut into windows of 2**24 points, with one ring in a window on average. The points are
2**shift ticks apart, with the largest shift at which rings are still as frequent as the slot's events;
the excess is thinned away. Times are counted from the start of the current era of 2**62 ticks.

The generator's counter is (x, y, level, window and purpose), so all that happens in a slot is a pure
function of the slot, the time and the run's key. docs/algorithm.md gives the layout.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numba import uint32, uint64

from driftkernels.coalescence.scenarios.interface import WHOLE, move, rates, scaled
from driftkernels.compiled import inlined
from driftkernels.portable import leading_zeros
from driftkernels.random import Words, below, high, joined, philox

ERA_BITS = 62
POINT_BITS = 24
TICKS_PER_TURNOVER = 1 << 25
NO_RING = 0xFFFFFFFF  # a ring is its point above 8 bits that number it within its window
COUNTING, OUTCOME, EXTRA_POINT = 0, 1, 64  # purposes. The last two have a ring's number added.

_ONE_OVER_E = sum(Fraction((-1) ** n, math.factorial(n)) for n in range(40))
# A window has more than k rings if its counting word is above entry k: Poisson with mean 1.
_POISSON = [
    int(2**32 * _ONE_OVER_E * sum(Fraction(1, math.factorial(n)) for n in range(k + 1))) for k in range(13)
]
MORE_THAN = np.array(_POISSON, np.uint32)
ANY, TWO, THREE, FOUR, CROWDED = _POISSON[:5]

Thresholds = tuple[int, int, int, int]


@inlined
def thresholds(tables: Any, cell: int, speciation: int) -> Thresholds:
    """A cell's rate of speciating, of speciating or leaving, of looking down per level, and its halvings."""
    rate, leaving, per_level, halvings, speciates = rates(tables, cell)
    chance = uint64(speciation) if speciates else uint64(0)
    speciate, otherwise = scaled(rate, chance), uint64(WHOLE) - chance
    return speciate, speciate + scaled(leaving, otherwise), scaled(per_level, otherwise), halvings


@inlined
def shift_for(total: int, halvings: int) -> int:
    slowness = leading_zeros(max(total, uint64(2)) - uint64(1)) - uint64(1)
    return min(slowness + halvings, uint64(ERA_BITS - POINT_BITS))


@inlined
def point_from(now: int, shift: int) -> int:
    """The first point at or after a tick."""
    return (now + (uint64(1) << shift) - uint64(1)) >> shift


@inlined
def _words(cell: int, level: int, key: int, point: int, purpose: int) -> Words:
    window = point >> uint64(POINT_BITS)
    last = uint32(uint32(window) << uint32(8) | uint32(purpose))
    y = uint32(high(cell) ^ uint32(high(level) << uint32(24)))
    return philox(
        uint32(cell), y, uint32(level), last, uint32(key), uint32(high(key) ^ uint32(window >> uint64(24)))
    )


@inlined
def _sooner(best: int, bits: int, number: int, exists: bool, point: int) -> int:
    ring = uint32(uint32(bits) & uint32(0xFFFFFF00) | uint32(number))
    return min(uint32(best), ring if exists & (ring >= uint32(point << uint64(8))) else uint32(NO_RING))


@inlined
def common_ring(cell: int, level: int, key: int, point: int) -> tuple[int, int]:
    """Of a window's first four rings, the earliest from `point` on; and the window's counting word."""
    count, a, b, c = _words(cell, level, key, point, COUNTING)
    spare = uint32(a << uint32(24) | (b & uint32(255)) << uint32(16) | (c & uint32(255)) << uint32(8))
    ring = _sooner(NO_RING, a, 0, count > uint32(ANY), point)
    ring = _sooner(ring, b, 1, count > uint32(TWO), point)
    ring = _sooner(ring, c, 2, count > uint32(THREE), point)
    return _sooner(ring, spare, 3, count > uint32(FOUR), point), count


@inlined
def crowded_ring(cell: int, level: int, key: int, point: int, ring: int, count: int) -> int:
    """The earliest ring from `point` on, in the 0.4% of windows that have more than four."""
    number = 4
    while count > MORE_THAN[number]:
        ring = _sooner(ring, _words(cell, level, key, point, EXTRA_POINT + number)[0], number, True, point)
        number += 1
    return uint32(ring)


@inlined
def tick_of(ring: int, point: int, shift: int) -> int:
    """When a ring of the window of `point` is; with no ring, when the next window starts."""
    offset = uint64(1 << POINT_BITS) if ring == uint32(NO_RING) else uint64(ring) >> uint64(8)
    return ((point >> uint64(POINT_BITS) << uint64(POINT_BITS)) + offset) << shift


@inlined
def outcome(cell: int, level: int, key: int, point: int, ring: int) -> tuple[int, int]:
    """A ring's random bits: the draw that decides what happens, and 64 fresh ones."""
    a, b, c, d = _words(cell, level, key, point, uint32(OUTCOME) + (uint32(ring) & uint32(63)))
    return joined(a, b), joined(c, d)


@inlined
def as_rate(draw: int, shift: int, halvings: int) -> int:
    """A draw, uniform up to the rate of rings, to compare with thresholds."""
    return draw >> (shift + uint64(1) - halvings)


@inlined
def follow(
    tables: Any, key: int, speciation: int, cell: int, level: int, now: int, stop: int, looks: int, once: bool
) -> tuple[int, int, int, bool]:
    """Perform a lineage's events from tick `now` to before `stop`, or with `once` only the first.

    Returns its cell, its level, the tick after that event (beyond `stop` if time ran out first) and
    whether it speciated. Then the cell and level are the event's random bits, which name the species.
    `looks` changes no result: it is how many windows a GPU thread searches before its warp moves on.
    """
    speciate, leave, per_level, halvings = thresholds(tables, cell, speciation)
    while now < stop:
        total = leave + per_level * level
        shift = shift_for(total, halvings)
        looked = 0
        while True:
            point = point_from(now, shift)
            ring, count = common_ring(cell, level, key, point)
            if count > uint32(CROWDED):
                ring = crowded_ring(cell, level, key, point, ring, count)
            now, looked = tick_of(ring, point, shift), looked + 1
            if (ring != uint32(NO_RING)) | (now >= stop) | (looked >= looks):
                break
        if (ring != uint32(NO_RING)) & (now < stop):
            now += uint64(1)
            draw, fresh = outcome(cell, level, key, point, ring)
            rate = as_rate(draw, shift, halvings)
            if rate < speciate:
                return draw, fresh, now, True
            if rate < leave:
                cell, level = move(tables, cell, draw, fresh)
                speciate, leave, per_level, halvings = thresholds(tables, cell, speciation)
            elif rate < total:
                level = below(fresh, level)
            if once and rate < total:
                return cell, level, now, False
    return cell, level, stop + uint64(1), False
