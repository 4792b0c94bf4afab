"""What a simulation will cost, to within a small factor, before it starts."""

import math
from typing import NamedTuple

import numpy as np

from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftkernels.coalescence.engine import PIECE
from driftkernels.coalescence.lineages import MOST_RUNS
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.scenario.scenario_file import Setup

MOST_LINEAGES = 10**13
# Measured on one core; see docs/performance.md.
SECONDS_PER_EVENT, SECONDS_PER_LONE_EVENT, SECONDS_PER_SEQUENTIAL_EVENT = 3e-8, 6e-8, 3e-7
BYTES_PER_SPECIES, BYTES_PER_RECORD, BYTES_PER_SEQUENTIAL_LINEAGE = 200, 56, 150
DAY = 86_400


class Cost(NamedTuple):
    bytes: float  # on the host
    core_seconds: float
    serial_seconds: float  # the last lineages, which no number of cores speeds up


def _neighbourhood(landscape: object, speciation: float) -> float:
    """What escape into an endless landscape adds to Ewens's θ: about the individuals within a jump."""
    match landscape:
        case plain.Infinite(kernel, deme):
            density = float(deme)
        case plain.Noise(kernel, field):
            density = field.coverage
        case plain.KernelMap(demes, _, kernel, "infinite"):
            density = float(demes[demes > 0].mean())
        case _:
            return 0
    if isinstance(kernel, plain.Normal):
        return density * min(kernel.sigma, 2.0**32) ** 2
    # Half the mean square of the jumps that are common enough to occur in a lineage's life.
    chances = np.geomspace(speciation, 1, 64)
    squares = np.expm1(np.minimum(-np.log(chances) / kernel.tail, 100))
    return density * min(kernel.shape, 2.0**64) / 2 * float(np.trapezoid(squares, chances))


def cost(setup: Setup, community: bool, engine: str = "independent") -> Cost:
    sample, scenario = setup.sample, setup.timeline.epochs[-1].scenario
    lineages, cells = sample.size * setup.runs, int(sample.lengths.sum())
    species = events = tail = 0.0
    for speciation in setup.periods[-1].speciation:
        # Lineages thin out about as individuals / time, from when they begin to meet until they speciate.
        theta = max(scenario.individuals, sample.size) * speciation
        theta += _neighbourhood(setup.periods[-1].landscape, speciation)
        richness = min(sample.size, 1 + theta * math.log1p(sample.size / theta))
        lifetime = min(1 / speciation, 2 * scenario.individuals or math.inf)
        species += richness * setup.replicates
        events += (4 * sample.size + richness * lifetime * scenario.mobility) * setup.replicates
        tail = max(tail, lifetime * scenario.mobility * (1 + math.log(richness)))
    records = setup.runs * cells if community or engine == "sequential" else 0
    memory = species * BYTES_PER_SPECIES + records * BYTES_PER_RECORD
    if engine == "sequential":
        seconds = events * SECONDS_PER_SEQUENTIAL_EVENT
        return Cost(memory + sample.size * BYTES_PER_SEQUENTIAL_LINEAGE, seconds, seconds / setup.runs)
    memory += min(lineages, PIECE["cpu"]) * BYTES_PER_LINEAGE
    return Cost(memory, events * SECONDS_PER_EVENT, tail * SECONDS_PER_LONE_EVENT)


def check(setup: Setup, community: bool, engine: str) -> Cost:
    """Refuse what cannot run here, and warn of what would take days."""
    lineages = setup.sample.size * setup.runs
    smaller = "lower `sample.fraction` or `replicates`"
    if lineages > MOST_LINEAGES or setup.runs > MOST_RUNS:
        raise InputError(
            f"{setup.sample.size:,} individuals in {setup.runs:,} runs are past the limits of "
            f"{MOST_LINEAGES:.0e} lineages and {MOST_RUNS:,} runs; {smaller}"
        )
    found = cost(setup, community, engine)
    remedy = smaller + ", or set `community: false`" * community
    require_memory(found.bytes, f"the result of {lineages:,} lineages", remedy)
    if found.serial_seconds > DAY:
        log.warning(
            "this may run for about %.2g days on any machine, as its last lineages are slow to end; a higher "
            "`speciation` would shorten it",
            found.serial_seconds / DAY,
        )
    elif found.core_seconds > 2 * DAY:
        log.warning(
            "this needs about %.2g days of one CPU core; a GPU or `shards` helps", found.core_seconds / DAY
        )
    return found
