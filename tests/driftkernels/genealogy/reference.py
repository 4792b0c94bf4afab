"""A run's events in plain Python: all lineages on one clock, with no slices and no groups."""

import itertools

import numpy as np
from numba import njit

from driftkernels.coalescence.fixups import demes_at, fix_up
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.step import ERA_BITS, follow
from driftkernels.coalescence.timeline import Time

MOVE, MERGE, SPECIATION = range(3)
COLUMNS = ["run", "kind", "lineage", "heir", "individuals", "x", "y", "slot", "to_x", "to_y", "to_slot"]


@njit
def _next(tables, words):
    return follow(tables, words[0], words[1], words[2], words[3], words[4], words[5], True)


def _place(slot):
    return *np.array([slot[0]], np.uint64).view(np.int32).tolist(), slot[1]


def _next_event(timeline, epoch, run, slot, tick):
    """Its tick from the epoch's start, and the slot that it leads to or None."""
    for era in itertools.count(tick >> ERA_BITS):
        now = max(0, tick - (era << ERA_BITS))
        words = np.array(
            [*timeline.run_table(epoch, era)[run].tolist(), *slot, now, 1 << ERA_BITS], np.uint64
        )
        cell, level, after, ended = _next(timeline.epochs[epoch].scenario.tables, words)
        if after <= 1 << ERA_BITS:
            return (era << ERA_BITS) + after - 1, None if ended else (cell, level)
        if timeline.end_of(epoch):
            return np.inf, None


def events(timeline, sample, run):
    """The time of each event, and its COLUMNS."""
    starts = [(x, y, level) for x, y, each in zip(*sample.cells(), strict=True) for level in range(each)]
    slots = {at: (int(y) % 2**32 << 32 | int(x) % 2**32, level) for at, (x, y, level) in enumerate(starts)}
    sizes, times, rows = dict.fromkeys(slots, 1), [], []

    def note(time, kind, name, heir, to):
        times.append(time)
        rows.append((run, kind, name, heir, sizes[name], *_place(slots[name]), *_place(to)))

    def happen(time, targets):
        for name in sorted(name for name in targets if targets[name]):
            note(time, MOVE, name, name, targets[name])
            slots[name] = targets[name]
        holders = {}
        for name in sorted(name for name in slots if targets.get(name, True)):
            if (heir := holders.setdefault(slots[name], name)) != name:
                note(time, MERGE, name, heir, slots[name])
                sizes[heir] += sizes[name]
                del slots[name]
        for name in sorted(name for name in targets if not targets[name]):
            note(time, SPECIATION, name, name, slots[name])
            del slots[name]

    for number, epoch in enumerate(timeline.epochs):
        if number and slots:
            live = np.array([(*slot, 0, 0, run) for slot in slots.values()], LINEAGE)
            live = fix_up(
                timeline, number, live, demes_at(timeline.epochs[number - 1].scenario, live["cell"])
            )
            moved = zip(slots, live[["cell", "level"]].tolist(), strict=True)
            happen(epoch.start, {name: slot for name, slot in moved if slot != slots[name]})
        end = timeline.end_of(number)
        due = {name: _next_event(timeline, number, run, slot, 0) for name, slot in slots.items()}
        while slots and (tick := min(due[name][0] for name in slots)) < (end.tick if end else np.inf):
            targets = {name: due[name][1] for name in slots if due[name][0] == tick}
            happen(timeline.generations(Time(number, tick)), targets)
            for name in targets.keys() & slots.keys():
                due[name] = _next_event(timeline, number, run, slots[name], tick + 1)
    return np.array(times), rows
