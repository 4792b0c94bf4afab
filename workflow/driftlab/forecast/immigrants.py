"""The species of ancestors who stood outside the sample at the start, or have come from a pool since."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from driftkernels.coalescence.engine import Checkpoint
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.pool import Known, drawn_later
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Time
from driftkernels.forecast.descent import OUTSIDE, SPECIATION, STARTING
from driftlab.runtime.errors import InputError
from driftlab.scenario.scenario_file import Setup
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
    if runner.setup.pool:  # labels decide the draws, and the tallies' order depends on the shards
        distinct = distinct.sort_values(SLOT)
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
    labels = finished.labels()
    if runner.setup.pool:
        labels[lineage[first < size]] = _pooled_labels(runner.setup, finished)
    species = np.empty(count, np.int64)
    species[first[first >= size] - size] = labels[lineage[first >= size]]
    return pd.Series(species, pd.MultiIndex.from_frame(distinct))


def _pooled_labels(setup: Setup, finished: State) -> np.ndarray:
    """For each group of sampled members, its label in the community, whose draws the sample alone decided."""
    assert finished.members
    sampled, lineages = finished.members.first < setup.sample.size, finished.lineages.copy()
    lineages["size"] -= np.bincount(finished.members.lineage[~sampled], minlength=len(lineages)).astype(
        np.uint64
    )
    own = replace(finished, lineages=lineages, members=Members(*(each[sampled] for each in finished.members)))
    drawn = setup.species_of(own.selected(lineages["size"] > 0))
    assert drawn.members
    return drawn.labels()[drawn.members.lineage]


def named(tally: pd.DataFrame, species: pd.Series, size: int) -> pd.DataFrame:
    """With those ancestors under a starting species if they are of one, or else under their own."""
    outside = (tally["origin"] == OUTSIDE).to_numpy()
    if outside.any():
        labels = species.reindex(pd.MultiIndex.from_frame(tally.loc[outside, SLOT])).to_numpy()
        tally = tally.copy()
        tally.loc[outside, "origin"] = np.where(labels < size, STARTING, OUTSIDE).astype(np.int8)
        tally.loc[outside, "high"], tally.loc[outside, "low"] = np.uint64(0), labels.astype(np.uint64)
    return tally


def from_the_pool(tally: pd.DataFrame, start: Setup, known: Known) -> pd.DataFrame:
    """With each ancestor that is of no starting species so far under the species that it draws."""
    assert start.pool
    others, tally = (tally["origin"] != STARTING).to_numpy(), tally.copy()
    names = (tally.loc[others, name].to_numpy() for name in SLOT)
    returns, species = drawn_later(start.pool, start.timeline, known, *names)
    tally.loc[others, "origin"] = np.where(returns, STARTING, SPECIATION).astype(np.int8)
    tally.loc[others, "high"], tally.loc[others, "low"] = np.uint64(0), species.astype(np.uint64)
    return tally
