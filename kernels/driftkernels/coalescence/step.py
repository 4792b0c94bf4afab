"""The step of a lineage, in branch-free stages that the CPU and CUDA drivers both compose.

A slot's time is cut into windows of 2**22 points, 2**shift ticks apart, with the largest shift at which
rings are still as frequent as the slot's events; the excess is thinned away. A window has a ring with chance
1/4, so one call of the generator says which of a block of 64 do. A second gives a ring's place, its outcome,
and whether another follows within a window's length: that chance is 1/4 again, as the clock has no memory.

The generator's counter is (x, y, level, window and purpose), so all that happens in a slot is a pure
function of the slot, the time and the run's key. Ticks count from the start of an era of 2**62.
"""

from typing import Any, NamedTuple

from numba import int32, int64, uint32, uint64

from driftkernels.coalescence.scenarios.interface import WHOLE, is_uniform, move, rates, scaled
from driftkernels.compiled import inlined
from driftkernels.portable import bit_length, wide_product
from driftkernels.random import Words, below, high, joined, philox

ERA_BITS = 62
POINT_BITS = 22
BLOCK_BITS = 6
LONGEST_SHIFT = ERA_BITS - POINT_BITS - BLOCK_BITS
SIGHT = 32  # windows that one look at a block searches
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


class Pace(NamedTuple):
    """How often a slot rings."""

    total: int  # the rate of all its events
    shift: int  # a window's points are 2**shift ticks apart


class Window(NamedTuple):
    number: int
    key: int
    ahead: int  # a bit for this window and each later one in SIGHT within its block: whether it has a ring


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
def _less(one: int, other: int) -> bool:
    """For numbers under 2**63. Most vector units compare only signed ones."""
    return int64(one) < int64(other)


@inlined
def pace_of(level: int, rates: Thresholds) -> Pace:
    total = rates.leave + rates.per_level * level
    # The lowest bits cannot matter, as the shift has a limit.
    slowness = uint64(51) - bit_length((total - uint64(1)) >> uint64(12)) if total else uint64(51)
    return Pace(total, uint64(uint32(min(int32(slowness + rates.halvings), int32(LONGEST_SHIFT)))))


@inlined
def window_at(cell: int, level: int, key: int, now: int, shift: int) -> Window:
    number = now >> uint64(POINT_BITS) >> shift
    passed, key = number & uint64(63), key ^ (number >> uint64(24) << uint64(32))
    a, b, c, d = _words(cell, level, key, number ^ passed, 0)
    return Window(number, key, high(joined(a & b, c & d) << passed))


@inlined
def next_occupied(window: int, ahead: int) -> int:
    """The first window in sight that has a ring, or else the first that is out of sight."""
    return window + uint64(
        uint32(min(int32(uint64(SIGHT) - bit_length(uint32(ahead))), int32(64 - int64(window & uint64(63)))))
    )


@inlined
def ring_bits(cell: int, level: int, key: int, window: int, cursor: int) -> tuple[int, int]:
    a, b, c, d = _words(cell, level, key, window, (cursor & uint64(255)) + uint64(1))
    return joined(a, b), joined(c, d)


@inlined
def point_of(draw: int, cursor: int) -> int:
    """Where a ring is in its window, or beyond."""
    bits, wait = high(draw), uint32(WAIT[4])
    wait = uint32(wide_product(wait, bits)[0] + uint32(WAIT[3]))
    wait = uint32(wide_product(wait, bits)[0] + uint32(WAIT[2]))
    wait = uint32(wide_product(wait, bits)[0] + uint32(WAIT[1]))
    wait = uint32(wide_product(wait, bits)[0] + uint32(WAIT[0]))
    return (cursor >> uint64(8)) + uint64(wide_product(wait, bits)[0] >> uint32(32 - POINT_BITS))


@inlined
def decide(
    now: int, cursor: int, stop: int, rates: Thresholds, pace: Pace, window: Window, point: int, bits: Any
) -> tuple[int, int, int]:
    """The `fate`, `now` and `cursor` of a `Ring`."""
    (draw, fresh), occupied = bits, window.ahead != uint32(0)
    exists = occupied & _less(point, 1 << POINT_BITS)
    tick = (window.number << uint64(POINT_BITS) | point) << pace.shift
    # The low half of `fresh` decides 2e-10 of rings, so it stays as good as new.
    rate = joined(uint32(draw), uint32(fresh)) >> (pace.shift + uint64(1) - rates.halvings)
    is_new = not _less(tick, now)
    happens = exists & is_new & _less(tick, stop) & _less(rate, pace.total)
    another = exists & (draw & uint64(3 << 32) == uint64(0)) & (not happens)
    leaves, speciates = happens & _less(rate, rates.leave), happens & _less(rate, rates.speciate)
    within = tick + uint64(happens) if is_new else now
    return (
        uint32(SPECIATES) if speciates else uint32(LEAVES) if leaves else uint32(happens),
        within if happens | another else window.number + uint64(occupied) << uint64(POINT_BITS) << pace.shift,
        point << uint64(8) | (cursor & uint64(255)) + uint64(1) if another else uint64(0),
    )


@inlined
def level_after(fate: int, level: int, fresh: int) -> int:
    lower = below(fresh, level)
    return lower if fate == uint32(LOOKS_DOWN) else level


@inlined
def ring(
    cell: int, level: int, key: int, now: int, cursor: int, stop: int, rates: Thresholds, pace: Pace
) -> Ring:
    """Take a slot's next ring, if one is in sight. `cursor` is that of the ring before, or 0."""
    cursor = uint64(cursor)
    number, key, ahead = window_at(cell, level, key, now, pace.shift)
    window = Window(next_occupied(number, ahead), key, uint32(ahead))
    draw, fresh = bits = ring_bits(cell, level, key, window.number, cursor)
    fate, now, cursor = decide(now, cursor, stop, rates, pace, window, uint32(point_of(draw, cursor)), bits)
    return Ring(fate, level_after(fate, level, fresh), now, uint32(cursor), draw, fresh)


@inlined
def follow(
    tables: Any, key: int, speciation: int, cell: int, level: int, now: int, stop: int, once: bool
) -> Reached:
    """Perform a lineage's events from tick `now` to before `stop`, or with `once` only the first."""
    here, cursor = thresholds(tables, cell, speciation), uint32(0)
    while now < stop:
        fate, level, now, cursor, draw, fresh = ring(
            cell, level, key, now, cursor, stop, here, pace_of(level, here)
        )
        if fate == SPECIATES:
            return Reached(draw, fresh, now, True)
        if fate == LEAVES:
            cell, level = move(tables, cell, draw, fresh)
            here = here if is_uniform(tables) else thresholds(tables, cell, speciation)
        if once and fate != GOES_ON:
            return Reached(cell, level, now, False)
    return Reached(cell, level, stop + uint64(1), False)
