"""The species of ancestors who stood outside the sample at the start."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from driftkernels.coalescence.engine import Checkpoint
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Time
from driftkernels.forecast.descent import OUTSIDE, STARTING
from driftlab.runtime.errors import InputError
from driftlab.simulation.running import Runner

SLOT = ["run", "high", "low"]


def species_of(tallies: Iterable[pd.DataFrame], runner: Runner) -> pd.Series:
    """The label of each such ancestor's species, by its slot. Those of the start are below the sample's size.

    They are traced together with the sample. Events belong to the slots, so its species come out as before.
    """
    distinct = pd.concat(tally.loc[tally["origin"] == OUTSIDE, SLOT].drop_duplicates() for tally in tallies)
    distinct = distinct.drop_duplicates()
    if distinct.empty:
        return pd.Series([], dtype=np.int64)
    count, size = len(distinct), runner.setup.sample.size
    lineages = np.zeros(count, LINEAGE)
    lineages["run"], lineages["cell"], lineages["level"] = (distinct[name] for name in distinct)
    lineages["size"] = 1
    members = Members(np.arange(count, dtype=np.uint32), size + np.arange(count), np.ones(count, np.uint32))
    with runner.engine() as engine:
        try:
            finished = engine.run(None, Checkpoint([State(Time(0, 0), lineages, 0, members)]))
        except DoesNotFit as error:
            raise InputError(f"{error} That key goes in the `history` entry.") from None
    assert finished.members
    lineage, first, _ = finished.members
    labels = np.full(len(finished.lineages), np.iinfo(np.int64).max)
    np.minimum.at(labels, lineage, first)  # as in the community, a species' first individual
    species = np.empty(count, np.int64)
    species[first[first >= size] - size] = labels[lineage[first >= size]]
    return pd.Series(species, pd.MultiIndex.from_frame(distinct))


def named(tally: pd.DataFrame, species: pd.Series, size: int) -> pd.DataFrame:
    """With those ancestors under a starting species if they are of one, or else under their own."""
    outside = (tally["origin"] == OUTSIDE).to_numpy()
    if outside.any():
        labels = species.reindex(pd.MultiIndex.from_frame(tally.loc[outside, SLOT])).to_numpy()
        tally = tally.copy()
        tally.loc[outside, "origin"] = np.where(labels < size, STARTING, OUTSIDE).astype(np.int8)
        tally.loc[outside, "high"], tally.loc[outside, "low"] = np.uint64(0), labels.astype(np.uint64)
    return tally
