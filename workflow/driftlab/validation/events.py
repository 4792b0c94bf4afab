"""Checks of a lone lineage's events.

They look at when it speciates and when and where it first changes cell. Those are the same whichever rings
within a cell the engine skips.
"""

import numpy as np
from scipy import linalg

from driftkernels.coalescence import paths
from driftkernels.coalescence.landscape import Infinite
from driftkernels.sequential import rounded
from driftlab.validation import theory
from driftlab.validation.comparisons import Comparison, of_share
from driftlab.validation.trial import Case, Trial

MULTIPLES = 2.0 ** np.arange(-4, 3)  # of the mean time
OFFSETS = np.arange(-4, 5)
LENGTHS = [2**power for power in range(9)]
MOST_EVENTS = 300  # a case's lineages speciate sooner, all but 1e-13 of them
RAREST = 1e-3


def times(trial: Trial) -> list[Comparison]:
    events = _walk(trial)
    ends = events["kind"] == paths.SPECIATES
    generator, leaving = _rates(trial.case)
    mean = -np.linalg.solve(generator, np.ones(len(generator)))[0]
    lifetimes = np.full(trial.replicates, np.inf)
    lifetimes[events["replicate"][ends]] = events["time"][ends]
    waits = _first_of_each(events[ends | _changes_cell(events)])["time"]
    found = []
    for time in mean * MULTIPLES:
        alive = linalg.expm(generator * time)[0].sum()
        found.append(of_share("speciation time", "share alive", alive, lifetimes > time)._replace(at=time))
    for time in MULTIPLES / leaving:
        waiting = np.exp(-leaving * time)
        found.append(of_share("waiting time", "share waiting", waiting, waits > time)._replace(at=time))
    return found


def jumps(trial: Trial) -> list[Comparison]:
    landscape, events = trial.case.landscape, _walk(trial)
    assert isinstance(landscape, Infinite)
    first = _first_of_each(events[_changes_cell(events) & (events["kind"] != paths.SPECIATES)])
    dx, dy = first["to_x"].astype(np.int64), first["to_y"].astype(np.int64)
    staying = _within(landscape, 0)
    sigmas, weights = rounded.mixture(landscape.kernel)
    along = weights @ np.array([rounded.axis(sigma, OFFSETS) for sigma in sigmas]) - staying * (OFFSETS == 0)
    found = [
        of_share("jump offset", f"offset along {name}", chance, offsets == offset)._replace(at=offset)
        for name, offsets in (("x", dx), ("y", dy))
        for offset, chance in zip(OFFSETS.tolist(), along / (1 - staying), strict=True)
        if chance > RAREST
    ]
    for length in LENGTHS:
        if (chance := (1 - _within(landscape, length)) / (1 - staying)) > RAREST:
            further = np.maximum(abs(dx), abs(dy)) > length
            found.append(of_share("jump length", "share further", chance, further)._replace(at=length))
    return found


def _walk(trial: Trial) -> np.ndarray:
    """From the top slot of cell (0, 0), which has the most levels to look down to."""
    case = trial.simulated
    start = 0, 0, int(case.sample()[0, 0]) - 1
    return paths.walk(case.landscape, case.speciation, trial.seed, start, trial.replicates, MOST_EVENTS)


def _changes_cell(events: np.ndarray) -> np.ndarray:
    return (events["to_x"] != events["x"]) | (events["to_y"] != events["y"])


def _first_of_each(events: np.ndarray) -> np.ndarray:
    return events[np.unique(events["replicate"], return_index=True)[1]]


def _within(landscape: Infinite, length: int) -> float:
    offsets = np.arange(-length, length + 1)
    return float(rounded.chances(landscape.kernel, offsets, offsets).sum())


def _rates(case: Case) -> tuple[np.ndarray, float]:
    """The generator of a living lineage's cell, and its rate of speciating or leaving in the first one."""
    if isinstance(case.landscape, Infinite):
        return np.array([[-case.speciation]]), 1 - (1 - case.speciation) * _within(case.landscape, 0)
    cells = theory.cells(case.landscape)
    generator = cells.rates(case.speciation)[1] - np.diag(cells.turnover)
    return generator, -generator[0, 0]
