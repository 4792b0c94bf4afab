"""Maps for a landscape that is beyond the expectation. They show only what stands out from chance.

A cell is taken to lose species as a well-mixed community would. Only where the replicates clearly disagree
with that, in a large block of cells, does the block take their mean.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from driftkernels.coalescence.cells import cells_at
from driftlab.forecast.ancestors import Ancestors
from driftlab.forecast.starting import by_places
from driftlab.runtime.files import PathLike
from driftlab.simulation.running import Runner

BLOCKS = 8  # along the sample's longer side
FALSE_ALARMS = 0.01  # of the maps


def blocks_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The number of each cell's block."""
    side = math.ceil((1 + max(np.ptp(x), np.ptp(y))) / BLOCKS)
    return (y - y.min()) // side * BLOCKS + (x - x.min()) // side


def simulated(
    community: PathLike, runner: Runner, x: np.ndarray, y: np.ndarray, survivors: pd.DataFrame, moments: int
) -> np.ndarray:
    """By run, layer and block, the species there: all, and then those that are gone at each moment.

    Each is spread over the blocks in proportion to its individuals. `survivors` has those that are not gone.
    """
    start, cells, blocks = runner.setup, cells_at(x, y), blocks_of(x, y)
    found = np.zeros((start.runs, 1 + moments, BLOCKS**2))
    for run, species, block, individuals in by_places(community, runner, cells, blocks):
        rows = pd.DataFrame({"run": run, "species": species, "block": block, "share": individuals})
        rows["share"] /= rows.groupby(["run", "species"])["share"].transform("sum")
        np.add.at(found[:, 0], (run, block), rows["share"].to_numpy())
        left = rows.merge(survivors)
        np.add.at(found, (left["run"], 1 + left["moment"], left["block"]), left["share"].to_numpy())
    found[:, 1:] = (found[:, :1] - found[:, 1:]).clip(0)
    return found


def plain_maps(
    demes: np.ndarray, ancestors: Sequence[Ancestors], speciation: float, richness: float
) -> np.ndarray:
    """By layer and cell, for a log-series with this many species."""
    kept = [np.zeros(len(demes)), *(each.individuals for each in ancestors)]
    maps = np.array([demes * np.log((1 + speciation) / (each / demes + speciation)) for each in kept])
    return maps * richness / maps[0].sum()


def with_what_stands_out(plain: np.ndarray, blocks: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """One map by cell, and each replicate's by block. It keeps its total."""
    replicates, totals = len(runs), runs.sum(axis=1)
    if replicates < 3 or not (plain.any() and totals.any()):
        return plain
    shares = np.bincount(blocks, plain, BLOCKS**2) / plain.sum()
    departures = runs - shares * totals[:, None]
    # Where extinctions are rare, no replicate may have any. So their spread is at least Poisson's.
    errors = np.sqrt(np.maximum(departures.var(axis=0, ddof=1), shares * totals.mean()) / replicates)
    least = stdtrit(replicates - 1, 1 - FALSE_ALARMS / 2 / np.count_nonzero(shares))
    clear = (np.abs(departures.mean(axis=0)) > least * errors) & (shares > 0)
    found, factors = runs.mean(axis=0) / totals.mean(), np.zeros(BLOCKS**2)
    factors[clear] = found[clear] / shares[clear]
    if shares[~clear].any():
        factors[~clear] = found[~clear].sum() / shares[~clear].sum()
    return plain * factors[blocks]
