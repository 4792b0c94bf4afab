"""From a study's plan to the model of how many species each set of its units is expected to save."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from driftkernels import threads
from driftkernels.arrays import free_on_device
from driftkernels.backend import Backend
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.expectation import homes
from driftkernels.expectation.gradient import Past
from driftkernels.multiscale.ladder import Ladder, build
from driftkernels.planning.changes import Model, Sites
from driftkernels.planning.gains import Community, Gains
from driftkernels.planning.land import Places, TooManyLinks, pieces_of
from driftkernels.planning.tree import Tree, side_by_side, tree_of
from driftlab.planning.gains_habitat import Outlook, edges_of, outlook_of
from driftlab.planning.units import Units
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.runtime.files import PathLike
from driftlab.runtime.memory import require_memory
from driftlab.scenario import guilds, multiscale
from driftlab.scenario.habitat import Land
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.scenery import GENERALISTS
from driftlab.study.experiment import Experiment

MARGIN = 1.03  # by which a patch must pass `smallest_patch`, where its cells' individuals are rounded
PERCOLATION = 0.41  # the share of cells from which they join up, by sides or corners
BYTES_FOR_STEPS, BYTES_FOR_TREE, BYTES_FOR_THREAD = 400, 300, 40  # for each node of a ladder


class Guild(NamedTuple):
    start: Setup
    ladder: Ladder
    demes: np.ndarray  # of the landscape that the ladder is of
    cells: np.ndarray  # its sites, as flat cells of the scenario's grid
    shares: sparse.csr_array  # by site and place


def gains_for(
    setup: Setup,
    units: Units,
    experiment: Experiment,
    plan: str,
    clearing: PathLike | None = None,
    ladders: Sequence[Ladder] = (),
    backend: Backend = "cpu",
) -> Gains:
    """`clearing` is the baseline's file. The guilds' `ladders` are built unless they are given."""
    forecast, scenario = experiment.forecast, experiment.scenario
    assert forecast and setup.grid and scenario.kind == "map"
    land = Land(scenario, setup.grid)
    with unsaid():
        outlook = outlook_of(land, forecast, plan, clearing)
    members = list(_guilds(setup, outlook, ladders))
    _warn_of_approximations(setup, plan)
    backend = _with_room(members, len(setup.speciation), backend)
    held = np.flatnonzero(outlook.individuals[:, 1])
    shares = sparse.vstack([each.shares for each in members], "csr")
    places = Places(outlook.cells.places[held], outlook.individuals[held], shares[:, held])
    try:
        pieces = pieces_of(places, units.place, len(units.cost), edges_of(land, outlook))
    except TooManyLinks:
        raise InputError(
            f"`plans.{plan}` has units so small that an edge reaches over too many; give larger `units`"
        ) from None
    # With `clearing`, a mean of less than a place's individuals is a chance of having any.
    typical = float(np.median(places.individuals[:, 1]))
    grain = typical if clearing else min(1.0, typical)
    trees, communities, parts = list[Tree](), list[Community](), list[tuple[np.ndarray, ...]]()
    for guild in members:
        (nodes, counted), rungs = _homes(guild, outlook), homes.graph_rungs(guild.ladder)
        rates, today = outlook.turnover.ravel()[guild.cells], guild.shares @ outlook.today
        turnovers = rates * (outlook.horizon - outlook.delay)
        individuals = np.bincount(nodes, today, rungs[0].graph.nodes)
        ancestors = np.bincount(nodes, today / (1 + turnovers), len(individuals))
        unspeciated = np.exp(-np.outer(rates * outlook.horizon, setup.future_speciation))
        leaves = np.empty(unspeciated.shape, np.int32)
        for value, left in enumerate(unspeciated.mean(axis=0)):
            past, first = _past(guild, value, outlook.delay, backend), sum(len(tree.parent) for tree in trees)
            # A resident species goes by speciation too, at first at half that rate.
            residents = [each * (1 - (1 - left) * (1 - left / 2)) for each in homes.residents(past)]
            trees.append(tree_of(rungs, past.speciation, residents, individuals, ancestors, grain * left))
            communities.append(Community(past, value, slice(first, first + len(trees[-1].parent))))
            leaves[:, value] = first + nodes
        around = _around(guild, sum(len(part[0]) for part in parts), bool(scenario.smallest_patch))
        place = typical * min(1, pieces.edge_density) * guild.shares.max()
        fewest = np.full(len(nodes), _fewest(place, scenario.smallest_patch or 0, bool(clearing)))
        parts.append((turnovers, leaves, unspeciated * counted[:, None], around, fewest))
    turnovers, leaves, counting, around, fewest = map(np.concatenate, zip(*parts, strict=True))
    exact = not scenario.edge_effect and not (pieces.individuals % 1).any()
    smallest = (scenario.smallest_patch or 0) * (1.0 if exact else MARGIN)
    sites = Sites(turnovers, leaves, counting, around, fewest, smallest)
    return Gains(Model(pieces, sites, side_by_side(trees)), communities)


def _fewest(place: float, smallest_patch: float, by_chance: bool) -> float:
    """The mean individuals with which a site joins a patch, if one of its places has so many.

    Where places go by chance, it is the share of them at which about half are in patches that are large
    enough. That rises with the size of those to the threshold of percolation.
    """
    if not by_chance:
        return min(1, place) / 2
    return max(1e-7, place * PERCOLATION * (1 - max(smallest_patch / place, 1) ** -0.45))


def _with_room(members: Sequence[Guild], values: int, backend: Backend) -> Backend:
    """The back end that has the memory for these guilds' ladders."""
    graphs = [rung.graph for each in members for rung in homes.graph_rungs(each.ladder)]
    nodes, edges = sum(each.nodes for each in graphs), sum(len(each.targets) for each in graphs)
    needed = nodes * (BYTES_FOR_STEPS + values * (BYTES_FOR_TREE + threads.count() * BYTES_FOR_THREAD))
    require_memory(needed, "choosing land", "choose a larger `grid.cell_size`, or fewer speciation values")
    if backend == "cuda" and nodes * BYTES_FOR_STEPS + values * (40 * nodes + 12 * edges) > free_on_device():
        log.warning("choosing land on the CPU, since the GPU has too little memory free")
        return "cpu"
    return backend


