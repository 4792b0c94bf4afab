"""What a simulation will cost, to within a small factor, before it starts."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftkernels.coalescence.engine import PIECE
from driftkernels.coalescence.lineages import MOST_RUNS
from driftkernels.coalescence.matching import rounded_square
from driftkernels.coalescence.scenarios.network import Network
from driftkernels.multiscale.costs import bytes_to_step, expected_records
from driftkernels.multiscale.schedule import Schedule
from driftkernels.threads import cores
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.runtime.terminal import duration
from driftlab.scenario import guilds, isolation, multiscale
from driftlab.scenario.isolation import Patches
from driftlab.scenario.scenario_file import Setup

MOST_LINEAGES = 10**13
# Measured on one core; see docs/performance.md.
SECONDS_PER_EVENT, SECONDS_PER_LONE_EVENT, SECONDS_PER_SEQUENTIAL_EVENT = 3e-8, 6e-8, 3e-7
EVENTS_PER_TRY = {plain.Normal: 2.0, plain.Clark2Dt: 5.0}  # a jump on a map that draws parents by rejection
BYTES_PER_SPECIES, BYTES_PER_RECORD, BYTES_PER_SEQUENTIAL_LINEAGE = 200, 56, 150
DAY, LONG_WAIT = 86_400, 600


class Cost(NamedTuple):
    bytes: float  # on the host
    core_seconds: float
    serial_seconds: float  # the last lineages, which no number of cores speeds up
    stepped_generations: float = 0  # a future no longer than this is stepped forward, in all runs...
    seconds_per_generation: float = 0  # ...at this cost
    host_seconds: float = 0  # those of `core_seconds` that a GPU leaves to the CPU
    stepping_bytes: float = 0  # of one run, on the back end that steps it
    species: float = 0  # in all runs
    records: float = 0  # in the community of one
    cells: float = 0  # that are sampled, once for each guild
    map_cells: float = 0  # in the grid, habitat or not


class Run(NamedTuple):
    species: float
    turnovers: float  # that its lineages live through, all together
    events: float
    effort: float  # those events, counting each as so many of the simplest kind
    last_effort: float  # that of the lineage that lives longest


def _neighbourhood(landscape: object, speciation: float) -> float:
    """What escape into an endless landscape adds to Ewens's θ: about the individuals within a jump."""
    match landscape:
        case plain.Infinite(kernel, deme):
            density = float(deme)
        case plain.Noise(kernel, field):
            density = field.coverage
        case plain.KernelMap(surroundings=plain.Surroundings(coarse, scale=scale), outside=0):
            return float(coarse.sum(dtype=float)) * scale**2 * speciation
        case plain.KernelMap(_, _, kernel, "infinite"):
            density = landscape.outside_deme
        case plain.KernelMap(demes, _, kernel, "tile"):
            density = float(demes.mean())
        case _:
            return 0
    if isinstance(kernel, plain.Normal):
        return density * rounded_square(min(kernel.sigma, 2.0**32))
    # Half the mean square of the jumps that are common enough to occur in a lineage's life.
    chances = np.geomspace(speciation, 1, 64)
    squares = np.expm1(np.minimum(-np.log(chances) / kernel.tail, 100))
    return density * min(kernel.shape, 2.0**64) / 2 * float(np.trapezoid(squares, chances))


def lifetimes(setup: Setup) -> np.ndarray:
    """For each speciation value, the mean number of generations until a lineage speciates."""
    lifetime = 1 / np.array(setup.periods[-1].speciation)
    for period, older in reversed(list(itertools.pairwise(setup.periods))):
        span = older.start - period.start
        decay = np.array(period.speciation) * span
        lifetime = span * scipy.special.exprel(-decay) + np.exp(-decay) * lifetime
    return np.maximum(lifetime, 1)


def runs(setup: Setup) -> Iterator[Run]:
    """One replicate's runs, by speciation value."""
    sample, scenario, landscape = (
        setup.sample,
        setup.timeline.epochs[-1].scenario,
        setup.periods[-1].landscape,
    )
    whole = Patches(
        np.array([max(scenario.individuals, sample.size)], float), np.array([sample.size]), np.ones(1)
    )
    by_gap: dict[int, Patches] = {}
    for speciation in (1 / lifetimes(setup)).tolist():
        patches, effort = whole, np.ones(1)
        if isinstance(landscape, plain.KernelMap):
            if (gap := isolation.widest_gap(landscape, speciation)) not in by_gap:
                found = isolation.patches(landscape, sample, gap)
                by_gap[gap] = found if len(found.sampled) else whole
            patches = by_gap[gap]
            if not isinstance(scenario.tables, Network):
                effort = 1 + patches.tries * EVENTS_PER_TRY[type(landscape.kernel)]
        # Lineages thin out about as individuals / time, from when they begin to meet until they speciate.
        theta = patches.individuals * speciation
        theta[theta.argmax()] += _neighbourhood(landscape, speciation)
        richness = np.minimum(patches.sampled, 1 + theta * np.log1p(patches.sampled / theta))
        # The engine ends a lineage at once if it knows that nobody is left for it to meet.
        known = scenario.individuals and len(richness) <= scenario.islands
        lifetime = np.minimum(1 / speciation, patches.individuals * (2 if known else np.inf))
        events = 4 * patches.sampled + richness * lifetime * scenario.mobility
        last = (lifetime * effort).mean() * scenario.mobility * (1 + math.log(richness.sum()))
        yield Run(richness.sum(), richness @ lifetime, events.sum(), (events * effort).sum(), last)


