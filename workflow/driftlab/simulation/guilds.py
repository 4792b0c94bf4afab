"""Running a landscape with `types`: each guild by itself, and then all as one community."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftkernels.coalescence.lineages import SPECIATED
from driftkernels.coalescence.state import Members, State, pooled
from driftkernels.multiscale.ladder import Ladder
from driftlab.scenario import guilds
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running


def runners(setup: Setup, ladders: Sequence[Ladder], *how: Any) -> list[running.Runner]:
    """One for each guild, with its ladder if there are any. `how` is as for `running.runner`."""
    whole = running.runner(setup, *how)
    return [
        replace(whole, setup=own, ladder=ladders[at] if ladders else None)
        for at, own in enumerate(guilds.split(setup))
    ]


def joined(setup: Setup, finished: Sequence[State]) -> State:
    """The guilds' finished runs as those of the whole sample."""
    if not setup.guild_names:
        return finished[0]
    numbering, states = guilds.Numbering(setup), []
    for guild, state in zip(guilds.sampled(setup), finished, strict=True):
        if state.members:
            first = numbering.in_whole(guild, state.members.first)
            state = replace(state, members=state.members._replace(first=first))
        states.append(state)
    species, members = pooled(states)
    if members:
        runs = (species["run"] & np.uint64(SPECIATED - 1)).astype(np.int64)
        order = np.argsort(runs[members.lineage] * setup.sample.size + members.first, kind="stable")
        members = Members(*(column[order] for column in members))
    return State(finished[0].time, species, len(species), members)
