"""The patches of a map that lineages hardly ever leave. Each keeps a lineage of its own to the very end."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.landscape import Kernel, KernelMap, Normal
from driftkernels.coalescence.sample import Sample

# Of the jumps that are long enough to cross a gap, about this share start near it and go the right way.
CROSSING = 0.1


class Patches(NamedTuple):
    """By patch, for those with sampled individuals."""

    individuals: np.ndarray
    sampled: np.ndarray
    tries: np.ndarray  # jumps drawn for each parent that is found, where they are drawn by rejection


def radius_beyond(kernel: Kernel, beyond: float) -> float:
    """In cells: the distance that this share of jumps exceed."""
    if isinstance(kernel, Normal):
        return kernel.sigma * math.sqrt(-2 * math.log(beyond))
    return math.sqrt(kernel.shape * math.expm1(min(-math.log(beyond) / kernel.tail, 100)))


def widest_gap(landscape: KernelMap, speciation: float) -> int:
    """The longest step between cells that a lineage is likely to make before it speciates."""
    radius = radius_beyond(landscape.kernel, min(1, speciation / CROSSING))
    return max(1, round(min(radius, max(landscape.demes.shape))))


def patches(landscape: KernelMap, sample: Sample, gap: int) -> Patches:
    habitat, (x, y) = landscape.demes > 0, positions(sample.origin)
    labels, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(habitat, gap), np.ones((3, 3)))
    # Listed lineages, and a sample of a later epoch, may lie outside this habitat.
    x, y = x.clip(0, habitat.shape[1] - 1), y.clip(0, habitat.shape[0] - 1)
    sampled = np.bincount(labels[y, x], np.diff(sample.before), count + 1)[1:]
    labels, demes = labels[habitat] - 1, landscape.demes[habitat].astype(float)
    # A square as wide as most jumps stands for the kernel.
    side = 1 + 2 * round(min(radius_beyond(landscape.kernel, 0.3), max(habitat.shape)))
    around = scipy.ndimage.uniform_filter(landscape.demes, side, np.float32, "constant")[habitat]
    largest = scipy.ndimage.maximum_filter(landscape.demes, side, output=np.float32)[habitat]
    # A lineage spends time in a cell in proportion to its deme and to the demes around it.
    tries = np.bincount(labels, demes * largest) / np.bincount(labels, demes * np.maximum(around, 1e-6))
    return Patches(*(column[sampled > 0] for column in (np.bincount(labels, demes), sampled, tries)))
