"""Maps of species, each spread over the cells in proportion to its individuals."""

from typing import Any

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence.runs import Runs
from driftkernels.loops import heavy_loop
from driftkernels.multiscale.counts import Counts, Species, number_of, records_of


def add_spread(
    backend: Backend, maps: Any, counts: Counts, runs: Runs, species: Species, gone: np.ndarray
) -> None:
    """Add some runs to `maps`, which are by speciation value, layer and cell, in the back end's memory.

    The first layer has all species. `gone` says, for each species, whether it counts in each later layer.
    One thread adds up a cell's runs in their order, so no back end or batch changes a bit.
    """
    given = counts, species, gone, gone.any(axis=1), runs.values.start, len(runs.values), maps
    _spread(backend, len(runs.values) * maps.shape[2], *given)


@heavy_loop
def _spread(
    at: int,
    counts: Counts,
    species: Species,
    gone: np.ndarray,
    ever_gone: np.ndarray,
    first_value: int,
    values: int,
    maps: np.ndarray,
) -> None:
    cells = maps.shape[2]
    value, cell = first_value + at // cells, at % cells
    endemism = maps[value, 0, cell]
    for run in range(at // cells, len(species.starts) - 1, values):
        for record in records_of(counts, run * cells + cell):
            number = number_of(species, run, counts.species[record])
            share = counts.individuals[record] / species.abundances[number]
            endemism += share
            for layer in range(gone.shape[1] if ever_gone[number] else 0):
                if gone[number, layer]:
                    maps[value, 1 + layer, cell] += share
    maps[value, 0, cell] = endemism
