"""A map that differs from replicate to replicate, as one does after `clearing`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import KernelMap
from driftlab.scenario.scenario_file import Period, Variation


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


def in_replicate(period: Period, replicate: int) -> Period:
    """The period as one replicate has it."""
    if not (variation := period.variation):
        return period
    landscape, guilds, row = period.landscape, period.guilds, slice(replicate, replicate + 1)
    assert isinstance(landscape, KernelMap)
    shape = landscape.demes.shape
    demes = landscape.demes.astype(np.int64) + variation.more_demes[row].toarray().reshape(shape)
    landscape = replace(landscape, demes=demes.astype(landscape.demes.dtype))
    if (turnover := variation.other_turnover[row]).nnz:
        other = turnover.toarray().reshape(shape)
        landscape = replace(landscape, turnover=np.where(other > 0, other, landscape.turnover))
    if guilds is not None and variation.more_in_guilds is not None:
        guilds = sparse.csr_array(guilds + variation.more_in_guilds[row].reshape(guilds.shape))
    return replace(period, landscape=landscape, guilds=guilds, variation=None)
