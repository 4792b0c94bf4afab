"""What choosing or dropping some units does: to the habitat, to its ancestors at the start, and to the tree.

After t turnovers, K individuals have about K / (1 + t) ancestors. Lineages are taken to stay in their sites,
since in a patch those that leave a site are replaced by as many others.
"""

import functools
from typing import NamedTuple

import numpy as np

from driftkernels.compiled import cpu_helper, cpu_loop, inlined
from driftkernels.planning.land import Pieces
from driftkernels.planning.tree import Tree, change_at, residents_at

UNSEEN, CHANGED, FLOODING, LIVING, EMPTIED = range(5)  # a site, while a change is worked out
# numba would compile a helper again for each plain 0, True or False that it is called with.
ZERO, YES, NO = np.int64(0), np.bool_(True), np.bool_(False)
_helper = functools.partial(cpu_helper, _nrt=False)  # counting references would take most of the time


class Sites(NamedTuple):
    turnovers: np.ndarray  # from the loss to the horizon, away from edges
    leaves: np.ndarray  # by site and speciation value, the tree's node that has its ancestors
    shares: np.ndarray  # likewise, the share of them that count
    around: np.ndarray  # by site, its guild's sites in the eight cells around, or -1
    fewest: np.ndarray  # individuals with which a site joins a patch
    smallest_patch: float  # in individuals. A smaller one is emptied.


class Model(NamedTuple):
    pieces: Pieces
    sites: Sites
    tree: Tree


class Amounts(NamedTuple):
    """Sums that a plan decides, or changes in them."""

    site: np.ndarray  # by site: its individuals, and their births in a turnover
    node: np.ndarray  # by node: lineages at the start, and individuals at the horizon

    @classmethod
    def zeros(cls, model: Model) -> "Amounts":
        return cls(np.zeros((len(model.sites.turnovers), 2)), np.zeros((len(model.tree.parent), 2)))


class State(NamedTuple):
    chosen: np.ndarray  # by unit, with a last one that stands for no unit
    living: np.ndarray  # by site, whether its patch is large enough
    amounts: Amounts
    slopes: np.ndarray  # by leaf, when they were last found: the true ones, and the tree's


class Scratch(NamedTuple):
    """One thread's. All but the lists are zero between changes."""

    flipped: np.ndarray  # by unit
    more: Amounts
    piece_seen: np.ndarray
    site_seen: np.ndarray
    node_seen: np.ndarray
    pieces: np.ndarray
    sites: np.ndarray
    flood: np.ndarray
    nodes: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "Scratch":
        more = Amounts.zeros(model)
        pieces, sites, nodes = len(model.pieces.site), len(more.site), len(more.node)
        seen = (np.zeros(size, np.uint8) for size in (pieces, sites, nodes))
        lists = (np.empty(size, np.int32) for size in (pieces, sites, sites, nodes))
        return cls(np.zeros(len(model.pieces.unit_starts), bool), more, *seen, *lists)


def state_of(model: Model, chosen: np.ndarray, scratch: Scratch) -> State:
    """With these units chosen. Its slopes are yet to be filled in."""
    amounts = Amounts.zeros(model)
    state = State(
        np.append(chosen, False), np.zeros(len(amounts.site), bool), amounts, np.zeros_like(amounts.node)
    )
    _add_everybody(model, state, scratch)
    return state


@cpu_loop
def _add_everybody(model: Model, state: State, scratch: Scratch) -> None:
    changed = ZERO
    for piece in range(len(model.pieces.site)):
        changed = _add_piece(model, state, scratch, piece, 1.0, changed)
    _follow(model, state, scratch, changed, YES)


@_helper
def flip(model: Model, state: State, scratch: Scratch, units: np.ndarray, lasting: bool) -> float:
    """The species that are gained if each of these units is chosen, or dropped if it was chosen.

    The state is left alone unless the change is `lasting`.
    """
    pieces, count, changed = model.pieces, 0, ZERO
    for unit in units:
        for entry in range(pieces.unit_starts[unit], pieces.unit_starts[unit + 1]):
            piece = pieces.of_units[entry]
            if not scratch.piece_seen[piece]:
                scratch.piece_seen[piece], scratch.pieces[count], count = 1, piece, count + 1
                changed = _add_piece(model, state, scratch, piece, -1.0, changed)
    for unit in units:
        scratch.flipped[unit] = True
    for piece in scratch.pieces[:count]:
        scratch.piece_seen[piece] = 0
        changed = _add_piece(model, state, scratch, piece, 1.0, changed)
    for unit in units:
        scratch.flipped[unit] = False
        state.chosen[unit] ^= lasting
    return _follow(model, state, scratch, changed, lasting)


@inlined
def _add_piece(model: Model, state: State, scratch: Scratch, piece: int, sign: float, changed: int) -> int:
    """To the changes. It returns the new length of the list of changed sites."""
    pieces, unit = model.pieces, model.pieces.unit[piece]
    individuals = sign * pieces.individuals[piece, int(state.chosen[unit] != scratch.flipped[unit])]
    if not individuals:
        return changed
    core = pieces.core[piece]
    for link in range(pieces.starts[piece], pieces.starts[piece + 1]):
        if state.chosen[pieces.links[link]] == scratch.flipped[pieces.links[link]]:
            core *= pieces.spared[link]
    edge, site = (1 - core) * pieces.edge_density, pieces.site[piece]
    scratch.more.site[site, 0] += individuals * (core + edge)
    scratch.more.site[site, 1] += individuals * (core + edge * pieces.edge_turnover)
    if scratch.site_seen[site]:
        return changed
    scratch.site_seen[site], scratch.sites[changed] = CHANGED, site
    return changed + 1


