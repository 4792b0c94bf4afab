"""Advancing lineages on one CPU core, 64 at a time.

The stages that every ring needs are branch-free loops over the lanes, which LLVM turns into SIMD code. They
read no scenario: a lane keeps its cell's thresholds until it moves. What is rare runs lane by lane.
"""

from typing import Any

import numpy as np
from numba import types, uint32, uint64
from numba.extending import intrinsic

from driftkernels.coalescence import step
from driftkernels.coalescence.lineages import KEY, SPECIATED, SPECIATION
from driftkernels.coalescence.scenarios.interface import move, prefetch_move
from driftkernels.compiled import cpu_loop, inlined
from driftkernels.portable import leading_zeros

WIDTH = 64
GROUP = 8  # lanes in a vector; loops over a multiple of this have no remainder
FEW = 2  # so few lineages are quicker one at a time
_KEPT = ("cell", "level", "key", "now", "cursor", "speciation", "mover", *step.Thresholds._fields)
_PASSING = ("shift", "window", "window_key", "occupied", "draw", "fresh", "fate")
# One record of arrays, not many arrays: LLVM sees that its fields cannot overlap.
LANES = np.dtype([(name, np.uint64, WIDTH) for name in _KEPT + _PASSING], align=True)


@intrinsic
def _use_wide_vectors(typing: Any) -> Any:
    """On Intel's processors, LLVM would use only half of each 512-bit register."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite knows no such name

    return types.none(), lower


@inlined
def _rates(lanes: Any, i: int) -> step.Thresholds:
    return step.Thresholds(lanes.speciate[i], lanes.leave[i], lanes.per_level[i], lanes.halvings[i])


@cpu_loop
def _take_rings(lanes: Any, active: int, stop: int) -> tuple[int, int]:
    """Take each lane's next ring, and look down where it says so. Returns masks: who leaves, who is done."""
    _use_wide_vectors()
    used = uint64(active + GROUP - 1) & uint64(2 * WIDTH - GROUP)
    for i in range(used):
        found = step.find_window(lanes.cell[i], lanes.level[i], lanes.key[i], lanes.now[i], _rates(lanes, i))
        lanes.shift[i], lanes.window[i], lanes.window_key[i], lanes.occupied[i] = found
    for i in range(used):
        occupied, cursor = lanes.occupied[i] != uint64(0), uint32(lanes.cursor[i])
        found = step.Window(lanes.shift[i], lanes.window[i], lanes.window_key[i], occupied)
        ring = step.ring(lanes.cell[i], lanes.level[i], lanes.now[i], cursor, stop, _rates(lanes, i), found)
        lanes.fate[i], lanes.level[i], lanes.now[i] = ring.fate, ring.level, ring.now
        lanes.cursor[i], lanes.draw[i], lanes.fresh[i] = ring.cursor, ring.draw, ring.fresh
    leaving, done = uint64(0), uint64(0)
    for i in range(uint64(WIDTH)):
        leaving |= uint64(lanes.fate[i] == uint64(step.LEAVES)) << i
        done |= uint64((lanes.fate[i] == uint64(step.SPECIATES)) | (lanes.now[i] >= stop)) << i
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
            lanes.now[i], lanes.cursor[i], lanes.mover[i] = start, 0, taken
            _enter(lanes, i, tables, mover["cell"], mover["level"])
            active, taken = active + 1, taken + 1
        if active <= FEW:
            break
        leaving, done = _take_rings(lanes, active, stop)
        ahead = leaving
        for _ in range(WIDTH):  # LLVM drops a bounded loop, not a `while`, where there is nothing to prefetch
            if not ahead:
                break
            i, ahead = _pop(ahead)
            prefetch_move(tables, lanes.cell[i], lanes.fresh[i])
        while leaving:
            i, leaving = _pop(leaving)
            cell, level = move(tables, lanes.cell[i], lanes.draw[i], lanes.fresh[i])
            _enter(lanes, i, tables, cell, level)
        while done:  # from the top, so that the last lane, which fills the gap, is never one of these
            i, done = _pop(done)
            speciated = lanes.fate[i] == step.SPECIATES
            cell, level = (lanes.draw[i], lanes.fresh[i]) if speciated else (lanes.cell[i], lanes.level[i])
            _leave_lane(movers[lanes.mover[i]], cell, level, speciated)
            active -= 1
            for field in range(len(_KEPT)):
                words[field, i] = words[field, uint64(active)]
    for lane in range(active):
        key, speciation, now = lanes.key[lane], lanes.speciation[lane], lanes.now[lane]
        end = step.follow(tables, key, speciation, lanes.cell[lane], lanes.level[lane], now, stop, False)
        _leave_lane(movers[lanes.mover[lane]], end.cell, end.level, end.speciated)


def scratch() -> tuple[Any, np.ndarray]:
    """The last two arguments of `advance`, on a cache line's boundary."""
    memory = np.zeros(LANES.itemsize + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][: LANES.itemsize]
    return aligned.view(LANES)[0], aligned.view(np.uint64).reshape(-1, WIDTH)
