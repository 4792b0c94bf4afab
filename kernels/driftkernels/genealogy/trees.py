"""A run's genealogy, from its merges and speciations."""

from typing import NamedTuple

import numpy as np

from driftkernels.compiled import cpu_kernel
from driftkernels.genealogy.events import MERGE, MOVE
from driftkernels.prefetch import prefetch

ROOT = -1
AHEAD = 16  # events, by which the loads of tips run ahead
# A lineage's oldest node so far, that node's time, and the time of the event that made it.
TIP = np.dtype([("node", "i8"), ("time", "f8"), ("met", "f8")], align=True)


class Forest(NamedTuple):
    """The sampled individuals, then a node for each merge and speciation, from young to old."""

    time: np.ndarray
    parent: np.ndarray  # ROOT for a speciation
    children: np.ndarray  # all nodes that have a parent, by parent and then by their own number


def forest(
    individuals: int, start: float, time: np.ndarray, kind: np.ndarray, lineage: np.ndarray, heir: np.ndarray
) -> Forest:
    """From the columns of a run's sorted events, for a sample taken at the time `start`."""
    # NumPy asks for huge pages, which numba does not, and these are visited at random.
    times, parents = np.full(2 * individuals, start), np.full(2 * individuals, ROOT, np.int32)
    count = _nodes(time, kind, lineage, heir, np.empty(individuals, TIP), times, parents)
    return Forest(times[:count], parents[:count], _by_parent(parents[:count], np.zeros(count + 1, np.int32)))


@cpu_kernel
def _nodes(
    time: np.ndarray,
    kind: np.ndarray,
    lineage: np.ndarray,
    heir: np.ndarray,
    tips: np.ndarray,
    times: np.ndarray,
    parents: np.ndarray,
) -> int:
    count = len(tips)
    for individual, tip in enumerate(tips):
        tip["node"], tip["time"], tip["met"] = individual, times[individual], -1.0
    for at in range(len(time)):
        if at + AHEAD < len(time):
            prefetch(tips, lineage[at + AHEAD])
            prefetch(tips, heir[at + AHEAD])
        if kind[at] == MOVE:
            continue
        child, tip = tips[lineage[at]], tips[heir[at]]
        if kind[at] == MERGE and tip["met"] == time[at] and child["time"] < tip["time"]:
            parents[child["node"]] = tip["node"]
            continue
        times[count] = max(time[at], times[count - 1])
        # Events can be closer than a float resolves, but a parent must be older than its children.
        if times[count] == max(child["time"], tip["time"]):
            times[count] = np.nextafter(times[count], np.inf)
        parents[child["node"]] = parents[tip["node"]] = count
        tip["node"], tip["time"], tip["met"], count = count, times[count], time[at], count + 1
    return count


@cpu_kernel
def _by_parent(parents: np.ndarray, places: np.ndarray) -> np.ndarray:
    for parent in parents:
        places[parent + 1] += parent != ROOT
    for node in range(len(parents)):
        places[node + 1] += places[node]
    children = np.empty(places[-1], np.int32)
    for child, parent in enumerate(parents):
        if parent != ROOT:
            children[places[parent]] = child
            places[parent] += 1
    return children
