"""Exact times within a slice, found by following each group that the slice merged, one event after another.

Lineages of different groups never met in the slice, so groups are independent of each other.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels.coalescence import lineages as kept
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.step import follow
from driftkernels.compiled import cpu_kernel, cpu_loop, inlined
from driftkernels.genealogy.events import EVENT, MERGE, MOVE, SPECIATION, Clock
from driftkernels.random import mix

MEMBER = np.dtype([("cell", "u8"), ("level", "u8"), ("name", "u4"), ("size", "u4")], align=True)
GROUP = np.dtype([("first", "i4"), ("members", "i4"), ("run", "i4"), ("speciates", "i4")], align=True)
# A member under way. `due` is the tick after its next event, which takes it to `to_cell` and `to_level`.
# `link` is the next walker in its bucket of the table of slots; once it has merged, the walker that it met.
WALKER = np.dtype(
    [(name, "u8") for name in ("cell", "level", "to_cell", "to_level", "due", "name", "size")]
    + [("link", "i4"), ("speciates", "?"), ("merged", "?")],
    align=True,
)
NOBODY = -1


class Slice(NamedTuple):
    """All that decides the events from tick `start` to before `stop` of an era."""

    tables: Any
    runs: np.ndarray
    start: np.uint64
    stop: np.uint64
    clock: Clock


@cpu_kernel
def grouped(
    before: np.ndarray, names: np.ndarray, heirs: np.ndarray, survivors: int, ended: int, everyone: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The lineages `before` a slice by their heir, of which the first `ended` are species.

    Unless `everyone` is wanted, those that neither merged nor speciated are left out.
    """
    sizes, group_of = np.zeros(survivors, np.int32), np.full(survivors, NOBODY, np.int32)
    for heir in heirs:
        sizes[heir] += 1
    groups, count, total = np.empty(survivors, GROUP), 0, 0
    for heir in range(survivors):
        if everyone or heir < ended or sizes[heir] > 1:
            group, group_of[heir] = groups[count], count
            group["first"], group["members"], group["speciates"] = total, 0, heir < ended
            count, total = count + 1, total + sizes[heir]
    members = np.empty(total, MEMBER)
    for at, heir in enumerate(heirs):
        if group_of[heir] != NOBODY:
            group, lineage = groups[group_of[heir]], before[at]
            member = members[group["first"] + group["members"]]
            member["cell"], member["level"] = lineage["cell"], lineage["level"]
            member["name"], member["size"] = names[at], lineage["size"]
            group["run"], group["members"] = lineage["run"], group["members"] + 1
    return groups[:count], members


def events_of(time: Slice, groups: np.ndarray, members: np.ndarray, moves: int) -> np.ndarray:
    """The events of some groups, unsorted. `moves` is how many to make room for; 0 leaves them out."""
    largest, room = int(groups["members"].max()), int(groups["members"].sum()) + moves
    walkers, queue = np.empty(largest, WALKER), np.empty(largest, np.int32)
    table = np.empty(4 * largest, np.int32)
    while True:
        events = np.empty(room + 1, EVENT)
        count = _replay(time, groups, members, moves > 0, walkers, queue, table, events)
        if count <= room:
            return events[:count]
        room = count


@cpu_loop
def _replay(
    time: Slice,
    groups: np.ndarray,
    members: np.ndarray,
    moves: bool,
    walkers: np.ndarray,
    queue: np.ndarray,
    table: np.ndarray,
    events: np.ndarray,
) -> int:
    """`queue` is a heap of the waiting walkers by `due`, followed by those whose event is now."""
    count = 0
    for group in groups:
        run, waiting, buckets = group["run"], 0, 2
        while buckets < 2 * group["members"]:
            buckets *= 2
        for bucket in range(buckets):
            table[bucket] = NOBODY
        for at in range(group["members"]):
            walker, member, queue[at] = walkers[at], members[group["first"] + at], at
            walker["cell"], walker["level"], walker["speciates"] = member["cell"], member["level"], False
            walker["name"], walker["size"] = member["name"], member["size"]
        now, active = time.start, int64(group["members"])
        while True:
            for place in range(waiting, active):
                _arrive(walkers, table, buckets, queue[place])
            for place in range(waiting, active):
                walker = walkers[queue[place]]
                if walker["merged"]:
                    heir = walkers[walker["link"]]
                    heir["size"] += walker["size"]
                    count = _note(events, count, MERGE, time.clock, now, run, walker, heir["name"])
                elif not walker["speciates"]:
                    _look_ahead(time, run, walker, now)
                    waiting = _push(walkers, queue, waiting, queue[place])
            if waiting <= (0 if moves or group["speciates"] else 1) or walkers[queue[0]]["due"] > time.stop:
                break
            # All who leave at one tick do so before any arrives, so they miss each other, as in the engine.
            now, active = walkers[queue[0]]["due"], waiting
            while waiting and walkers[queue[0]]["due"] == now:
                waiting = _pop(walkers, queue, waiting)
                walker = walkers[queue[waiting]]
                _leave(walkers, table, buckets, queue[waiting])
                if moves or walker["speciates"]:
                    kind = SPECIATION if walker["speciates"] else MOVE
                    count = _note(events, count, kind, time.clock, now, run, walker, walker["name"])
                walker["cell"], walker["level"] = walker["to_cell"], walker["to_level"]
    return count


