"""Advancing lineages on one CPU core, 64 at a time.

The stages that every ring needs are branch-free loops over the lanes, which LLVM turns into SIMD code. Each
is short, so that the processor overlaps its turns: as two long loops they take twice the time. They read no
scenario, as a lane keeps its cell's thresholds until it moves. Moves run lane by lane.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from driftkernels.coalescence import step
from driftkernels.coalescence.lineages import KEY, SPECIATED, SPECIATION
from driftkernels.coalescence.scenarios.interface import (
    chained_move,
    has_chained_move,
    is_uniform,
    move,
    prefetch_move,
)
from driftkernels.compiled import cpu_loop, inlined
from driftkernels.portable import leading_zeros, trailing_zeros
from driftkernels.random import chain

WIDTH = 64
GROUP = 8  # lanes in a vector; loops over a multiple of this have no remainder
FEW = 2  # so few lineages are quicker one at a time
WORD = ir.IntType(64)
_KEPT = ("cell", "level", "key", "now", "cursor", "speciation", "mover", *step.Thresholds._fields)
_PASSING = (*step.Pace._fields, "window", "window_key", "ahead", "draw", "fresh", "point", "fate", "more")
# One record of arrays, not many arrays: LLVM sees that its fields cannot overlap.
LANES = np.dtype([(name, np.uint64, WIDTH) for name in _KEPT + _PASSING], align=True)


@intrinsic
def _use_wide_vectors(typing: Any) -> Any:
    """On Intel's processors, LLVM would use only half of each 512-bit register."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite knows no such name

    return types.none(), lower


@intrinsic
def _at_least(typing: Any, row: Any, first: Any, bound: Any) -> Any:
    """A bit for each of the GROUP lanes from `first`: whether its entry has reached a bound under 2**63."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, group = context.make_array(row)(context, builder, arguments[0]).data, ir.VectorType(WORD, GROUP)
        values = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), group.as_pointer()), align=8)
        one = builder.insert_element(group(None), arguments[2], WORD(0))
        bounds = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), GROUP)(None))
        return builder.zext(
            builder.bitcast(builder.icmp_signed(">=", values, bounds), ir.IntType(GROUP)), WORD
        )

    return uint64(row, uint64, uint64), lower


@inlined
def _rates(lanes: Any, i: int) -> step.Thresholds:
    return step.Thresholds(lanes.speciate[i], lanes.leave[i], lanes.per_level[i], lanes.halvings[i])


@inlined
def _in_whole_groups(active: int) -> int:
    return uint64(active + GROUP - 1) & uint64(2 * WIDTH - GROUP)


@cpu_loop
def _chain(lanes: Any, active: int) -> None:
    _use_wide_vectors()
    for i in range(_in_whole_groups(active)):
        lanes.more[i] = chain(lanes.draw[i], lanes.fresh[i])[0]


@cpu_loop
def _take_rings(lanes: Any, active: int, stop: int) -> tuple[int, int]:
    """Take each lane's next ring, and look down where it says so. Returns masks: who leaves, who is done."""
    _use_wide_vectors()
    used = _in_whole_groups(active)
    for i in range(used):
        lanes.total[i], lanes.shift[i] = step.pace_of(lanes.level[i], _rates(lanes, i))
    for i in range(used):
        found = step.window_at(lanes.cell[i], lanes.level[i], lanes.key[i], lanes.now[i], lanes.shift[i])
        lanes.window[i], lanes.window_key[i], lanes.ahead[i] = found
    for i in range(used):
        lanes.window[i] = step.next_occupied(lanes.window[i], lanes.ahead[i])
    for i in range(used):
        lanes.draw[i], lanes.fresh[i] = step.ring_bits(
            lanes.cell[i], lanes.level[i], lanes.window_key[i], lanes.window[i], lanes.cursor[i]
        )
    for i in range(used):
        lanes.point[i] = step.point_of(lanes.draw[i], lanes.cursor[i])
    for i in range(used):
        pace, bits = step.Pace(lanes.total[i], lanes.shift[i]), (lanes.draw[i], lanes.fresh[i])
        window = step.Window(lanes.window[i], lanes.window_key[i], lanes.ahead[i])
        lanes.fate[i], lanes.now[i], lanes.cursor[i] = step.decide(
            lanes.now[i], lanes.cursor[i], stop, _rates(lanes, i), pace, window, lanes.point[i], bits
        )
    happens = leaves = speciates = late = uint64(0)
    for first in range(uint64(0), used, uint64(GROUP)):
        happens |= _at_least(lanes.fate, first, step.LOOKS_DOWN) << first
        leaves |= _at_least(lanes.fate, first, step.LEAVES) << first
        speciates |= _at_least(lanes.fate, first, step.SPECIATES) << first
        late |= _at_least(lanes.now, first, stop) << first
    if happens != leaves:
        for i in range(used):
            lanes.level[i] = step.level_after(lanes.fate[i], lanes.level[i], lanes.fresh[i])
    in_use = ~uint64(0) >> uint64(WIDTH - active)
    return leaves & ~speciates & in_use, (speciates | late) & in_use


