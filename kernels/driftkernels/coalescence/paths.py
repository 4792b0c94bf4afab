"""The events of lone lineages, one by one, for checks of their distributions."""

from typing import Any

import numpy as np
from numba import uint64

from driftkernels.coalescence import scenarios
from driftkernels.coalescence.cells import cell_at, position
from driftkernels.coalescence.lineages import KEY, SPECIATION
from driftkernels.coalescence.step import ERA_BITS, follow
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.compiled import cpu_loop

SPECIATES, MOVES = 0, 1  # a move includes looking down, and a jump that lands in the same cell
EVENT = np.dtype(
    [("time", "f8")]
    + [(name, "i8") for name in ["replicate", "kind", "x", "y", "level", "to_x", "to_y", "to_level"]]
)


def walk(
    landscape: Any,
    speciation: float,
    seed: int,
    start: tuple[int, int, int],
    replicates: int,
    most_events: int,
) -> np.ndarray:
    """In each replicate, the events of a lineage from (x, y, level) on, over at most 1e11 turnovers.

    Rings that the engine skips, because they certainly stay in the cell, are not among them.
    """
    epoch = Epoch(scenarios.tabulate(landscape), [speciation])
    runs = Timeline([epoch], replicates, seed).run_table(0, 0)
    events = np.zeros(replicates * most_events, EVENT)
    events = events[: _walk(epoch.scenario.tables, runs, start, most_events, events)]
    events["time"] /= float(epoch.ticks_per_generation)
    return events


@cpu_loop
def _walk(tables: Any, runs: np.ndarray, start: tuple[int, int, int], most: int, events: np.ndarray) -> int:
    count, stop = 0, uint64(1 << ERA_BITS)
    for run in range(len(runs)):
        cell, level, now = cell_at(start[0], start[1]), uint64(start[2]), uint64(0)
        for _ in range(most):
            event = events[count]
            event["replicate"], (event["x"], event["y"]), event["level"] = run, position(cell), level
            cell, level, now, ended = follow(
                tables, runs[run, KEY], runs[run, SPECIATION], cell, level, now, stop, True
            )
            if now > stop:
                break
            event["time"], event["kind"], count = now - uint64(1), SPECIATES if ended else MOVES, count + 1
            if ended:
                break
            (event["to_x"], event["to_y"]), event["to_level"] = position(cell), level
    return count