def _multiscale_cost(setup: Setup, community: bool) -> Cost:
    size, oldest, method = setup.sample.size, setup.periods[-1], multiscale.method_of(setup, community)
    everybody, species, events = max(size, setup.timeline.epochs[-1].scenario.individuals), 0.0, 0.0
    values = (1 / lifetimes(setup)).tolist()  # the oldest period's own are 1 where species have a `max_age`
    for speciation in values:
        around = _neighbourhood(oldest.landscape, speciation)
        theta = everybody * speciation + around
        species += setup.replicates * min(size, 1 + theta * math.log1p(size / theta))
        events += setup.replicates * multiscale.events(setup, speciation, around)
    effort, (memory, on_host) = multiscale.effort_on(oldest.landscape), multiscale.ladder_cost(setup)
    memory += species * BYTES_PER_SPECIES + min(size * setup.runs, PIECE["cpu"]) * BYTES_PER_LINEAGE
    ancestors = setup.runs * len(method.start.cells) * method.start.ancestors if method.start else 0
    if ancestors:
        events, on_host = (
            effort * ancestors * multiscale.EVENTS_PER_ANCESTOR,
            on_host + ancestors * multiscale.SECONDS_PER_DRAW,
        )
    found = Cost(memory, on_host + events * SECONDS_PER_EVENT, 0.0, host_seconds=on_host, species=species)
    if not (schedule := method.schedule):
        records = multiscale.records(setup) if community else 0
        return found._replace(bytes=memory + setup.runs * records * BYTES_PER_RECORD, records=records)
    today = schedule.stages[-1]
    each = [expected_records(today, speciation) for speciation in values]
    step = effort * setup.replicates * sum(each) * multiscale.SECONDS_PER_STEPPED_RECORD
    stepping = bytes_to_step(max(each), len(today.cells))
    # The traced families are kept until all runs are stepped, and the community is then made from its own.
    families = ancestors or setup.runs * multiscale.records(setup)
    kept = setup.replicates * sum(each) * multiscale.BYTES_PER_KEPT_RECORD * community
    return found._replace(
        bytes=memory + families * multiscale.BYTES_PER_FAMILY + max(stepping, kept),
        core_seconds=found.core_seconds + step * schedule.steps(method.present),
        stepped_generations=Schedule([replace(today, begins=0.0)], 0, 0).until,
        seconds_per_generation=step / today.longest_step(),
        stepping_bytes=stepping,
        records=max(each),
    )


def cost(setup: Setup, community: bool, engine: str = "independent") -> Cost:
    parts = guilds.split(setup)
    each = [
        _multiscale_cost(own, community) if engine == "multiscale" else _exact_cost(own, community, engine)
        for own in parts
    ]
    largest = max(each, key=lambda own: own.core_seconds)
    found = Cost(*map(sum, zip(*each, strict=True)))._replace(
        stepped_generations=largest.stepped_generations, stepping_bytes=largest.stepping_bytes
    )
    cells = sum(int(own.sample.lengths.sum()) for own in parts)
    return found._replace(cells=cells, map_cells=math.prod(setup.grid.shape) if setup.grid else cells)


def _exact_cost(setup: Setup, community: bool, engine: str) -> Cost:
    sample, each = setup.sample, list(runs(setup))
    lineages, cells = sample.size * setup.runs, int(sample.lengths.sum())
    species = setup.replicates * sum(run.species for run in each)
    records = setup.runs * cells if community or engine == "sequential" else 0
    memory = species * BYTES_PER_SPECIES + records * BYTES_PER_RECORD
    if engine == "sequential":
        seconds = setup.replicates * sum(run.events for run in each) * SECONDS_PER_SEQUENTIAL_EVENT
        memory += sample.size * BYTES_PER_SEQUENTIAL_LINEAGE
        return Cost(
            memory, seconds, seconds / setup.runs, host_seconds=seconds, species=species, records=cells
        )
    memory += min(lineages, PIECE["cpu"]) * BYTES_PER_LINEAGE
    effort, tail = setup.replicates * sum(run.effort for run in each), max(run.last_effort for run in each)
    return Cost(
        memory, effort * SECONDS_PER_EVENT, tail * SECONDS_PER_LONE_EVENT, species=species, records=cells
    )


def check(setup: Setup, community: bool, engine: str) -> Cost:
    """Refuse what cannot run here, and warn of what would take days."""
    lineages = setup.sample.size * setup.runs
    smaller = "lower `sample.fraction` or `replicates`"
    if lineages > MOST_LINEAGES or setup.runs > MOST_RUNS:
        raise InputError(
            f"{setup.sample.size:,} individuals in {setup.runs:,} runs are past the limits of "
            f"{MOST_LINEAGES:.0e} lineages and {MOST_RUNS:,} runs; {smaller}"
        )
    if engine == "multiscale":
        multiscale.check_ladder(setup)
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
    if engine != "multiscale" and _seconds(found) > LONG_WAIT:
        _offer_multiscale(setup, community, _seconds(found))
    return found


def _seconds(found: Cost) -> float:
    return found.core_seconds / cores() + found.serial_seconds


def _offer_multiscale(setup: Setup, community: bool, seconds: float) -> None:
    try:
        multiscale.check_ladder(setup)
    except InputError:
        return
    if (quicker := _seconds(cost(setup, community, "multiscale"))) < seconds:
        log.warning(
            "on this machine's CPU, this would take about %s. `engine: multiscale` would take about %s, and "
            "its mean richness is within a few per cent",
            duration(seconds), duration(quicker),
        )  # fmt: skip
