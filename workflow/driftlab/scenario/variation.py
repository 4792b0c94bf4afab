"""A map that differs from replicate to replicate, as one does after `clearing`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.sample import from_grid
from driftlab.scenario.scenario_file import Period, Setup, Variation


def difference(first: Period, other: Period) -> Variation:
    """The one row that says how another replicate's period differs from the first's."""
    assert isinstance(first.landscape, KernelMap) and isinstance(other.landscape, KernelMap)
    old, new = first.landscape, other.landscape
    more = new.demes.astype(np.int64) - old.demes.astype(np.int64)
    turnover = np.where((new.demes > 0) & (new.turnover != old.turnover), new.turnover, 0.0)
    guilds = None
    if first.guilds is not None:
        guilds = sparse.csr_array((other.guilds - first.guilds).reshape(1, -1))
    return Variation(sparse.csr_array(more.reshape(1, -1)), sparse.csr_array(turnover.reshape(1, -1)), guilds)


def with_differences(first: Period, differences: Sequence[Variation]) -> Period:
    """From each replicate's `difference`, the first's own included."""
    rows = zip(*(vars(each).values() for each in differences), strict=True)
    demes, turnover, guilds = (None if each[0] is None else sparse.vstack(each, "csr") for each in rows)
    if not any(each is not None and each.nnz for each in (demes, turnover, guilds)):
        return first
    return replace(first, variation=Variation(demes, turnover, guilds))


def in_replicate(stage: Setup, replicate: int, start: Setup) -> Setup:
    """A future's stage as one replicate has it."""
    if not stage.periods[0].variation:
        return stage
    weights = np.zeros((1, start.replicates), np.int64)
    weights[0, replicate] = 1
    period = _mixed(stage.periods[0], weights)
    assert isinstance(period.landscape, KernelMap) and isinstance(start.landscape, KernelMap)
    sampled = period.landscape.demes
    if start.sample.size != start.landscape.demes.sum():  # a mask takes whole cells
        masked = np.zeros(sampled.shape, bool)
        for x, y, _ in start.sample.cells(), stage.sample.cells():
            masked[y, x] = True
        sampled = sampled * masked
    return replace(stage, periods=[period], sample=from_grid(sampled))


def on_average(stage: Setup) -> Setup:
    """With the mean map of all replicates. Its individuals are fractions, so no engine can run it."""
    if not stage.periods[0].variation:
        return stage
    weights = np.full((1, stage.replicates), 1 / stage.replicates)
    return replace(stage, periods=[_mixed(stage.periods[0], weights)])


def _mixed(period: Period, weights: np.ndarray) -> Period:
    """The mean of the replicates' maps, with these weights."""
    landscape, guilds, variation = period.landscape, period.guilds, period.variation
    assert isinstance(landscape, KernelMap) and variation
    shape, row = landscape.demes.shape, sparse.csr_array(weights)
    demes = (landscape.demes + (row @ variation.more_demes).toarray().reshape(shape)).round(6)
    turnover = landscape.turnover
    if (other := row @ variation.other_turnover).nnz:
        differing = (row @ variation.other_turnover.sign()).toarray().reshape(shape)
        turnover = other.toarray().reshape(shape) + (1 - differing) * turnover
    if guilds is not None:
        guilds = sparse.csr_array(guilds + (row @ variation.more_in_guilds).reshape(guilds.shape))
        guilds.data = guilds.data.round(6)
    landscape = replace(landscape, demes=demes, turnover=turnover)
    return replace(period, landscape=landscape, guilds=guilds, variation=None)
