"""The sampled individuals of a log, and their species."""

from typing import NamedTuple

import numpy as np

from driftkernels.coalescence.sample import Sample
from driftlab.tracing.event_log import Piece


class Individuals(NamedTuple):
    """In the order of their numbers."""

    x: np.ndarray
    y: np.ndarray
    within: np.ndarray  # the place among those of the cell, from 0


def individuals_of(sample: Sample) -> Individuals:
    x, y, each = sample.cells()
    within = np.arange(sample.size) - np.repeat(np.cumsum(each) - each, each)
    return Individuals(np.repeat(x, each), np.repeat(y, each), within)


def heirs_of(ancestry: Piece) -> np.ndarray:
    """The lineage that each individual's merged into, or itself where it speciated."""
    heirs = np.empty_like(ancestry["heir"])
    heirs[ancestry["lineage"]] = ancestry["heir"]
    return heirs


def species_of(heirs: np.ndarray) -> np.ndarray:
    """Each individual's species, labelled by its first individual."""
    species = heirs
    while not np.array_equal(further := species[species], species):
        species = further
    return species
