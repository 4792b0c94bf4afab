"""Refusing a log that would be too large, before it is written."""

import math

import numpy as np

from driftkernels.coalescence.batch import MOST_LINEAGES
from driftlab.runtime.errors import InputError, about, log
from driftlab.runtime.files import PathLike, require_room
from driftlab.runtime.memory import require_memory
from driftlab.scenario import scenario_file
from driftlab.scenario.estimates import DAY, SECONDS_PER_LONE_EVENT
from driftlab.scenario.scenario_file import Setup

FEWER = "lower `sample.fraction` or `replicates`"
MOST_EVENTS = 10**10
BYTES_PER_EVENT = {"all": 16, "speciations": 16, "ancestry": 38}  # on disk
BYTES_PER_INDIVIDUAL, BYTES_PER_RUN = 600, 10_000  # in memory; a replay keeps counts for every run


def expected_events(setup: Setup, holds: str, richness: np.ndarray | None = None) -> float:
    """In all runs. Without the `richness` of each run, by replicate and speciation, it is on the low side."""
    size, oldest = setup.sample.size, setup.periods[-1]
    if richness is None:  # as if the sample were a whole, well-mixed community
        guess = [min(size, 1 + size * value * math.log1p(1 / value)) for value in oldest.speciation]
        species = np.array(guess) * setup.replicates
    else:
        species = richness.sum(axis=0)
    if holds == "speciations":
        return float(species.sum())
    if holds == "ancestry":
        return size * setup.runs
    # Each individual's lineage ends once, and mostly by a move. The rest is the way that species travel.
    return 2 * size * setup.runs + float(species @ _moves_in_a_life(setup))


def _moves_in_a_life(setup: Setup) -> np.ndarray:
    """Of a lineage that goes on until it speciates, for each speciation value."""
    epochs = setup.timeline.epochs
    alive, moves = np.ones(len(setup.speciation)), np.zeros(len(setup.speciation))
    for epoch, end in zip(epochs, [*(older.start for older in epochs[1:]), math.inf], strict=True):
        chance, rings = np.maximum(epoch.speciation, 1e-300), (end - epoch.start) * epoch.scenario.turnover
        ending = -np.expm1(-chance * rings)
        moves, alive = moves + alive * ending / chance * epoch.scenario.mobility, alive * (1 - ending)
    return moves


def check(setup: Setup, holds: str, beside: PathLike, richness: np.ndarray | None = None) -> None:
    size, events = setup.sample.size, expected_events(setup, holds, richness)
    smaller = FEWER
    if holds == "all":
        smaller = f"use `events: speciations` or `genealogy: true`, raise `speciation`, or {FEWER}"
    name, needed = f"a log of about {events:.2g} events", events * BYTES_PER_EVENT[holds]
    if events > MOST_EVENTS:
        raise InputError(
            f"{name} would take about {needed / 1e9:,.0f} GB, past the limit of {MOST_EVENTS:.0e} events; "
            f"{smaller}"
        )
    require_room(needed, beside, name, smaller)
    if size > MOST_LINEAGES:
        raise InputError(
            f"{size:,} individuals to trace are past the limit of {MOST_LINEAGES:,}; lower `sample.fraction`"
        )
    memory = size * BYTES_PER_INDIVIDUAL + setup.runs * BYTES_PER_RUN
    require_memory(memory, f"tracing {size:,} individuals in {setup.runs:,} runs", FEWER)
    log.info("%s will take about %s MB", name, f"{needed / 1e6:,.1f}")


def check_scenario(scenario: PathLike, holds: str, name: str) -> None:
    """Ahead of the simulation, and so before its richness is known."""
    setup = scenario_file.read(scenario)
    with about(f"experiment {name}"):
        check(setup, holds, scenario)
    if (seconds := _moves_in_a_life(setup).max() * SECONDS_PER_LONE_EVENT) > DAY:
        log.warning(
            "experiment %s: following its last lineage until it speciates may take about %.2g days on any "
            "machine; a higher `speciation` would shorten it",
            name,
            seconds / DAY,
        )