@inlined
def _look_ahead(time: Slice, run: int, walker: Any, now: int) -> None:
    key, speciation = time.runs[run, kept.KEY], time.runs[run, kept.SPECIATION]
    walker["to_cell"], walker["to_level"], walker["due"], walker["speciates"] = follow(
        time.tables, key, speciation, walker["cell"], walker["level"], now, time.stop, True
    )


@inlined
def _note(
    events: np.ndarray, count: int, kind: int, clock: Clock, now: int, run: int, walker: Any, heir: int
) -> int:
    """Events beyond the room for them are only counted."""
    event, tick = events[min(count, len(events) - 1)], now - uint64(1)
    since = (clock.era_start + tick) / clock.ticks_per_generation
    event["time"], event["tick"] = min(clock.epoch_start + since, clock.epoch_end), tick
    event["kind"], event["run"], event["heir"] = kind, run, heir
    event["lineage"], event["individuals"] = walker["name"], walker["size"]
    (event["x"], event["y"]), event["slot"] = position(walker["cell"]), walker["level"]
    event["to_x"], event["to_y"] = position(walker["to_cell"] if kind == MOVE else walker["cell"])
    event["to_slot"] = walker["to_level"] if kind == MOVE else walker["level"]
    return count + 1


@inlined
def _bucket(walker: Any, buckets: int) -> int:
    return mix(walker["cell"] + walker["level"] * uint64(0x9E3779B97F4A7C15)) & uint64(buckets - 1)


@inlined
def _arrive(walkers: np.ndarray, table: np.ndarray, buckets: int, at: int) -> None:
    """Take a slot, or merge with its holder, who keeps the lower name."""
    walker = walkers[at]
    walker["merged"] = False
    if walker["speciates"]:
        return
    bucket = _bucket(walker, buckets)
    other = table[bucket]
    while other != NOBODY:
        holder = walkers[other]
        if holder["cell"] == walker["cell"] and holder["level"] == walker["level"]:
            if walker["name"] < holder["name"]:
                walker["name"], holder["name"] = holder["name"], walker["name"]
                walker["size"], holder["size"] = holder["size"], walker["size"]
            walker["merged"], walker["link"] = True, other
            return
        other = holder["link"]
    walker["link"], table[bucket] = table[bucket], at


@inlined
def _leave(walkers: np.ndarray, table: np.ndarray, buckets: int, at: int) -> None:
    bucket = _bucket(walkers[at], buckets)
    other = table[bucket]
    if other == at:
        table[bucket] = walkers[at]["link"]
        return
    while walkers[other]["link"] != at:
        other = walkers[other]["link"]
    walkers[other]["link"] = walkers[at]["link"]


@inlined
def _push(walkers: np.ndarray, queue: np.ndarray, waiting: int, at: int) -> int:
    place = waiting
    while place and walkers[at]["due"] < walkers[queue[(place - 1) >> 1]]["due"]:
        queue[place], place = queue[(place - 1) >> 1], (place - 1) >> 1
    queue[place] = at
    return waiting + 1


@inlined
def _pop(walkers: np.ndarray, queue: np.ndarray, waiting: int) -> int:
    """Put the soonest walker just after the heap."""
    waiting -= 1
    soonest, last, place = queue[0], queue[waiting], 0
    while 2 * place + 1 < waiting:
        child = 2 * place + 1
        if child + 1 < waiting and walkers[queue[child + 1]]["due"] < walkers[queue[child]]["due"]:
            child += 1
        if walkers[last]["due"] <= walkers[queue[child]]["due"]:
            break
        queue[place], place = queue[child], child
    queue[place] = last
    queue[waiting] = soonest
    return waiting
