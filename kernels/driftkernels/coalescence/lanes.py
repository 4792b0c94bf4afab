"""Advancing lineages on one CPU core, 64 at a time.

The stages that every ring needs are branch-free loops over the lanes, which LLVM turns into SIMD code. They
read no scenario: a lane keeps its cell's thresholds until it moves. What is rare runs lane by lane.
"""

from typing import Any

import numpy as np
from numba import uint32, uint64

from driftkernels.coalescence import step
from driftkernels.coalescence.lineages import KEY, SPECIATED, SPECIATION
from driftkernels.coalescence.scenarios.interface import move
from driftkernels.compiled import cpu_loop, inlined
from driftkernels.portable import leading_zeros
from driftkernels.random import below

WIDTH = 64
GROUP = 16  # a loop of this fixed length becomes whole vectors, with no remainder
FEW = 2  # so few lineages are quicker one at a time
_KEPT = ("cell", "level", "key", "now", "speciate", "leave", "per_level", "halvings", "speciation", "mover")
_PASSING = ("shift", "point", "ring", "count", "draw", "fresh", "speciated")
# One record of arrays, not many arrays: LLVM sees that its fields cannot overlap.
LANES = np.dtype([(name, np.uint64, WIDTH) for name in _KEPT + _PASSING], align=True)


@cpu_loop
def _find_rings(lanes: Any, active: int) -> None:
    crowded = uint64(0)
    for group in range((active + GROUP - 1) // GROUP):
        for member in range(GROUP):
            i = uint64(group * GROUP + member)
            level = lanes.level[i]
            shift = step.shift_for(lanes.leave[i] + lanes.per_level[i] * level, lanes.halvings[i])
            point = step.point_from(lanes.now[i], shift)
            ring, count = step.common_ring(lanes.cell[i], level, lanes.key[i], point)
            lanes.shift[i], lanes.point[i], lanes.ring[i], lanes.count[i] = shift, point, ring, count
            crowded |= uint64(count > uint32(step.CROWDED)) << i
    while crowded:
        i, crowded = _pop(crowded)
        cell, level, key = lanes.cell[i], lanes.level[i], lanes.key[i]
        lanes.ring[i] = step.crowded_ring(
            cell, level, key, lanes.point[i], uint32(lanes.ring[i]), lanes.count[i]
        )


@cpu_loop
def _decide(lanes: Any, active: int, stop: int) -> tuple[int, int]:
    """Go on to each lane's ring, and look down where it says so. Returns masks: who leaves, who is done."""
    leaving, done = uint64(0), uint64(0)
    for group in range((active + GROUP - 1) // GROUP):
        for member in range(GROUP):
            i = uint64(group * GROUP + member)
            level, ring, point, shift = lanes.level[i], uint32(lanes.ring[i]), lanes.point[i], lanes.shift[i]
            now = step.tick_of(ring, point, shift)
            rings = (ring != uint32(step.NO_RING)) & (now < stop)
            draw, fresh = step.outcome(lanes.cell[i], level, lanes.key[i], point, ring)
            rate, leave = step.as_rate(draw, shift, lanes.halvings[i]), lanes.leave[i]
            speciates, goes = rings & (rate < lanes.speciate[i]), rings & (rate < leave)
            looks_down = rings & (rate >= leave) & (rate < leave + lanes.per_level[i] * level)
            lower = below(fresh, level)
            lanes.level[i] = lower if looks_down else level
            lanes.now[i], lanes.draw[i], lanes.fresh[i] = now + uint64(rings), draw, fresh
            lanes.speciated[i] = uint64(speciates)
            leaving |= uint64(goes ^ speciates) << i
            done |= uint64(speciates | (now >= stop)) << i
    in_use = ~uint64(0) >> uint64(WIDTH - active)
    return leaving & in_use, done & in_use


@inlined
def _pop(mask: int) -> tuple[int, int]:
    """The highest lane in a mask, and the mask without it."""
    lane = uint64(63) - leading_zeros(mask)
    return lane, mask ^ uint64(1) << lane


@inlined
def _enter(lanes: Any, i: int, tables: Any, cell: int, level: int) -> None:
    lanes.cell[i], lanes.level[i] = cell, level
    found = step.thresholds(tables, cell, lanes.speciation[i])
    lanes.speciate[i], lanes.leave[i], lanes.per_level[i], lanes.halvings[i] = found


@inlined
def _leave_lane(mover: Any, cell: int, level: int, speciated: bool) -> None:
    mover["cell"], mover["level"] = cell, level
    mover["run"] |= SPECIATED * speciated


@cpu_loop
def advance(
    movers: np.ndarray, tables: Any, runs: np.ndarray, start: int, stop: int, lanes: Any, words: np.ndarray
) -> None:
    """`lanes` is a scratch record, and `words` the same memory as a row for each field."""
    active, taken = 0, 0
    while True:
        while active < WIDTH and taken < len(movers):
            i, mover = uint64(active), movers[taken]
            lanes.key[i], lanes.speciation[i] = runs[mover["run"], KEY], runs[mover["run"], SPECIATION]
            lanes.now[i], lanes.mover[i] = start, taken
            _enter(lanes, i, tables, mover["cell"], mover["level"])
            active, taken = active + 1, taken + 1
        if active <= FEW:
            break
        _find_rings(lanes, active)
        leaving, done = _decide(lanes, active, stop)
        while leaving:
            i, leaving = _pop(leaving)
            cell, level = move(tables, lanes.cell[i], lanes.draw[i], lanes.fresh[i])
            _enter(lanes, i, tables, cell, level)
        while done:  # from the top, so that the last lane, which fills the gap, is never one of these
            i, done = _pop(done)
            cell, level = (
                (lanes.draw[i], lanes.fresh[i]) if lanes.speciated[i] else (lanes.cell[i], lanes.level[i])
            )
            _leave_lane(movers[lanes.mover[i]], cell, level, lanes.speciated[i] != 0)
            active -= 1
            for field in range(len(_KEPT)):
                words[field, i] = words[field, uint64(active)]
    for lane in range(active):
        key, speciation, now = lanes.key[lane], lanes.speciation[lane], lanes.now[lane]
        cell, level, _, speciated = step.follow(
            tables, key, speciation, lanes.cell[lane], lanes.level[lane], now, stop, 1, False
        )
        _leave_lane(movers[lanes.mover[lane]], cell, level, speciated)


def scratch() -> tuple[Any, np.ndarray]:
    """The last two arguments of `advance`, on a cache line's boundary."""
    memory = np.zeros(LANES.itemsize + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][: LANES.itemsize]
    return aligned.view(LANES)[0], aligned.view(np.uint64).reshape(-1, WIDTH)