def _guilds(setup: Setup, outlook: Outlook, ladders: Sequence[Ladder]) -> Iterator[Guild]:
    """Those that have anybody in the sample. Where the landscape has a history, each is taken to have always
    had the one in which its typical species arose."""
    cells, types = outlook.cells, outlook.scenario.types
    first_age = next(period.start for period in setup.periods if any(period.speciation))
    age = math.sqrt((1 + outlook.horizon + first_age) / max(setup.periods[-1].speciation)) + first_age
    then = sum(period.start <= age for period in setup.periods) - 1
    for number, stored in itertools.zip_longest(guilds.sampled(setup), ladders):
        start, shares = guilds.of_guild(setup, number), cells.weights
        if types and setup.guild_names:
            name, factors = setup.guild_names[number], np.zeros(len(cells.places))
            if name == GENERALISTS:
                factors[:] = types.generalists
            elif name in cells.by_type:
                factors[cells.by_type[name].among] = 1 - types.generalists
            own = np.flatnonzero(factors)
            shares = shares @ sparse.csc_array((factors[own], (own, own)), (len(factors),) * 2)
        landscape, shares = start.periods[then].landscape, sparse.csr_array(shares)
        assert isinstance(landscape, KernelMap)
        if not (stored and _same(start, then)):
            landscape = replace(landscape, reproduction=None)
            size = multiscale.ladder_cost(
                replace(start, periods=[replace(start.periods[0], landscape=landscape)])
            )
            require_memory(size[0], "choosing land", "choose a larger `grid.cell_size`")
            stored = build(landscape)
        sites = np.flatnonzero(np.diff(shares.indptr))
        yield Guild(
            start, homes.on_top_of(homes.finest(landscape), stored), landscape.demes, sites, shares[sites]
        )


def _same(start: Setup, period: int) -> bool:
    """Whether a period's landscape is the oldest."""
    if start.periods[period].landscape is start.periods[-1].landscape:
        return True
    epochs = start.timeline.epochs
    return epochs[period].scenario.repeats(epochs[-1].scenario)


def _warn_of_approximations(setup: Setup, plan: str) -> None:
    assert isinstance(setup.landscape, KernelMap)
    simplified = {
        "each immigrant from the `pool` were of a new species": setup.pool,
        "no species could come back into `sample.mask`": setup.sample.size != setup.landscape.demes.sum(),
        "there were no map of `reproduction`": setup.landscape.reproduction is not None,
        "the landscape had no `history`": not all(_same(setup, at) for at in range(len(setup.periods) - 1)),
    }
    if found := [words for words, applies in simplified.items() if applies]:
        log.warning(
            "The land of the plan %r is chosen as if %s. Its curve and worth are then rough, but it is "
            "scored by simulating the study as it stands",
            plan,
            " and ".join(found),
        )


def _past(guild: Guild, value: int, delay: float, backend: Backend) -> Past:
    """Until habitat is lost, lineages go back through the whole landscape, and no species is today's."""
    speciation = [(period.start + delay, period.speciation[value]) for period in guild.start.periods]
    return Past(homes.graph_rungs(guild.ladder), [(0.0, 0.0), *speciation] if delay else speciation, backend)


def _homes(guild: Guild, outlook: Outlook) -> tuple[np.ndarray, np.ndarray]:
    """By site, the ladder's lowest node that has its ancestors, and whether they count.

    New habitat has its ancestors in the nearest that was there.
    """
    homes_at = np.column_stack(np.divmod(guild.cells, guild.demes.shape[1]))
    seeding = (guild.demes.ravel()[guild.cells] > 0) & (guild.shares @ outlook.seeding.astype(float) > 0)
    if not seeding.all():
        sources = homes_at[seeding] if seeding.any() else np.argwhere(guild.demes)
        homes_at[~seeding] = sources[KDTree(sources).query(homes_at[~seeding])[1]]
    x, y, _ = guild.start.sample.cells()
    counted = cast(KernelMap, guild.start.landscape).demes == 0
    counted[y, x] = True
    y, x = homes_at.T.copy()
    return homes.lowest_nodes(guild.ladder, x, y), counted[y, x]


def _around(guild: Guild, first: int, needed: bool) -> np.ndarray:
    """By site, those in the eight cells around it, or -1. The guild's sites are numbered from `first`."""
    if not needed:
        return np.empty((len(guild.cells), 0), np.int32)
    numbers = np.full(guild.demes.shape, -1, np.int32)
    numbers.ravel()[guild.cells] = first + np.arange(len(guild.cells))
    wraps = cast(KernelMap, guild.start.landscape).edges == "wrap"
    framed = np.pad(numbers, 1, "wrap") if wraps else np.pad(numbers, 1, constant_values=-1)
    y, x = np.divmod(guild.cells, guild.demes.shape[1])
    steps = [step for step in itertools.product(range(3), repeat=2) if step != (1, 1)]
    return np.column_stack([framed[y + down, x + across] for down, across in steps])
