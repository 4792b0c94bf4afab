"""The step of a lineage, in two branch-free stages that the CPU and CUDA drivers both compose.

A slot's time is cut into windows of 2**22 points, 2**shift ticks apart, with the largest shift at which
rings are still as frequent as the slot's events; the excess is thinned away. A window has a ring with chance
1/4, so one call of the generator says which of a block of 64 do. A second gives a ring's place, its outcome,
and whether another follows within a window's length: that chance is 1/4 again, as the clock has no memory.

The generator's counter is (x, y, level, window and purpose), so all that happens in a slot is a pure
function of the slot, the time and the run's key. Ticks count from the start of an era of 2**62.
"""

from typing import Any, NamedTuple

from numba import uint32, uint64

from driftkernels.coalescence.scenarios.interface import WHOLE, move, rates, scaled
from driftkernels.compiled import inlined
from driftkernels.portable import leading_zeros, wide_product
from driftkernels.random import Words, below, high, joined, philox

ERA_BITS = 62
POINT_BITS = 22
BLOCK_BITS = 6
TICKS_PER_TURNOVER = 29_159_301  # 2**23 / ln(4/3), so that at a shift of 1 a slot rings once a turnover
# -ln(1 - u/4) / ln(4/3), the wait for a ring that comes within a window, as u + ... + u**5 times these over
# 2**32. It is a minimax fit, within 2e-7 of a window.
WAIT = (3732426784, 466063483, 79841577, 10774553, 5860898)
GOES_ON, LOOKS_DOWN, LEAVES, SPECIATES = range(4)


class Thresholds(NamedTuple):
    """A cell's rates, in the units of `interface.Rates`."""

    speciate: int
    leave: int  # of speciating or leaving
    per_level: int  # of looking down to each level below
    halvings: int


class Window(NamedTuple):
    shift: int  # its points are 2**shift ticks apart
    number: int
    key: int
    occupied: bool  # whether it has a ring


class Ring(NamedTuple):
    """What a ring does to a lineage."""

    fate: int
    level: int
    now: int
    cursor: int  # 0, or this ring's point above a byte that counts it, where another follows in its window
    draw: int  # this and `fresh` are the ring's 128 random bits
    fresh: int


class Reached(NamedTuple):
    """Where a lineage is. Once it has speciated, the cell and level are the bits that name the species."""

    cell: int
    level: int
    now: int  # the tick after its last event, or beyond the stop if time ran out first
    speciated: bool


@inlined
def thresholds(tables: Any, cell: int, speciation: int) -> Thresholds:
    rate, leaving, per_level, halvings, speciates = rates(tables, cell)
    chance = uint64(speciation) if speciates else uint64(0)
    speciate, otherwise = scaled(rate, chance), uint64(WHOLE) - chance
    return Thresholds(speciate, speciate + scaled(leaving, otherwise), scaled(per_level, otherwise), halvings)


@inlined
def _words(cell: int, level: int, key: int, window: int, purpose: int) -> Words:
    y = uint32(high(cell) ^ uint32(high(level) << uint32(24)))
    last = uint32(uint32(window << uint64(8)) | uint32(purpose))
    return philox(uint32(cell), y, uint32(level), last, uint32(key), high(key))


@inlined
def _wait(bits: int) -> int:
    """In points, from 32 random bits."""
    value = uint32(wide_product(uint32(WAIT[4]), bits)[0] + uint32(WAIT[3]))
    value = uint32(wide_product(value, bits)[0] + uint32(WAIT[2]))
    value = uint32(wide_product(value, bits)[0] + uint32(WAIT[1]))
    value = uint32(wide_product(value, bits)[0] + uint32(WAIT[0]))
    return uint32(wide_product(value, bits)[0] >> uint32(32 - POINT_BITS))


@inlined
def find_window(cell: int, level: int, key: int, now: int, rates: Thresholds) -> Window:
    """The slot's next window with a ring, if its block has one; or else the first of the next block."""
    _, leave, per_level, halvings = rates
    slowness = leading_zeros(max(leave + per_level * level, uint64(2)) - uint64(1)) - uint64(1)
    shift = min(uint32(slowness + halvings), uint32(ERA_BITS - POINT_BITS - BLOCK_BITS))
    window = now >> uint64(POINT_BITS) >> shift
    passed, key = window & uint64(63), key ^ (window >> uint64(24) << uint64(32))
    a, b, c, d = _words(cell, level, key, window ^ passed, 0)
    ahead = joined(a & b, c & d) << passed
    skipped = min(uint32(leading_zeros(ahead)), uint32(uint32(64) - uint32(passed)))
    return Window(uint64(shift), window + uint64(skipped), key, ahead != uint64(0))


@inlined
def ring(cell: int, level: int, now: int, cursor: int, stop: int, rates: Thresholds, found: Window) -> Ring:
    """Take a window's next ring. `cursor` is that of the ring before, or 0."""
    (speciate, leave, per_level, halvings), (shift, window, key, occupied) = rates, found
    number = uint32(uint32(cursor & uint32(255)) + uint32(1))
    a, b, c, d = _words(cell, level, key, window, number)
    point = uint32(uint32(uint32(cursor) >> uint32(8)) + _wait(a))
    exists = occupied & (point < uint32(1 << POINT_BITS))
    opens = window << uint64(POINT_BITS) << shift
    tick = opens + (uint64(point) << shift)
    # d decides 2e-10 of rings, so it stays as good as new.
    rate = joined(b, d) >> (shift + uint64(1) - halvings)
    happens = exists & (tick >= now) & (tick < stop) & (rate < leave + per_level * level)
    another = exists & (a & uint32(3) == uint32(0)) & (not happens)
    fate = uint32(uint32(happens) + uint32(happens & (rate < leave)) + uint32(happens & (rate < speciate)))
    lower = below(joined(c, d), level)
    later = max(now, opens) if another else opens + (uint64(occupied) << uint64(POINT_BITS) << shift)
    return Ring(
        fate,
        lower if fate == uint32(LOOKS_DOWN) else level,
        tick + uint64(1) if happens else later,
        uint32(uint32(point << uint32(8)) | number) if another else uint32(0),
        joined(a, b),
        joined(c, d),
    )


@inlined
def follow(
    tables: Any, key: int, speciation: int, cell: int, level: int, now: int, stop: int, once: bool
) -> Reached:
    """Perform a lineage's events from tick `now` to before `stop`, or with `once` only the first."""
    here, cursor = thresholds(tables, cell, speciation), uint32(0)
    while now < stop:
        found = find_window(cell, level, key, now, here)
        fate, level, now, cursor, draw, fresh = ring(cell, level, now, cursor, stop, here, found)
        if fate == SPECIATES:
            return Reached(draw, fresh, now, True)
        if fate == LEAVES:
            cell, level = move(tables, cell, draw, fresh)
            here = thresholds(tables, cell, speciation)
        if once and fate != GOES_ON:
            return Reached(cell, level, now, False)
    return Reached(cell, level, stop + uint64(1), False)