@_helper
def _follow(model: Model, state: State, scratch: Scratch, changed: int, lasting: bool) -> float:
    """From the changes in the listed sites to the species gained."""
    sites, now, more, nodes = model.sites, state.amounts.site, scratch.more.site, ZERO
    if sites.smallest_patch:
        changed = _find_patches(sites, state, scratch, changed)
    for site in scratch.sites[:changed]:
        old = _left(now[site, 0], now[site, 1], sites.turnovers[site], state.living[site])
        individuals, births = now[site, 0] + more[site, 0], now[site, 1] + more[site, 1]
        living = scratch.site_seen[site] != EMPTIED
        new = _left(individuals, births, sites.turnovers[site], living)
        for value in range(sites.leaves.shape[1] if new != old else 0):
            share, leaf = sites.shares[site, value], sites.leaves[site, value]
            nodes = _pass_to(scratch, leaf, share * (new[0] - old[0]), share * (new[1] - old[1]), nodes)
        if lasting:
            now[site, 0], now[site, 1], state.living[site] = individuals, births, living
        more[site, 0], more[site, 1], scratch.site_seen[site] = 0.0, 0.0, UNSEEN
    return _climb(model.tree, state, scratch, nodes, lasting)


@inlined
def _left(individuals: float, births: float, turnovers: float, living: bool) -> tuple[float, float]:
    """A site's ancestors, and its individuals."""
    if not living or individuals < 1e-7:  # which is left of sums that cancel
        return 0.0, 0.0
    return individuals * individuals / (individuals + turnovers * births), individuals


@inlined
def _pass_to(scratch: Scratch, node: int, lineages: float, individuals: float, nodes: int) -> int:
    scratch.more.node[node, 0] += lineages
    scratch.more.node[node, 1] += individuals
    if scratch.node_seen[node]:
        return nodes
    scratch.node_seen[node], scratch.nodes[nodes] = 1, node
    return nodes + 1


@inlined
def _climb(tree: Tree, state: State, scratch: Scratch, nodes: int, lasting: bool) -> float:
    """All of a tree's leaves are equally deep, so a queue meets each node after its children."""
    now, more, true, rough = state.amounts.node, scratch.more.node, 0.0, 0.0
    for leaf in scratch.nodes[:nodes]:
        true += abs(more[leaf, 0]) * state.slopes[leaf, 0]
        rough += abs(more[leaf, 0]) * state.slopes[leaf, 1]
    species, residents, done = 0.0, 0.0, 0
    while done < nodes:
        node, done = scratch.nodes[done], done + 1
        added, lineages = change_at(tree, node, now[node, 0], more[node, 0])
        species += added
        before = residents_at(tree, node, now[node, 1])
        residents += residents_at(tree, node, now[node, 1] + more[node, 1]) - before
        if tree.parent[node] >= 0:
            nodes = _pass_to(scratch, tree.parent[node], lineages, more[node, 1], nodes)
        if lasting:
            now[node, 0] += more[node, 0]
            now[node, 1] += more[node, 1]
        more[node, 0], more[node, 1], scratch.node_seen[node] = 0.0, 0.0, 0
    return residents + (species * true / rough if rough else species)


@inlined
def _find_patches(sites: Sites, state: State, scratch: Scratch, count: int) -> int:
    """Mark the changed sites as `LIVING` or `EMPTIED`, and list others whose fate may change with them."""
    now, more = state.amounts.site[:, 0], scratch.more.site[:, 0]
    for site in scratch.sites[:count]:
        if now[site] + more[site] >= sites.fewest[site]:
            count = _flood(sites, state, scratch, site, count)
            continue
        scratch.site_seen[site] = EMPTIED
        if state.living[site] or now[site] >= sites.fewest[site]:  # its patch may fall apart
            for other in sites.around[site]:
                if other >= 0 and now[other] + more[other] >= sites.fewest[other]:
                    count = _flood(sites, state, scratch, other, count)
    return count


@inlined
def _flood(sites: Sites, state: State, scratch: Scratch, first: int, count: int) -> int:
    """Through a patch until it proves large enough, and from then on only through sites that were emptied."""
    now, more, seen = state.amounts.site[:, 0], scratch.more.site[:, 0], scratch.site_seen
    if seen[first] > CHANGED:
        return count
    count = _reach(scratch, first, ZERO, count)
    total, done, reached = now[first] + more[first], 0, 1
    while done < reached:
        for other in sites.around[scratch.flood[done]]:
            if other < 0 or now[other] + more[other] < sites.fewest[other] or seen[other] == FLOODING:
                continue
            if seen[other] == LIVING:
                total = np.inf
            elif total < sites.smallest_patch or not state.living[other]:
                count, reached = _reach(scratch, other, reached, count), reached + 1
                total += now[other] + more[other]
        done += 1
    for site in scratch.flood[:reached]:
        seen[site] = LIVING if total >= sites.smallest_patch else EMPTIED
    return count


@inlined
def _reach(scratch: Scratch, site: int, reached: int, count: int) -> int:
    if not scratch.site_seen[site]:
        scratch.sites[count], count = site, count + 1
    scratch.site_seen[site], scratch.flood[reached] = FLOODING, site
    return count