@inlined
def _pop(mask: int) -> tuple[int, int]:
    """The lowest lane in a mask, and the mask without it."""
    return trailing_zeros(mask), mask & mask - uint64(1)


@inlined
def _note_rates(lanes: Any, i: int, tables: Any) -> None:
    found = step.thresholds(tables, lanes.cell[i], lanes.speciation[i])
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
    active, taken, vacant = WIDTH, uint64(0), ~uint64(0)
    while True:
        while vacant and taken < uint64(len(movers)):
            (i, vacant), mover = _pop(vacant), movers[taken]
            lanes.key[i], lanes.speciation[i] = runs[mover["run"], KEY], runs[mover["run"], SPECIATION]
            lanes.cell[i], lanes.level[i] = mover["cell"], mover["level"]
            lanes.now[i], lanes.cursor[i], lanes.mover[i] = start, 0, taken
            _note_rates(lanes, i, tables)
            taken += uint64(1)
        while vacant:  # from the top, so that the last lane, which fills the gap, is never one of these
            i = uint64(63) - leading_zeros(vacant)
            active, vacant = active - 1, vacant ^ uint64(1) << i
            for field in range(len(_KEPT)):
                words[field, i] = words[field, uint64(active)]
        if active <= FEW:
            break
        leaving, done = _take_rings(lanes, active, stop)
        ahead, vacant = leaving, done
        for _ in range(WIDTH):  # LLVM drops a bounded loop, not a `while`, where there is nothing to prefetch
            if not ahead:
                break
            i, ahead = _pop(ahead)
            prefetch_move(tables, lanes.cell[i], lanes.fresh[i])
        if has_chained_move(tables) and leaving:
            _chain(lanes, active)
        moved = uint64(0) if is_uniform(tables) else leaving
        while leaving:
            i, leaving = _pop(leaving)
            if has_chained_move(tables):
                lanes.cell[i], lanes.level[i] = chained_move(
                    tables, lanes.cell[i], lanes.fresh[i], lanes.more[i]
                )
            else:
                lanes.cell[i], lanes.level[i] = move(tables, lanes.cell[i], lanes.draw[i], lanes.fresh[i])
        while moved:
            i, moved = _pop(moved)
            _note_rates(lanes, i, tables)
        while done:
            i, done = _pop(done)
            speciated = lanes.fate[i] == step.SPECIATES
            cell, level = (lanes.draw[i], lanes.fresh[i]) if speciated else (lanes.cell[i], lanes.level[i])
            _leave_lane(movers[lanes.mover[i]], cell, level, speciated)
    for lane in range(active):
        key, speciation, now = lanes.key[lane], lanes.speciation[lane], lanes.now[lane]
        end = step.follow(tables, key, speciation, lanes.cell[lane], lanes.level[lane], now, stop, False)
        _leave_lane(movers[lanes.mover[lane]], end.cell, end.level, end.speciated)


def scratch() -> tuple[Any, np.ndarray]:
    """The last two arguments of `advance`, on a cache line's boundary."""
    memory = np.zeros(LANES.itemsize + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][: LANES.itemsize]
    return aligned.view(LANES)[0], aligned.view(np.uint64).reshape(-1, WIDTH)
