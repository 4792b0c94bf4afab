"""Events as records, and their order."""

import math
from typing import NamedTuple

import numpy as np

from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.step import ERA_BITS
from driftkernels.coalescence.timeline import Timeline

MOVE, MERGE, SPECIATION = range(3)  # in the order that they take within a tick
# A lineage is named by the first sampled individual that descends from it. In a merge `lineage` ends and
# `heir` goes on; otherwise the two are the same. `tick` counts from the start of the event's era.
EVENT = np.dtype(
    [("time", "f8"), ("tick", "u8"), ("kind", "i8"), ("slot", "i8"), ("to_slot", "i8")]
    + [(name, "i4") for name in ("x", "y", "to_x", "to_y", "run", "lineage", "heir", "individuals")],
    align=True,
)


class Clock(NamedTuple):
    """Turns the ticks of one era into generations."""

    epoch_start: float
    epoch_end: float  # rounding must not carry an event past it
    era_start: float  # in ticks
    ticks_per_generation: float


def clock_of(timeline: Timeline, epoch: int, era: int) -> Clock:
    own, *older = timeline.epochs[epoch:]
    end = older[0].start if older else math.inf
    return Clock(float(own.start), float(end), float(era << ERA_BITS), float(own.ticks_per_generation))


def at_once(
    kind: int, time: float, before: np.ndarray, after: np.ndarray, names: np.ndarray, heirs: np.ndarray
) -> np.ndarray:
    """Simultaneous events that turn the lineages `before` into those `after`."""
    events = np.zeros(len(before), EVENT)
    events["time"], events["kind"], events["lineage"], events["heir"] = time, kind, names, heirs
    events["run"], events["individuals"] = before["run"], before["size"]
    (events["x"], events["y"]), events["slot"] = positions(before["cell"]), before["level"]
    (events["to_x"], events["to_y"]), events["to_slot"] = positions(after["cell"]), after["level"]
    return in_order(events)


def in_order(events: np.ndarray) -> np.ndarray:
    """Events of one era, by tick, kind and lineage."""
    ticks = np.ascontiguousarray(events["tick"])
    order = np.argsort(ticks)  # several times quicker than sorting by all keys, and ties are few
    level = np.diff(ticks[order]) == 0
    tied = np.flatnonzero(np.append(level, False) | np.insert(level, 0, False)) if len(events) else order
    order[tied] = order[tied][np.lexsort([events[key][order[tied]] for key in ("lineage", "kind", "tick")])]
    return events.take(order)
